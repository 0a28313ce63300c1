#ifndef LUAEXEC_SANDBOX_NAMESPACES_H
#define LUAEXEC_SANDBOX_NAMESPACES_H

#include "base/error.h"
#include "base/fd.h"
#include "sandbox/layout.h"

/* Who a process was before it entered a user namespace, where it can no longer ask. */
struct identity {
    uid_t uid;
    gid_t gid;
};

/* The namespaces that only clone() can give. The child makes the rest, off its parent's clock. */
unsigned long namespaces_clone_flags(const struct isolation *isolation);

/*
 * Called in the child of that clone. Leaves in `handles` what the host may want: the name server's
 * socket, then the proxy's listening socket if there is one.
 */
int namespaces_enter(const struct isolation *isolation, const struct identity *outside,
                     struct fd_list *handles, struct error *err);

#endif
