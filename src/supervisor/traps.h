/* Which system calls the supervisor gets. */
#ifndef LUAEXEC_SUPERVISOR_TRAPS_H
#define LUAEXEC_SUPERVISOR_TRAPS_H

#include "supervisor/call.h"

/*
 * Has the calling process's calls held from now on. Returns the listener, or -1 with errno. An
 * execve whose fourth argument is `pass` is not held, since the supervisor waits for that one.
 */
int traps_install(const struct supervision *options, uint32_t pass);

long traps_handle(const struct call *call);

#endif
