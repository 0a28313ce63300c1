/*
 * A sandbox has no route out. If luaexec takes on a connection, the supervisor connects the
 * command's socket to a new one, and hands that over. No port leads outside, so a neighbour has
 * nothing to connect to, and a call that goes on reaches nothing, whatever its address becomes.
 *
 * Without a network namespace, a command gets TCP sockets that are tied to the loopback device.
 * Landlock lets it connect none of them, and the supervisor connects one only to the servers of
 * the command and its neighbours.
 */
#include "supervisor/sockets.h"

#include "base/fd.h"
#include "supervisor/helper.h"
#include "supervisor/neighbours.h"
#include "supervisor/roster.h"
#include "supervisor/wire.h"

#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdio.h>

enum { HANDSHAKE_MS = 1000, MOST_STRANGERS = 64 };

struct connection {
    int socket; /* the command's, or a negated errno */
    struct socket_address address;
};

long handle_socket(const struct call *call)
{
    int type = (int)call->arguments[1];
    int protocol = (int)call->arguments[2];

    if ((type & ~(SOCK_CLOEXEC | SOCK_NONBLOCK)) != SOCK_STREAM ||
        (protocol != 0 && protocol != IPPROTO_TCP))
        return -EACCES;
    SCOPED int fd = socket((int)call->arguments[0], type | SOCK_CLOEXEC, IPPROTO_TCP);
    /* Only a privileged process can undo this. */
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_BINDTODEVICE, "lo", sizeof "lo") < 0)
        return -errno;
    return call_answer_with(call, fd, type & SOCK_CLOEXEC, -1);
}

static bool is_blocking(int socket)
{
    return !(fcntl(socket, F_GETFL) & O_NONBLOCK);
}

/* TCP_CLOSE and so on; 0 for another protocol, or a socket that could not be borrowed. */
static int tcp_state(int socket)
{
    struct tcp_info info = {0};

    getsockopt(socket, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof info});
    return info.tcpi_state;
}

static long make_connection(const struct call *call, void *data)
{
    const struct connection *connection = data;
    const struct socket_address *to = &connection->address;
    long outcome = outcome_of(connect(connection->socket, &to->any, to->size));

    (void)call;
    return outcome == -EINTR ? TRY_AGAIN : outcome;
}

long connect_for(const struct call *call, int socket, const struct socket_address *address)
{
    struct connection connection = {socket, *address};

    return is_blocking(socket) ? helper_start(call, make_connection, &connection)
                               : helper_run(call, make_connection, &connection);
}

