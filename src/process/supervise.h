/* The keeper's watch over a running command. */
#ifndef LUAEXEC_PROCESS_SUPERVISE_H
#define LUAEXEC_PROCESS_SUPERVISE_H

#include "process/protocol.h"
#include "sandbox/sandbox.h"

enum phase {
    PHASE_RUNNING,  /* until the first process ends, or the deadline */
    PHASE_STOPPING, /* TERM was sent: until the tree is gone, or the grace is over */
    PHASE_OVER,
};

struct supervisor {
    int channel;
    int signals;
    struct sandbox *box;

    enum phase phase;
    pid_t first; /* 0 once it has been reaped */
    int64_t grace;
    int64_t deadline;
    int64_t next_maintenance;
    struct report *report;
    bool failed;
};

int supervisor_open(struct supervisor *self, int channel, struct sandbox *box, struct error *err);

/* Returns when the whole tree is gone, with the outcome in `report`. */
int supervise(struct supervisor *self, pid_t first, const struct launch *launch,
              struct report *report);

#endif
