/* TCP for the proxy, as the module "luaexec.socket". Nothing here blocks or resolves a name. */
#include "base/fd.h"
#include "base/util.h"
#include "binding/binding.h"

#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#define PUMP "luaexec.pump"

enum {
    SOCKET_FLAGS = SOCK_CLOEXEC | SOCK_NONBLOCK,
    STROKE_SIZE = 512 << 10, /* the most that one turn of the loop moves */
};

union endpoint {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

/* A pipe for splice() that is empty between calls, so that any number of connections share it. */
struct pump {
    int outlet;
    int inlet;
    size_t held; /* between calls, nonzero only after a failure */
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
    const struct linger at_once = {.l_onoff = 1, .l_linger = 0};

    (void)setsockopt(check_descriptor(L, 1), SOL_SOCKET, SO_LINGER, &at_once, sizeof at_once);
    return 0;
}

static void pump_release(struct pump *pump)
{
    fd_close(&pump->outlet);
    fd_close(&pump->inlet);
    pump->held = 0;
}

/* A pipe that a failure left bytes in is replaced: they must not reach another connection. */
static int pump_prime(struct pump *pump)
{
    int ends[2];

    if (pump->inlet >= 0 && pump->held == 0)
        return 0;
    pump_release(pump);
    if (pipe2(ends, O_CLOEXEC | O_NONBLOCK) < 0)
        return -1;
    pump->outlet = ends[0];
    pump->inlet = ends[1];
    (void)fcntl(pump->inlet, F_SETPIPE_SZ, STROKE_SIZE); /* a smaller pipe is only slower */
    return 0;
}

/* splice() has no MSG_NOSIGNAL, and a host may have left SIGPIPE alone. */
static int pump_deliver(struct pump *pump, int to)
{
    sigset_t broken_pipe;
    sigset_t before;

    sigemptyset(&broken_pipe);
    sigaddset(&broken_pipe, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &broken_pipe, &before);
    ssize_t count = splice(pump->outlet, NULL, to, NULL, pump->held, SPLICE_F_NONBLOCK);
    int reason = errno;
    pump->held -= count > 0 ? (size_t)count : 0;
    if (pump->held > 0 && !sigismember(&before, SIGPIPE))
        sigtimedwait(&broken_pipe, NULL, &(struct timespec){0});
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    errno = reason;
    return count < 0 && reason != EAGAIN ? -1 : 0;
}

/* Empties the pipe into a string. */
static int push_remainder(lua_State *L, struct pump *pump)
{
    luaL_Buffer buffer;
    size_t size = pump->held;
    char *data = luaL_buffinitsize(L, &buffer, size);

    if (size > 0 && read(pump->outlet, data, size) != (ssize_t)size)
        return -1;
    pump->held = 0;
    luaL_pushresultsize(&buffer, size);
    return 0;
}

static int pump_move(lua_State *L)
{
    struct pump *pump = luaL_checkudata(L, 1, PUMP);
    int from = check_descriptor(L, 2);
    int to = check_descriptor(L, 3);
    size_t wanted = min_size((size_t)luaL_checkinteger(L, 4), STROKE_SIZE);

    if (pump_prime(pump) < 0)
        return would_block(L); /* the caller can still read and write */
    ssize_t count = splice(from, NULL, pump->inlet, NULL, wanted, SPLICE_F_NONBLOCK);
    if (count < 0)
        return errno == EAGAIN ? would_block(L) : push_errno(L, "read from", "a connection");
    pump->held = (size_t)count;
    lua_pushinteger(L, count);
    if ((count > 0 && pump_deliver(pump, to) < 0) || push_remainder(L, pump) < 0)
        return push_errno(L, "write to", "a connection");
    return 2;
}

static int pump_close(lua_State *L)
{
    pump_release(luaL_checkudata(L, 1, PUMP));
    return 0;
}

static int make_pump(lua_State *L)
{
    struct pump *pump = push_object(L, PUMP, sizeof *pump);

    pump->outlet = pump->inlet = -1;
    return 1;
}

int open_socket(lua_State *L)
{
    static const luaL_Reg methods[] = {
        {"move", pump_move},
        {"close", pump_close},
        {"__gc", pump_close},
        {NULL, NULL},
    };
    static const luaL_Reg functions[] = {
        {"accept", socket_accept},
        {"connect", socket_connect},
        {"connected", socket_connected},
        {"finish", socket_finish},
        {"format_address", format_address},
        {"parse_address", parse_address},
        {"reset_on_close", socket_reset_on_close},
        {"pump", make_pump},
        {NULL, NULL},
    };

    lua_getglobal(L, "require"); /* the core defines the type of descriptors */
    lua_pushliteral(L, "luaexec.core");
    lua_call(L, 1, 0);
    define_class(L, PUMP, methods);
    luaL_newlib(L, functions);
    return 1;
}
