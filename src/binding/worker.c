/* Forks the Lua state, so that long work holds up nothing else and can outlive luaexec. */
#include "base/fd.h"
#include "binding/binding.h"

#include <errno.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum { CHANNEL = 0 };

/* The parent's objects hold numbers that this process is about to use for other things. */
static void drop_finalizers(lua_State *L)
{
    for (lua_pushnil(L); lua_next(L, LUA_REGISTRYINDEX); lua_pop(L, 1)) {
        if (lua_type(L, -2) != LUA_TSTRING || !lua_istable(L, -1))
            continue;
        lua_pushliteral(L, "__gc");
        lua_pushnil(L);
        lua_rawset(L, -3);
    }
}

/* A lifeline or a pipe that stayed open here would keep its other end waiting. */
static int keep_only(int channel, int kept)
{
    if (dup2(channel, CHANNEL) < 0 || dup2(kept < 0 ? CHANNEL : kept, 1) < 0 || dup2(1, 2) < 0)
        return -1;
    closefrom(3);
    return 0;
}

static _Noreturn void work(lua_State *L, int channel, int kept)
{
    sigset_t all;

    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    setsid(); /* out of reach of a kill of luaexec's group */
    prctl(PR_SET_NAME, "worker");
    drop_finalizers(L);
    lua_settop(L, 1);
    lua_pushinteger(L, CHANNEL);
    _exit(keep_only(channel, kept) < 0 || lua_pcall(L, 1, 0, 0) != LUA_OK);
}

static int start_worker(lua_State *L)
{
    int kept = lua_isnoneornil(L, 2) ? -1 : check_descriptor(L, 2);
    int *ours = push_descriptor(L);
    int ends[2];

    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, ends) < 0)
        return push_errno(L, "start", "a worker");
    *ours = ends[0];
    pid_t pid = fork();
    if (pid == 0)
        work(L, ends[1], kept);
    fd_close(&ends[1]);
    if (pid < 0)
        return push_errno(L, "start", "a worker");
    lua_pushinteger(L, pid);
    return 2;
}

static int reap_worker(lua_State *L)
{
    while (waitpid((pid_t)luaL_checkinteger(L, 1), NULL, 0) < 0 && errno == EINTR)
        continue;
    return 0;
}

void bind_worker(lua_State *L)
{
    static const luaL_Reg functions[] = {
        {"start_worker", start_worker},
        {"reap_worker", reap_worker},
        {NULL, NULL},
    };

    luaL_setfuncs(L, functions, 0);
}
