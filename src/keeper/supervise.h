/* The keeper's watch over a running command. */
#ifndef LUAEXEC_KEEPER_SUPERVISE_H
#define LUAEXEC_KEEPER_SUPERVISE_H

#include "keeper/polled_limits.h"
#include "keeper/protocol.h"
#include "sandbox/sandbox.h"

enum phase {
    PHASE_RUNNING,  /* until the first process ends, or the deadline */
    PHASE_STOPPING, /* TERM was sent: until the tree is gone, or the grace is over */
    PHASE_OVER,
};

struct supervisor {
    int channel; /* -1 to take no orders */
    int signals;
    struct sandbox *box;
    /*
     * Only the first process's group is ended. What a client has set to work is left to its
     * clean-up, because a container engine loses track of what is killed behind its back.
     */
    bool client_only;

    enum phase phase;
    pid_t first; /* 0 once it has been reaped */
    int64_t grace;
    int64_t deadline;
    int64_t next_maintenance;
    struct polled_limits limits;
    struct report *report;
    bool failed;
};

int supervisor_open(struct supervisor *self, int channel, struct sandbox *box, struct error *err);

/* Returns when the whole tree is gone, with the outcome in `report`. */
int supervise(struct supervisor *self, pid_t first, const struct launch *launch,
              struct report *report);

#endif
