/*
 * The relay's own sandbox. luaexec hands it every connection, so all that it may open is what a
 * look-up needs: a few files to read, and sockets to a name server.
 */
#ifndef LUAEXEC_SANDBOX_RELAY_H
#define LUAEXEC_SANDBOX_RELAY_H

#include "base/error.h"

/* For a process that has one thread. `readable` ends with NULL. */
int relay_confine(const char *const readable[], struct error *err);

#endif
