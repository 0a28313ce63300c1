/* TCP for the proxy, and Unix sockets, as the module "luaexec.socket". Nothing here blocks or
 * resolves a name. */
#include "base/fd.h"
#include "binding/binding.h"

#include <arpa/inet.h>
#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

enum { SOCKET_FLAGS = SOCK_CLOEXEC | SOCK_NONBLOCK };

union endpoint {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

/* From an address's 4 or 16 bytes and a port, the first two arguments. */
static socklen_t check_endpoint(lua_State *L, union endpoint *endpoint)
{
    size_t size;
    const char *bytes = luaL_checklstring(L, 1, &size);
    lua_Integer number = luaL_checkinteger(L, 2);
    uint16_t port = htons((uint16_t)number);

    luaL_argcheck(L, number >= 0 && number <= UINT16_MAX, 2, "not a port");
    if (size == sizeof endpoint->v4.sin_addr) {
        endpoint->v4 = (struct sockaddr_in){.sin_family = AF_INET, .sin_port = port};
        memcpy(&endpoint->v4.sin_addr, bytes, size);
        return sizeof endpoint->v4;
    }
    luaL_argcheck(L, size == sizeof endpoint->v6.sin6_addr, 1, "not an address");
    endpoint->v6 = (struct sockaddr_in6){.sin6_family = AF_INET6, .sin6_port = port};
    memcpy(&endpoint->v6.sin6_addr, bytes, sizeof endpoint->v6.sin6_addr);
    return sizeof endpoint->v6;
}

/* IPv4 as resolvers read it, in hexadecimal, octal or fewer than four parts too. */
static int parse_address(lua_State *L)
{
    const char *text = check_text(L, 1);
    struct in_addr v4;
    struct in6_addr v6;

    if (inet_aton(text, &v4))
        lua_pushlstring(L, (const char *)&v4, sizeof v4);
    else if (inet_pton(AF_INET6, text, &v6) == 1)
        lua_pushlstring(L, (const char *)&v6, sizeof v6);
    else
        lua_pushnil(L);
    return 1;
}

static int format_address(lua_State *L)
{
    size_t size;
    const char *bytes = luaL_checklstring(L, 1, &size);
    char text[INET6_ADDRSTRLEN];

    luaL_argcheck(L, size == 4 || size == 16, 1, "not an address");
    lua_pushstring(L, inet_ntop(size == 4 ? AF_INET : AF_INET6, bytes, text, sizeof text));
    return 1;
}

/* The two ends have already chosen when to send; a relay that gathers bytes only adds delay. */
static void send_promptly(int fd)
{
    (void)setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
}

/* On the loopback, at a port that the kernel chooses. */
static int socket_listen(lua_State *L)
{
    union endpoint endpoint = {.v4 = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}}};
    socklen_t size = sizeof endpoint.v4;
    int *fd = push_descriptor(L);

    *fd = socket(AF_INET, SOCK_STREAM | SOCKET_FLAGS, 0);
    if (*fd < 0 || bind(*fd, &endpoint.any, size) < 0 || listen(*fd, SOMAXCONN) < 0 ||
        getsockname(*fd, &endpoint.any, &size) < 0) {
        fd_close(fd);
        return push_errno(L, "listen on", "the loopback");
    }
    lua_pushinteger(L, ntohs(endpoint.v4.sin_port));
    return 2;
}

static int socket_accept(lua_State *L)
{
    int listener = check_descriptor(L, 1);
    int *fd = push_descriptor(L);

    *fd = accept4(listener, NULL, NULL, SOCKET_FLAGS);
    if (*fd < 0)
        return errno == EAGAIN ? would_block(L) : push_errno(L, "accept", "a connection");
    send_promptly(*fd);
    return 1;
}

static int socket_connect(lua_State *L)
{
    union endpoint endpoint;
    socklen_t size = check_endpoint(L, &endpoint);
    int *fd = push_descriptor(L);

    *fd = socket(endpoint.any.sa_family, SOCK_STREAM | SOCKET_FLAGS, 0);
    if (*fd < 0 || (connect(*fd, &endpoint.any, size) < 0 && errno != EINPROGRESS)) {
        fd_close(fd);
        return push_errno(L, "make", "a connection");
    }
    send_promptly(*fd);
    return 1;
}

static int socket_connected(lua_State *L)
{
    int reason = 0;
    socklen_t size = sizeof reason;
    int status = getsockopt(check_descriptor(L, 1), SOL_SOCKET, SO_ERROR, &reason, &size);

    if (reason) {
        errno = reason;
        status = -1;
    }
    return push_outcome(L, status, "make", "a connection");
}

static int socket_finish(lua_State *L)
{
    (void)shutdown(check_descriptor(L, 1), SHUT_WR);
    return 0;
}

