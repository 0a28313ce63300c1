/*
 * Sockets in the file system, connections out of a sandbox and into it, and a loopback for a
 * sandbox that has no network namespace.
 */
#ifndef LUAEXEC_SUPERVISOR_SOCKETS_H
#define LUAEXEC_SUPERVISOR_SOCKETS_H

#include "supervisor/call.h"
#include "supervisor/endpoint.h"

long handle_socket(const struct call *call);
long handle_bind(const struct call *call);
long handle_listen(const struct call *call);
long handle_connect(const struct call *call);

/* Connects a socket that has been borrowed from the caller. */
long connect_for(const struct call *call, int socket, const struct socket_address *address);

/* Takes a note from the wire, which is readable. */
void handle_note(void);

/* Whether the command has listened on that socket. */
bool servers_include(ino_t listener);

/* Replies on the wire whether the command listens on the port; if asked, with a connection. */
void servers_reach(uint64_t id, uint16_t port, bool connects);

#endif
