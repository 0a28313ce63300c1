/* The cgroups that the host has made for one command: one name, below a parent in each hierarchy.
 */
#ifndef LUAEXEC_KEEPER_CGROUPS_H
#define LUAEXEC_KEEPER_CGROUPS_H

#include "base/error.h"
#include "base/fd.h"

struct cgroups {
    struct fd_list parents;
    const char *name;
};

/* Moves the caller, which must have one thread. */
int cgroups_join(const struct cgroups *groups, struct error *err);

/* Once the tree is gone. Groups that the host has removed already are no error. */
void cgroups_remove(const struct cgroups *groups);

#endif
