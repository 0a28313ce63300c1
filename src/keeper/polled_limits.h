/* Holds a tree to the limits that no cgroup enforces, by looking at it again and again. */
#ifndef LUAEXEC_KEEPER_POLLED_LIMITS_H
#define LUAEXEC_KEEPER_POLLED_LIMITS_H

#include "keeper/protocol.h"

struct polled_limits {
    struct tree_limits most;
    int64_t next_look; /* NEVER if there is nothing to hold it to */
    int64_t last_charge;
    int64_t cpu_time; /* as of then */
    int64_t cpu_debt; /* what was used beyond its share */
    int low_looks;    /* in a row, that found less than cpu_time */
    pid_t supervisor; /* which is no part of the command */
    bool paused;
    uint16_t machine_tasks; /* at the start */
};

/* More processes and threads than any build has, on a machine of this size. */
uint64_t polled_limits_flood_bound(void);

void polled_limits_begin(struct polled_limits *self, const struct tree_limits *most, int64_t now);

/* Returns the limit that the tree has passed, which the caller ends it for. */
enum excess polled_limits_look(struct polled_limits *self);

/* A look's last step. `total` is all the CPU time that it has found. */
void polled_limits_charge(struct polled_limits *self, int64_t total, int64_t now);

/* After a look: stops a tree that is in debt, and continues one that has paid. */
void polled_limits_throttle(struct polled_limits *self);

#endif
