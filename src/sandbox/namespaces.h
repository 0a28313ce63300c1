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

/* Descriptors for what sandboxes with one loopback have in common. */
struct shared_namespaces {
    int user;
    int network;
};

/* For `isolation->joins`, before the clone. It cannot be undone. */
int namespaces_join(struct shared_namespaces shared);

/* The namespaces that only clone() can give. The child makes the rest, off its parent's clock. */
unsigned long namespaces_clone_flags(const struct isolation *isolation);

/*
 * Called in the child of that clone. Leaves in `handles` what the host may want: the user and the
 * network namespace, the name server's socket, then the proxy's listening socket if there is one.
 */
int namespaces_enter(const struct isolation *isolation, const struct identity *outside,
                     struct fd_list *handles, struct error *err);

#endif
