/*
 * Without a network namespace, a command gets TCP sockets that are tied to the loopback device.
 * Landlock lets it connect none of them, and the supervisor connects one only to the command's own.
 */
#include "supervisor/sockets.h"

#include "base/fd.h"
#include "supervisor/helper.h"
#include "supervisor/host.h"

#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

enum { LOOPBACK_INDEX = 1, MOST_LISTENERS = 1024 };

struct connection {
    int socket;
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
    uint8_t family;
    in_port_t port;
    uint32_t address[4];
};

static struct {
    size_t count; /* ever; the oldest make way */
    ino_t inodes[MOST_LISTENERS];
} listeners;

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

long handle_listen(const struct call *call)
{
    struct stat status;
    char path[48];

    (void)snprintf(path, sizeof path, "%d/fd/%d", call->thread, (int)call->arguments[0]);
    if (stat(path, &status) == 0 && S_ISSOCK(status.st_mode) && call_is_waiting(call))
        listeners.inodes[listeners.count++ % MOST_LISTENERS] = status.st_ino;
    return GO_ON;
}

/* An address of zeros means the loopback. */
static struct endpoint endpoint_of(const struct connection *connection)
{
    const struct in6_addr *long_form = &connection->v6.sin6_addr;
    struct endpoint to = {AF_INET, connection->v4.sin_port, {connection->v4.sin_addr.s_addr}};

    if (connection->any.sa_family == AF_INET6 && IN6_IS_ADDR_V4MAPPED(long_form)) {
        to.address[0] = long_form->s6_addr32[3];
    } else if (connection->any.sa_family == AF_INET6) {
        to.family = AF_INET6;
        memcpy(to.address, IN6_IS_ADDR_UNSPECIFIED(long_form) ? &in6addr_loopback : long_form,
               sizeof to.address);
    }
    if (to.family == AF_INET && to.address[0] == 0)
        to.address[0] = htonl(INADDR_LOOPBACK);
    return to;
}

static bool is_loopback(const struct endpoint *to)
{
    return to->family == AF_INET ? ntohl(to->address[0]) >> 24 == IN_LOOPBACKNET
                                 : memcmp(to->address, &in6addr_loopback, sizeof to->address) == 0;
}

/* The inode of the socket that would take the connection, or 0. */
static ino_t find_listener(const struct endpoint *to)
{
    struct {
        struct nlmsghdr head;
        struct inet_diag_req_v2 request;
    } question = {
        {sizeof question, SOCK_DIAG_BY_FAMILY, NLM_F_REQUEST, 0, 0},
        {to->family, IPPROTO_TCP, .idiag_states = ~0U,
         .id = {to->port, .idiag_if = LOOPBACK_INDEX, .idiag_cookie = {~0U, ~0U}}},
    };
    struct {
        struct nlmsghdr head;
        struct inet_diag_msg found;
    } answer = {0};
    SCOPED int fd = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);

    memcpy(question.request.id.idiag_src, to->address, sizeof to->address);
    if (fd < 0 || send(fd, &question, sizeof question, 0) < 0 ||
        recv(fd, &answer, sizeof answer, MSG_DONTWAIT) < 0)
        return 0;
    return answer.head.nlmsg_type == SOCK_DIAG_BY_FAMILY ? answer.found.idiag_inode : 0;
}

static bool is_own(ino_t listener)
{
    for (size_t i = 0; i < min_size(listeners.count, MOST_LISTENERS); i++) {
        if (listeners.inodes[i] == listener)
            return true;
    }
    return false;
}

static void tell_host(const struct call *call, const struct endpoint *to)
{
    struct question question = {0};
    char address[INET6_ADDRSTRLEN] = "";
    char target[INET6_ADDRSTRLEN + 16];

    inet_ntop(to->family, to->address, address, sizeof address);
    (void)snprintf(target, sizeof target, to->family == AF_INET ? "%s:%d" : "[%s]:%d", address,
                   ntohs(to->port));
    question_add_text(&question, "op", "connect");
    question_add_text(&question, "target", target);
    if (is_loopback(to))
        question_add_text(&question, "is_loopback", "");
    question_add_caller(&question, call);
    host_ask(&question, NULL);
}

static long make_connection(const struct call *call, void *data)
{
    const struct connection *connection = data;
    long outcome = outcome_of(connect(connection->socket, &connection->any, connection->size));

    (void)call;
    return outcome == -EINTR ? TRY_AGAIN : outcome;
}

static long connect_on_loopback(const struct call *call, struct connection *connection,
                                const struct endpoint *to)
{
    ino_t listener = find_listener(to);

    if (listener != 0 && !is_own(listener))
        tell_host(call, to);
    if (!is_own(listener))
        return -ECONNREFUSED;
    SCOPED int socket = call_borrow(call, (int)call->arguments[0]);
    if (socket < 0)
        return socket;
    connection->socket = socket;
    return fcntl(socket, F_GETFL) & O_NONBLOCK ? helper_run(call, make_connection, connection)
                                               : helper_start(call, make_connection, connection);
}

long handle_connect(const struct call *call)
{
    struct connection connection = {.size = (socklen_t)call->arguments[2], .room = {0}};
    bool lends_loopback = call->terms->options.lends_loopback;

    if (connection.size > sizeof connection.room ||
        call_read(call, call->arguments[1], &connection.room, connection.size) < 0 ||
        (connection.any.sa_family != AF_INET && connection.any.sa_family != AF_INET6))
        return GO_ON;
    struct endpoint to = endpoint_of(&connection);
    if (is_loopback(&to) && lends_loopback)
        return connect_on_loopback(call, &connection, &to);
    bool is_proxy = ntohs(to.port) == call->terms->options.proxy_port;
    if (!is_loopback(&to) || is_proxy || find_listener(&to) == 0)
        tell_host(call, &to);
    return lends_loopback ? -ENETUNREACH : GO_ON;
}
