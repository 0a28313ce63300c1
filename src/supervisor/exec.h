#ifndef LUAEXEC_SUPERVISOR_EXEC_H
#define LUAEXEC_SUPERVISOR_EXEC_H

#include "supervisor/call.h"

/* Guidance only: the kernel reads the arguments again. */
long handle_exec(const struct call *call);

#endif
