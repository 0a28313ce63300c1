/* The keeper's watch over a running command. */
#ifndef LUAEXEC_KEEPER_MONITOR_H
#define LUAEXEC_KEEPER_MONITOR_H

#include "keeper/polled_limits.h"
#include "keeper/protocol.h"
#include "keeper/world.h"
#include "sandbox/sandbox.h"

enum phase {
    PHASE_RUNNING,  /* until the deadline, or the end of the first process if nothing may linger */
    PHASE_STOPPING, /* TERM was sent: until the tree is gone, or the grace is over */
    PHASE_OVER,
};

struct monitor {
    int channel; /* -1 to take no orders */
    int signals;
    struct sandbox *box;
    struct membership *member;
    /*
     * Only the first process's group is ended. What a client has set to work is left to its
     * clean-up, because a container engine loses track of what is killed behind its back.
     */
    bool client_only;

    enum phase phase;
    pid_t first;       /* 0 once it has been reaped */
    pid_t supervisor;  /* its parent, 0 if that is the keeper, or -1 once it has been reaped */
    int news;          /* from the supervisor, or -1 */
    bool is_childless; /* the supervisor has said so */
    int64_t settled;   /* when what the first process has left counts as lingering */
    int64_t started;
    int64_t linger;
    int64_t grace;
    int64_t deadline;
    int64_t time_left; /* while the clock is stopped */
    int64_t next_maintenance;
    struct polled_limits limits;
    struct report *report;
    bool failed;
};

int monitor_open(struct monitor *self, int channel, struct sandbox *box, struct error *err);

void monitor_adopt(struct monitor *self, pid_t supervisor, int news);

/* After a failed start: ends what there is of the tree. Returns -1. */
int monitor_abandon(struct monitor *self, struct report *report);

/* Returns when the whole tree is gone, with the outcome in `report`. */
int monitor_run(struct monitor *self, pid_t first, const struct launch *launch,
                struct report *report);

/* To the host, with the leftovers if it has any. */
void monitor_send(struct report *report, enum report_kind kind);

#endif
