/* The luaexec program: one protected call into luaexec.frontends.cli. */
#include "base/util.h"
#include "binding/binding.h"
#include "cli/console.h"
#include "cli/heap.h"
#include "cli/toolkit.h"

#include <fcntl.h>
#include <lualib.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <unistd.h>

enum { EXIT_ERROR = 125 };

/* A stream that the caller closed would be taken by the next descriptor that is opened. */
static void fill_standard_streams(void)
{
    for (int fd = 0; fd < 3; fd++) {
        if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR) < 0)
            _exit(EXIT_ERROR);
    }
}

/* Drops the searchers that read files: the program runs no Lua but its own and the policy. */
static void keep_to_embedded_modules(lua_State *L)
{
    lua_getglobal(L, LUA_LOADLIBNAME);
    lua_getfield(L, -1, "searchers");
    for (lua_Integer i = luaL_len(L, -1); i > 2; i--) {
        lua_pushnil(L);
        lua_seti(L, -2, i);
    }
    lua_pop(L, 2);
}

/* One command's garbage is not worth collecting. A negative step is credit, in KiB. */
static void postpone_collection(lua_State *L)
{
    lua_gc(L, LUA_GCSTEP, -3072);
}

static void open_libraries(lua_State *L)
{
    luaL_openlibs(L);
    modules_install(L);
    keep_to_embedded_modules(L);
    luaL_requiref(L, "luaexec.console", open_console, false);
    luaL_requiref(L, "luaexec.toolkit", open_toolkit, false);
    lua_pop(L, 2);
}

/* Temporary files and cgroups get random names, and Lua's own seed is the time and an address. */
static void seed_random_numbers(lua_State *L)
{
    lua_Integer seed = now_ns();

    (void)!getrandom(&seed, sizeof seed, GRND_NONBLOCK);
    lua_getglobal(L, LUA_MATHLIBNAME);
    lua_getfield(L, -1, "randomseed");
    lua_pushinteger(L, seed);
    lua_call(L, 1, 0);
    lua_pop(L, 1);
}

static int protected_main(lua_State *L)
{
    char **argv = lua_touserdata(L, 1);

    postpone_collection(L);
    open_libraries(L);
    seed_random_numbers(L);
    lua_getglobal(L, "require");
    lua_pushliteral(L, "luaexec.frontends.cli");
    lua_call(L, 1, 1);
    lua_newtable(L);
    for (int i = 1; argv[0] && argv[i]; i++) {
        lua_pushstring(L, argv[i]);
        lua_seti(L, -2, i);
    }
    lua_call(L, 1, 1);
    return 1;
}

static int run_lua(char **argv)
{
    heap_open();
    lua_State *L = lua_newstate(heap_allocate, NULL);
    if (!L) {
        (void)fputs("luaexec: not enough memory\n", stderr);
        return EXIT_ERROR;
    }
    lua_pushcfunction(L, protected_main);
    lua_pushlightuserdata(L, argv);
    if (lua_pcall(L, 1, 1, 0) == LUA_OK)
        return (int)lua_tointeger(L, -1);
    (void)fprintf(stderr, "luaexec: %s\n", lua_isstring(L, -1) ? lua_tostring(L, -1) : "error");
    return EXIT_ERROR;
}

int main(int argc, char **argv)
{
    (void)argc;
    fill_standard_streams();
    prctl(PR_SET_NAME, "luaexec"); /* the library starts it from a descriptor */
    (void)signal(SIGPIPE, SIG_IGN);
    (void)signal(SIGXFSZ, SIG_IGN);
    (void)signal(SIGCHLD, SIG_DFL);
    int status = run_lua(argv);
    /* Closing the Lua state would only wait for the kernel to take the namespaces down. */
    (void)fflush(NULL);
    _exit(status);
}