static int socket_reset_on_close(lua_State *L)
{
    const struct linger at_once = {.l_onoff = lua_isnone(L, 2) || lua_toboolean(L, 2),
                                   .l_linger = 0};

    (void)setsockopt(check_descriptor(L, 1), SOL_SOCKET, SO_LINGER, &at_once, sizeof at_once);
    return 0;
}

static int socket_pair(lua_State *L)
{
    int *one = push_descriptor(L);
    int *other = push_descriptor(L);
    int ends[2];

    if (socketpair(AF_UNIX, SOCK_STREAM | SOCKET_FLAGS, 0, ends) < 0)
        return push_errno(L, "make", "a socket pair");
    *one = ends[0];
    *other = ends[1];
    return 2;
}

/* From an open folder and a name in it, since a whole path may be too long for an address. */
static struct sockaddr_un check_place(lua_State *L)
{
    struct sockaddr_un place = {.sun_family = AF_UNIX};
    int size = snprintf(place.sun_path, sizeof place.sun_path, "/proc/self/fd/%d/%s",
                        check_descriptor(L, 1), check_text(L, 2));

    luaL_argcheck(L, (size_t)size < sizeof place.sun_path, 2, "too long");
    return place;
}

static int listen_at(lua_State *L)
{
    const struct sockaddr_un place = check_place(L);
    int *fd = push_descriptor(L);

    *fd = socket(AF_UNIX, SOCK_STREAM | SOCKET_FLAGS, 0);
    if (*fd >= 0 && bind(*fd, (const struct sockaddr *)&place, sizeof place) == 0 &&
        listen(*fd, SOMAXCONN) == 0)
        return 1;
    fd_close(fd);
    return push_errno(L, "listen at", lua_tostring(L, 2));
}

static bool has_own_peer(int fd)
{
    struct ucred peer;

    errno = EPERM;
    return getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) == 0 &&
           peer.uid == geteuid();
}

static int connect_to(lua_State *L)
{
    const struct sockaddr_un place = check_place(L);
    int *fd = push_descriptor(L);

    *fd = socket(AF_UNIX, SOCK_STREAM | SOCKET_FLAGS, 0);
    if (*fd >= 0 && connect(*fd, (const struct sockaddr *)&place, sizeof place) == 0 &&
        has_own_peer(*fd))
        return 1;
    fd_close(fd);
    return errno == ENOENT || errno == ECONNREFUSED
               ? would_block(L)
               : push_errno(L, "connect to", lua_tostring(L, 2));
}

union one_right {
    struct cmsghdr header;
    char space[CMSG_SPACE(sizeof(int))];
};

/* A descriptor travels with one byte, which says nothing. */
static int send_descriptor(lua_State *L)
{
    int fd = check_descriptor(L, 2);
    union one_right right = {
        .header = {.cmsg_len = CMSG_LEN(sizeof fd),
                   .cmsg_level = SOL_SOCKET,
                   .cmsg_type = SCM_RIGHTS},
    };
    struct iovec byte = {"", 1};
    const struct msghdr message = {
        .msg_iov = &byte, .msg_iovlen = 1, .msg_control = &right, .msg_controllen = sizeof right};

    memcpy(CMSG_DATA(&right.header), &fd, sizeof fd);
    ssize_t count = sendmsg(check_descriptor(L, 1), &message, MSG_NOSIGNAL);
    return count < 0 && errno == EAGAIN ? would_block(L)
                                        : push_outcome(L, count, "send", "a descriptor");
}

static int receive_descriptor(lua_State *L)
{
    int socket = check_descriptor(L, 1);
    int *fd = push_descriptor(L);
    struct fd_list received = {0};
    char byte;

    if (receive_message(socket, &byte, 1, &received) < 0)
        return errno == EAGAIN ? would_block(L) : push_errno(L, "receive", "a descriptor");
    if (received.count == 1) {
        *fd = received.fds[0];
        return 1;
    }
    fd_list_close(&received);
    errno = EBADMSG;
    return push_errno(L, "receive", "a descriptor");
}

int open_socket(lua_State *L)
{
    static const luaL_Reg functions[] = {
        {"accept", socket_accept},
        {"listen", socket_listen},
        {"connect", socket_connect},
        {"connected", socket_connected},
        {"finish", socket_finish},
        {"format_address", format_address},
        {"parse_address", parse_address},
        {"reset_on_close", socket_reset_on_close},
        {"pair", socket_pair},
        {"listen_at", listen_at},
        {"connect_to", connect_to},
        {"send_descriptor", send_descriptor},
        {"receive_descriptor", receive_descriptor},
        {NULL, NULL},
    };

    lua_getglobal(L, "require"); /* the core defines the type of descriptors */
    lua_pushliteral(L, "luaexec.core");
    lua_call(L, 1, 0);
    luaL_newlib(L, functions);
    return 1;
}
