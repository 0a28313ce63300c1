/* Holds a tree to the limits that no cgroup enforces, by looking at it again and again. */
#ifndef LUAEXEC_PROCESS_RATION_H
#define LUAEXEC_PROCESS_RATION_H

#include "process/protocol.h"

struct ration {
    struct allowance allowance;
    int64_t next_look; /* NEVER if there is nothing to hold it to */
    int64_t last_charge;
    int64_t cpu_time; /* as of then */
    int64_t cpu_debt; /* what was used beyond the allowance */
    int low_looks;    /* in a row, that found less than cpu_time */
    bool paused;
    uint16_t machine_tasks; /* at the start */
};

/* More processes and threads than any build has, on a machine of this size. */
uint64_t ration_flood_bound(void);

void ration_begin(struct ration *self, const struct allowance *allowance, int64_t now);

/* Returns the limit that the tree has passed, which the caller ends it for. */
enum excess ration_look(struct ration *self);

/* A look's last step. `total` is all the CPU time that it has found. */
void ration_charge(struct ration *self, int64_t total, int64_t now);

/* After a look: stops a tree that is in debt, and continues one that has paid. */
void ration_throttle(struct ration *self);

#endif
