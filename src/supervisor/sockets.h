/*
 * Sockets in the file system, connections that a sandbox has no network for, and a loopback for a
 * sandbox that has no network namespace.
 */
#ifndef LUAEXEC_SUPERVISOR_SOCKETS_H
#define LUAEXEC_SUPERVISOR_SOCKETS_H

#include "supervisor/call.h"

long handle_socket(const struct call *call);
long handle_bind(const struct call *call);
long handle_listen(const struct call *call);
long handle_connect(const struct call *call);

#endif
