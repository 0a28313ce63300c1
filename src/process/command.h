/* Starts a command's first process, from the keeper. */
#ifndef LUAEXEC_PROCESS_COMMAND_H
#define LUAEXEC_PROCESS_COMMAND_H

#include "base/fd.h"
#include "process/protocol.h"
#include "sandbox/sandbox.h"

struct command {
    struct launch launch;
    struct records records;
    struct fd_list passed;
    int terminal; /* the master side, or -1 */
};

/* Returns the pid once exec has succeeded, so a failure to start is never taken for an exit. */
pid_t command_start(struct command *command, struct sandbox *box, struct error *err);

#endif
