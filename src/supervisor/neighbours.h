/* Reaches the other commands of a world, where Landlock would take them for strangers. */
#ifndef LUAEXEC_SUPERVISOR_NEIGHBOURS_H
#define LUAEXEC_SUPERVISOR_NEIGHBOURS_H

#include "supervisor/endpoint.h"
#include "supervisor/place.h"

/* Without a pid namespace, lets the other commands signal this one's processes. */
void neighbours_introduce(void);

/* For a socket that has been bound there since that time on the coarse clock. */
void neighbours_offer(const struct place *place, int64_t since);

/*
 * For the address of a Unix socket. One that was not bound in this world is left to Landlock, or
 * with `vets_sockets` is refused unless the policy lists it.
 */
long neighbours_connect(const struct call *call, const struct socket_address *address);

long handle_kill(const struct call *call);
long handle_limits(const struct call *call);

#endif
