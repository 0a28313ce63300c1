/* The command's own servers, and the way in to those that luaexec publishes. */
#include "supervisor/sockets.h"

#include "base/fd.h"
#include "supervisor/roster.h"
#include "supervisor/wire.h"

#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>

enum { MOST_LISTENERS = 1024 };

static struct {
    size_t count; /* ever; the oldest make way */
    ino_t inodes[MOST_LISTENERS];
} listeners;

bool servers_include(ino_t listener)
{
    for (size_t i = 0; i < min_size(listeners.count, MOST_LISTENERS); i++) {
        if (listeners.inodes[i] == listener)
            return true;
    }
    return false;
}

static bool find_server(in_port_t port, struct endpoint *found)
{
    *found = endpoint_on_loopback(AF_INET, port);
    if (servers_include(endpoint_listener(found)))
        return true;
    *found = endpoint_on_loopback(AF_INET6, port);
    return servers_include(endpoint_listener(found));
}

static void announce(in_port_t port)
{
    struct question question = {0};

    question_add_text(&question, "op", "listen");
    question_add(&question, "port", &port, sizeof port);
    wire_ask(&question);
}

/*
 * The supervisor listens for the command, since a socket that is not bound gets its port then.
 * A server on the host's own loopback is announced before anybody can connect to it.
 */
static long listen_and_announce(const struct call *call)
{
    SCOPED int socket = call_borrow(call, (int)call->arguments[0]);
    bool is_on_host = call->terms->options.lends_loopback;
    struct socket_address own;
    struct endpoint found;

    if (socket < 0 || !socket_name(socket, &own))
        return GO_ON;
    if (is_on_host && own.v4.sin_port)
        announce(own.v4.sin_port);
    if (listen(socket, (int)call->arguments[1]) < 0)
        return -errno;
    if (socket_name(socket, &own) && (is_on_host || find_server(own.v4.sin_port, &found)))
        announce(own.v4.sin_port);
    return 0;
}

long handle_listen(const struct call *call)
{
    struct stat status;
    char path[48];

    (void)snprintf(path, sizeof path, "%d/fd/%d", call->thread, (int)call->arguments[0]);
    if (stat(path, &status) < 0 || !S_ISSOCK(status.st_mode) || !call_is_waiting(call))
        return GO_ON;
    listeners.inodes[listeners.count++ % MOST_LISTENERS] = status.st_ino;
    if (call->terms->options.lends_loopback)
        roster_add((struct roster_entry){ROSTER_LISTENER, status.st_ino, 0});
    return listen_and_announce(call);
}

static int dial(const struct endpoint *server)
{
    const struct socket_address address = endpoint_address(server, server->family);
    SCOPED int fd = socket(server->family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

    if (fd < 0 || (connect(fd, &address.any, address.size) < 0 && errno != EINPROGRESS))
        return -1;
    return fd_take(&fd);
}

void servers_reach(uint64_t id, uint16_t port, bool connects)
{
    struct endpoint server;
    bool is_there = find_server(htons(port), &server);
    SCOPED int socket = is_there && connects ? dial(&server) : -1;

    wire_reply(id, is_there ? 0 : -ECONNREFUSED, socket);
}