/* Turns `address` into that of a new listener on the loopback, in the same form. */
static int listen_in_place_of(struct socket_address *address)
{
    const struct endpoint anywhere = endpoint_on_loopback(endpoint_of(address).family, 0);
    SCOPED int fd = socket(address->any.sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

    *address = endpoint_address(&anywhere, address->any.sa_family);
    /* Nothing is congested here, and where BBR is the default it would halve the speed. */
    setsockopt(fd, IPPROTO_TCP, TCP_CONGESTION, "reno", sizeof "reno");
    if (fd < 0 || bind(fd, &address->any, address->size) < 0 || listen(fd, SOMAXCONN) < 0 ||
        !socket_name(fd, address))
        return -errno;
    return fd_take(&fd);
}

/* Any process on this loopback can get into the listener's queue. */
static int accept_from(int listener, int client)
{
    struct pollfd queue = {listener, POLLIN, 0};
    struct socket_address own;

    if (!socket_name(client, &own))
        return -1;
    for (int i = 0; i < MOST_STRANGERS && poll(&queue, 1, HANDSHAKE_MS) > 0; i++) {
        struct socket_address peer = {.size = sizeof peer.room};
        SCOPED int fd = accept4(listener, &peer.any, &peer.size, SOCK_CLOEXEC | SOCK_NONBLOCK);
        if (fd >= 0 && memcmp(&peer.room, &own.room, own.size) == 0)
            return fd_take(&fd);
    }
    return -1;
}

/* The call stays held until luaexec, which may have to dial or to ask, sends its answer. */
static long hand_over(const struct call *call, struct connection *connection)
{
    SCOPED int listener = listen_in_place_of(&connection->address);
    long outcome = listener < 0 ? listener : helper_run(call, make_connection, connection);
    bool has_begun = outcome == 0 || outcome == -EINPROGRESS;
    SCOPED int other_end = has_begun ? accept_from(listener, connection->socket) : -1;

    if (other_end >= 0)
        setsockopt(other_end, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    wire_reply(call->id, outcome, other_end);
    return other_end >= 0 ? ANSWERED : has_begun ? -ECONNABORTED : outcome;
}

static int ask_host(const struct call *call, int socket, const struct endpoint *to)
{
    struct question question = {0};
    char address[INET6_ADDRSTRLEN] = "";

    inet_ntop(to->family, to->address, address, sizeof address);
    question_add_text(&question, "op", "connect");
    question_add(&question, "id", &call->id, sizeof call->id);
    question_add_text(&question, "address", address);
    question_add(&question, "port", &to->port, sizeof to->port);
    if (endpoint_is_loopback(to))
        question_add_text(&question, "is_loopback", "");
    if (socket >= 0 && tcp_state(socket) == 0)
        question_add_text(&question, "is_datagram", "");
    if (socket >= 0 && is_blocking(socket))
        question_add_text(&question, "is_blocking", "");
    question_add_caller(&question, call);
    return wire_ask(&question);
}

/* A neighbour must not be able to stand in for the proxy by listening on its port. */
static bool is_served_inside(const struct call *call, const struct endpoint *to)
{
    const struct supervision *options = &call->terms->options;

    if (!endpoint_is_loopback(to) || ntohs(to->port) == options->proxy_port)
        return false;
    ino_t listener = endpoint_listener(to);
    if (listener == 0 || !options->lends_loopback)
        return listener != 0;
    return servers_include(listener) ||
           roster_has((struct roster_entry){ROSTER_LISTENER, listener, 0});
}

/* A client tries both addresses of localhost, and the host's server must not get the first try. */
static bool has_twin_inside(const struct call *call, const struct endpoint *to)
{
    const struct endpoint twin =
        endpoint_on_loopback(to->family == AF_INET ? AF_INET6 : AF_INET, to->port);

    return endpoint_is_loopback(to) && is_served_inside(call, &twin);
}

static long connect_elsewhere(const struct call *call, struct connection *connection,
                              const struct endpoint *to)
{
    int state = tcp_state(connection->socket);
    bool is_datagram = connection->socket >= 0 && state == 0;

    if (state != 0 && state != TCP_CLOSE) /* some programs ask in this way how it went */
        return state == TCP_SYN_SENT ? -EALREADY : -EISCONN;
    bool stays_inside = (is_datagram && endpoint_is_loopback(to)) || has_twin_inside(call, to);
    int verdict = stays_inside ? ALLOW : ask_host(call, connection->socket, to);
    if (verdict != ALLOW)
        return verdict == HAND_OVER ? hand_over(call, connection) : verdict;
    if (!call->terms->options.lends_loopback)
        return GO_ON;
    return endpoint_is_loopback(to) ? -ECONNREFUSED : -ENETUNREACH;
}

static long route(const struct call *call, const struct socket_address *address)
{
    const struct supervision *options = &call->terms->options;

    if (address->any.sa_family == AF_UNIX && (options->has_neighbours || options->vets_sockets))
        return neighbours_connect(call, address);
    if (address->any.sa_family != AF_INET && address->any.sa_family != AF_INET6)
        return GO_ON;
    const struct endpoint to = endpoint_of(address);
    bool is_inside = is_served_inside(call, &to);
    if (is_inside && !call->terms->options.lends_loopback)
        return GO_ON;
    SCOPED int socket = call_borrow(call, (int)call->arguments[0]);
    struct connection connection = {socket, *address};
    if (socket < 0 && call->terms->options.can_borrow)
        return call->terms->options.lends_loopback ? socket : GO_ON;
    return is_inside ? connect_for(call, socket, address)
                     : connect_elsewhere(call, &connection, &to);
}

/* Where Landlock does not stand behind it, no call may go on: its address could become a path. */
long handle_connect(const struct call *call)
{
    struct socket_address address = {.size = (socklen_t)call->arguments[2], .room = {0}};
    bool may_go_on = !call->terms->options.vets_sockets;
    long outcome = address.size > sizeof address.room
                       ? -EINVAL
                       : call_read(call, call->arguments[1], &address.room, address.size);

    if (outcome < 0)
        return may_go_on ? GO_ON : outcome;
    outcome = route(call, &address);
    if (outcome != GO_ON || may_go_on)
        return outcome;
    SCOPED int socket = call_borrow(call, (int)call->arguments[0]);
    return socket < 0 ? socket : connect_for(call, socket, &address);
}

void handle_note(void)
{
    struct note note;

    if (!wire_receive(&note))
        return;
    if (note.kind == NOTE_ANSWER)
        call_answer(&(struct call){.id = note.id}, note.value);
    else
        servers_reach(note.id, (uint16_t)note.value, note.kind == NOTE_DIAL);
}
