/*
 * A namespace holder has joined one sandbox's user and network namespaces, which cannot be undone,
 * and clones keepers there for its host. They are the host's children, and it lasts until its
 * channel closes.
 */
#ifndef LUAEXEC_KEEPER_NS_HOLDER_H
#define LUAEXEC_KEEPER_NS_HOLDER_H

#include "sandbox/namespaces.h"

/* Its main function, under the same rules as keeper_main(). */
_Noreturn void ns_holder_serve(int channel, struct shared_namespaces shared);

/* Returns the pid of a new keeper that has `channel`, or -1 with errno set. */
pid_t ns_holder_ask(int ns_holder, int channel);

#endif
