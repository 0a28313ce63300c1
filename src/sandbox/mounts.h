/* Carries out a layout's mount steps. */
#ifndef LUAEXEC_SANDBOX_MOUNTS_H
#define LUAEXEC_SANDBOX_MOUNTS_H

#include "base/error.h"
#include "base/records.h"
#include "sandbox/layout.h"
#include "sandbox/stage.h"

/* The host's tree turns read-only and takes the steps. A step at "/" replaces it. */
int mounts_build(const struct stage *stage, const struct records *layout, struct error *err);

/* Hides, protects or replaces a step's target, unless it is missing or masked already. */
int mounts_mask(const struct stage *stage, struct mount_step *step, struct error *err);

static inline bool mount_is_mask(const struct mount_step *step)
{
    return step->kind == MOUNT_HIDE || step->kind == MOUNT_PROTECT || step->kind == MOUNT_RESOLVER;
}

#endif
