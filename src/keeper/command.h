/* Starts a command's first process, from the keeper. */
#ifndef LUAEXEC_KEEPER_COMMAND_H
#define LUAEXEC_KEEPER_COMMAND_H

#include "base/fd.h"
#include "keeper/cgroups.h"
#include "keeper/protocol.h"
#include "sandbox/sandbox.h"

#include <stdalign.h>

struct command {
    int channel;
    struct setup setup;
    struct launch launch;
    struct records records;
    alignas(uint64_t) char room[8192]; /* for those, unless they are long: mapping takes time */
    struct fd_list passed;
    struct cgroups cgroups;
    struct fd_list handles; /* for the host; see REPORT_STARTED */
    pid_t supervisor;       /* 0 if there is none */
    int news;               /* from it; see supervisor/main.h */
};

/*
 * Receives the launch, and returns the pid once exec has succeeded, so that a failure to start is
 * never taken for an exit.
 */
pid_t command_start(struct command *command, const struct sandbox *box, struct error *err);

bool command_has_cleanup(const struct command *command);

/* As command_start(), for the launch's clean-up. Its streams are /dev/null. */
pid_t command_start_cleanup(const struct command *command, struct error *err);

#endif
