/* Moves bytes from socket to socket inside the kernel, through a pipe. */
#include "base/util.h"
#include "binding/binding.h"
#include "net/net.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

enum { PIPE_SIZE = 512 << 10 };

static int make_pipe(lua_State *L)
{
    int *outlet = push_descriptor(L);
    int *inlet = push_descriptor(L);
    int ends[2];

    if (pipe2(ends, O_CLOEXEC | O_NONBLOCK) < 0)
        return push_errno(L, "make", "a pipe");
    *outlet = ends[0];
    *inlet = ends[1];
    (void)fcntl(*inlet, F_SETPIPE_SZ, PIPE_SIZE); /* a smaller pipe is only slower */
    return 2;
}

static int move(lua_State *L)
{
    size_t most = min_size((size_t)luaL_checkinteger(L, 3), PIPE_SIZE);
    ssize_t count =
        splice(check_descriptor(L, 1), NULL, check_descriptor(L, 2), NULL, most, SPLICE_F_NONBLOCK);

    if (count < 0)
        return errno == EAGAIN ? would_block(L) : push_errno(L, "pass on", "bytes");
    lua_pushinteger(L, count);
    return 1;
}

int open_splice(lua_State *L)
{
    static const luaL_Reg functions[] = {{"pipe", make_pipe}, {"move", move}, {NULL, NULL}};

    luaL_newlib(L, functions);
    return 1;
}
