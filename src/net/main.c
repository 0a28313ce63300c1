/* The relay: one protected call into luaexec.relay, which talks to luaexec on descriptor 0. */
#include "binding/binding.h"
#include "net/net.h"
#include "sandbox/relay.h"

#include <errno.h>
#include <lualib.h>
#include <malloc.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

enum { MOST_PATHS = 16 };

static int confine(lua_State *L)
{
    const char *readable[MOST_PATHS + 1] = {NULL};
    struct error err;

    luaL_argcheck(L, lua_gettop(L) <= MOST_PATHS, MOST_PATHS, "too many paths");
    for (int i = 0; i < lua_gettop(L); i++)
        readable[i] = check_text(L, i + 1);
    if (relay_confine(readable, &err) < 0)
        return push_error(L, &err);
    lua_pushboolean(L, true);
    return 1;
}

static int open_confine(lua_State *L)
{
    lua_pushcfunction(L, confine);
    return 1;
}

static int protected_main(lua_State *L)
{
    static const luaL_Reg modules[] = {
        {"luaexec.relay.confine", open_confine}, {"luaexec.relay.gzip", open_gzip},
        {"luaexec.relay.names", open_names},     {"luaexec.relay.splice", open_splice},
        {"luaexec.relay.tls", open_tls},         {NULL, NULL},
    };

    luaL_openlibs(L);
    modules_install(L);
    luaL_getsubtable(L, LUA_REGISTRYINDEX, LUA_PRELOAD_TABLE);
    luaL_setfuncs(L, modules, 0);
    lua_getglobal(L, "require");
    lua_pushliteral(L, "luaexec.relay");
    lua_call(L, 1, 1);
    lua_call(L, 0, 0);
    return 0;
}

static void raise_descriptor_limit(void)
{
    struct rlimit limit;

    if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
}

/* A download is a run of large strings that die young. Their memory is worth keeping. */
static void suit_memory_to_streams(lua_State *L)
{
#ifdef M_MMAP_THRESHOLD
    mallopt(M_MMAP_THRESHOLD, 4 << 20);
    mallopt(M_TRIM_THRESHOLD, 32 << 20);
#endif
    lua_gc(L, LUA_GCGEN, 0, 0);
}

/* The exit status is an errno. */
int main(void)
{
    prctl(PR_SET_DUMPABLE, 0);
    prctl(PR_SET_NAME, "luaexec-relay");
    closefrom(3);
    raise_descriptor_limit();
    lua_State *L = luaL_newstate();
    if (!L || chdir("/") < 0)
        _exit(errno);
    suit_memory_to_streams(L);
    lua_pushcfunction(L, protected_main);
    int status = lua_pcall(L, 0, 0, 0);
    _exit(status == LUA_OK ? 0 : status == LUA_ERRMEM ? ENOMEM : EPROTO);
}
