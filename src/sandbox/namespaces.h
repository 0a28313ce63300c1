#ifndef LUAEXEC_SANDBOX_NAMESPACES_H
#define LUAEXEC_SANDBOX_NAMESPACES_H

#include "base/error.h"
#include "sandbox/layout.h"

/* Who a process was before it entered a user namespace, where it can no longer ask. */
struct identity {
    uid_t uid;
    gid_t gid;
};

/* The namespaces that only clone() can give. The child makes the rest, off its parent's clock. */
unsigned long namespaces_clone_flags(const struct isolation *isolation);

/* Called in the child of that clone. */
int namespaces_enter(const struct isolation *isolation, const struct identity *outside,
                     struct error *err);

#endif
