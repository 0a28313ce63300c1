/*
 * The sockets by which things come to luaexec from a sandbox or for it, as the module
 * "luaexec.inlet": descriptors, datagrams and visitors. Nothing here blocks.
 */
#include "base/fd.h"
#include "binding/binding.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <string.h>
#include <sys/socket.h>

enum { SOCKET_FLAGS = SOCK_CLOEXEC | SOCK_NONBLOCK, LONGEST_MESSAGE = 512 };

/* Call it once the socket is readable. */
static int receive(lua_State *L)
{
    char data[LONGEST_MESSAGE];
    int socket = check_descriptor(L, 1);
    size_t size = (size_t)luaL_checkinteger(L, 2);
    struct fd_list passed = {0};

    luaL_argcheck(L, size <= sizeof data, 2, "too long");
    int *fd = push_descriptor(L);
    /* Without room for the descriptor, the message has still arrived. */
    if (receive_message(socket, data, size, &passed) < 0 && errno != EMFILE)
        return push_errno(L, "receive", "a message");
    if (passed.count == 1)
        *fd = passed.fds[0];
    else
        fd_list_close(&passed);
    lua_pushlstring(L, data, size);
    lua_insert(L, -2);
    if (*fd >= 0)
        return 2;
    lua_pop(L, 1);
    return 1;
}

static int receive_from(lua_State *L)
{
    char data[LONGEST_MESSAGE];
    struct sockaddr_storage sender;
    socklen_t sender_size = sizeof sender;
    ssize_t size = recvfrom(check_descriptor(L, 1), data, sizeof data, MSG_DONTWAIT,
                            (struct sockaddr *)&sender, &sender_size);

    if (size < 0)
        return would_block(L);
    lua_pushlstring(L, data, (size_t)size);
    lua_pushlstring(L, (const char *)&sender, sender_size);
    return 2;
}

static int send_to(lua_State *L)
{
    size_t size;
    size_t address_size;
    const char *data = luaL_checklstring(L, 2, &size);
    const void *address = luaL_checklstring(L, 3, &address_size);

    (void)sendto(check_descriptor(L, 1), data, size, MSG_DONTWAIT, address,
                 (socklen_t)address_size);
    return 0;
}

static int bind_on_loopback(int fd, bool is_v6, in_port_t port)
{
    const struct sockaddr_in v4 = {AF_INET, port, {htonl(INADDR_LOOPBACK)}, {0}};
    const struct sockaddr_in6 v6 = {AF_INET6, port, .sin6_addr = in6addr_loopback};

    return is_v6 ? bind(fd, (const struct sockaddr *)&v6, sizeof v6)
                 : bind(fd, (const struct sockaddr *)&v4, sizeof v4);
}

static int listen_on_loopback(lua_State *L)
{
    bool is_v6 = luaL_checkinteger(L, 1) == 6;
    in_port_t port = htons((uint16_t)luaL_checkinteger(L, 2));
    int *fd = push_descriptor(L);

    *fd = socket(is_v6 ? AF_INET6 : AF_INET, SOCK_STREAM | SOCKET_FLAGS, 0);
    if (*fd < 0 || setsockopt(*fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) < 0 ||
        bind_on_loopback(*fd, is_v6, port) < 0 || listen(*fd, SOMAXCONN) < 0) {
        fd_close(fd);
        return push_errno(L, "listen on", "the host's loopback");
    }
    return 1;
}

static int is_established(lua_State *L)
{
    struct tcp_info info = {0};

    getsockopt(check_descriptor(L, 1), IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof info});
    lua_pushboolean(L, info.tcpi_state == TCP_ESTABLISHED);
    return 1;
}

/* Disconnecting, unlike closing, has sent the reset by the time that it returns. */
static int reset(lua_State *L)
{
    const struct sockaddr nowhere = {.sa_family = AF_UNSPEC};

    (void)connect(check_descriptor(L, 1), &nowhere, sizeof nowhere);
    return 0;
}

int open_inlet(lua_State *L)
{
    static const luaL_Reg functions[] = {
        {"receive", receive},
        {"receive_from", receive_from},
        {"send_to", send_to},
        {"listen", listen_on_loopback},
        {"is_established", is_established},
        {"reset", reset},
        {NULL, NULL},
    };

    lua_getglobal(L, "require"); /* the core defines the type of descriptors */
    lua_pushliteral(L, "luaexec.core");
    lua_call(L, 1, 0);
    luaL_newlib(L, functions);
    set_integer(L, "EADDRINUSE", EADDRINUSE);
    set_integer(L, "ECONNREFUSED", ECONNREFUSED);
    return 1;
}
