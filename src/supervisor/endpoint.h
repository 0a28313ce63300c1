/* Where a TCP connection leads, and which server on the loopback would take it. */
#ifndef LUAEXEC_SUPERVISOR_ENDPOINT_H
#define LUAEXEC_SUPERVISOR_ENDPOINT_H

#include <netinet/in.h>
#include <stdbool.h>
#include <sys/types.h>

/* As a call has it. */
struct socket_address {
    socklen_t size;
    union {
        struct sockaddr any;
        struct sockaddr_in v4;
        struct sockaddr_in6 v6;
        struct sockaddr_storage room;
    };
};

/* With an IPv4 address as such, however it was written. */
struct endpoint {
    sa_family_t family;
    in_port_t port;
    uint32_t address[4];
};

/* An address of zeros means the loopback. */
struct endpoint endpoint_of(const struct socket_address *address);

/* 127.0.0.1 or ::1. */
struct endpoint endpoint_on_loopback(sa_family_t family, in_port_t port);

/* As a socket of that family takes it. */
struct socket_address endpoint_address(const struct endpoint *endpoint, sa_family_t family);

bool endpoint_is_loopback(const struct endpoint *endpoint);

/* The inode of the socket that would take a connection, or 0. */
ino_t endpoint_listener(const struct endpoint *endpoint);

/* Fills in a socket's own address. Returns whether it is one of IP. */
bool socket_name(int socket, struct socket_address *address);

#endif
