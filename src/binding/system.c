/* Facts about this process and this machine. */
#include "base/util.h"
#include "binding/binding.h"
#include "sandbox/landlock.h"

#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

struct constant {
    const char *name;
    int value;
};

/* clang-format off */
#define NAMED(constant) {#constant, constant}
/* clang-format on */

static const struct constant CONSTANTS[] = {
    NAMED(E2BIG),        NAMED(EEXIST),  NAMED(EINVAL),    NAMED(EACCES),  NAMED(ELOOP),
    NAMED(ENAMETOOLONG), NAMED(ENOENT),  NAMED(ENOSYS),    NAMED(ENOTDIR), NAMED(EPERM),
    NAMED(EPIPE),        NAMED(EROFS),   NAMED(EXDEV),     NAMED(SIGINT),  NAMED(SIGKILL),
    NAMED(SIGQUIT),      NAMED(SIGSYS),  NAMED(SIGTERM),   NAMED(SIGXCPU), NAMED(SIGXFSZ),
    NAMED(SIGWINCH),     NAMED(SIGCONT), NAMED(SIGPIPE),   NAMED(EBUSY),   NAMED(EIO),
    NAMED(ESTALE),       NAMED(ENOSPC),  NAMED(ENOTEMPTY),
};

/* As getenv() does, this takes the first of two variables with one name. */
static int environment(lua_State *L)
{
    int count = 0;

    while (environ && environ[count])
        count++;
    lua_createtable(L, 0, count);
    while (count-- > 0) {
        const char *equals = strchr(environ[count], '=');
        if (!equals || equals == environ[count])
            continue;
        lua_pushlstring(L, environ[count], (size_t)(equals - environ[count]));
        lua_pushstring(L, equals + 1);
        lua_rawset(L, -3);
    }
    return 1;
}

static int environment_text(lua_State *L)
{
    luaL_Buffer text;

    luaL_buffinit(L, &text);
    for (char **variable = environ; variable && *variable; variable++)
        luaL_addlstring(&text, *variable, strlen(*variable) + 1);
    luaL_pushresult(&text);
    return 1;
}

static int current_folder(lua_State *L)
{
    char path[PATH_MAX];

    if (!getcwd(path, sizeof path))
        return push_errno(L, "find", "the current folder");
    lua_pushstring(L, path);
    return 1;
}

static int identity(lua_State *L)
{
    lua_pushinteger(L, geteuid());
    lua_pushinteger(L, getegid());
    lua_pushinteger(L, getpid());
    return 3;
}

static int now(lua_State *L)
{
    lua_pushnumber(L, (lua_Number)now_ns() / (lua_Number)SECOND);
    return 1;
}

static int wall_clock(lua_State *L)
{
    lua_pushinteger(L, clock_ns(CLOCK_REALTIME));
    return 1;
}

static struct {
    char text[256];
    int status;
} farewell;

static void give_up(int signal)
{
    (void)signal;
    (void)!write(STDERR_FILENO, farewell.text, strlen(farewell.text));
    _exit(farewell.status);
}

static int exit_after(lua_State *L)
{
    sigset_t wanted;

    farewell.status = (int)luaL_checkinteger(L, 2);
    (void)snprintf(farewell.text, sizeof farewell.text, "%s", luaL_checkstring(L, 3));
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = give_up}, NULL);
    sigemptyset(&wanted);
    sigaddset(&wanted, SIGALRM);
    sigprocmask(SIG_UNBLOCK, &wanted, NULL);
    alarm((unsigned)luaL_checkinteger(L, 1));
    return 0;
}

static int signal_name(lua_State *L)
{
    lua_pushstring(L, sigabbrev_np((int)luaL_checkinteger(L, 1)));
    return 1;
}

static int landlock_version(lua_State *L)
{
    lua_pushinteger(L, landlock_abi());
    return 1;
}

static int describe_errno(lua_State *L)
{
    lua_pushstring(L, strerror((int)luaL_checkinteger(L, 1)));
    return 1;
}

void bind_system(lua_State *L)
{
    static const luaL_Reg functions[] = {
        {"environment", environment},
        {"environment_text", environment_text},
        {"current_folder", current_folder},
        {"identity", identity},
        {"now", now},
        {"wall_clock", wall_clock},
        {"exit_after", exit_after},
        {"signal_name", signal_name},
        {"strerror", describe_errno},
        {"landlock_abi", landlock_version},
        {NULL, NULL},
    };

    luaL_setfuncs(L, functions, 0);
    for (size_t i = 0; i < LENGTH(CONSTANTS); i++)
        set_integer(L, CONSTANTS[i].name, CONSTANTS[i].value);
    set_text(L, "version", LUAEXEC_VERSION);
}
