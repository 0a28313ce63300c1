/* The mounts that are the same in every sandbox, built before the plan is known. */
#ifndef LUAEXEC_SANDBOX_STAGE_H
#define LUAEXEC_SANDBOX_STAGE_H

#include "base/error.h"

struct stage {
    int root;         /* the host's */
    int proc;         /* detached */
    int keepers_proc; /* the same, unless the keeper is outside the pid namespace */
    int dev;          /* parked on the host's /proc, since only an attached mount takes others */
    int blank_folder; /* unreadable stand-ins for what is hidden */
    int blank_file;
    int resolver; /* a resolv.conf */
};

/*
 * Needs a fresh mount namespace, and a fresh pid namespace unless `shared_proc` is that of a world,
 * from tree_open(). The descriptors last as long as the process.
 */
int stage_build(struct stage *stage, int shared_proc, struct error *err);

#endif
