/* "luaexec.layers": what reading an overlay's upper layer and landing it need beyond files.c. */
#include "base/fd.h"
#include "binding/binding.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#define OPAQUE "user.overlay.opaque"
#define ORIGIN "user.overlay.origin"

/* These two take paths in the state folder, where no command can swap anything any more. */
static int marks(lua_State *L)
{
    const char *path = check_text(L, 1);
    char opaque = 0;

    lua_pushboolean(L, lgetxattr(path, OPAQUE, &opaque, 1) == 1 && opaque == 'y');
    lua_pushboolean(L, lgetxattr(path, ORIGIN, NULL, 0) >= 0);
    return 2;
}

static int unmark(lua_State *L)
{
    lremovexattr(check_text(L, 1), ORIGIN);
    return 0;
}

static int link_count(lua_State *L)
{
    int fd = open_direct(AT_FDCWD, check_text(L, 1), O_PATH, 0);
    struct stat status;
    lua_Integer count = fd >= 0 && fstat(fd, &status) == 0 ? (lua_Integer)status.st_nlink : 0;

    fd_close(&fd);
    lua_pushinteger(L, count);
    return 1;
}

static int make_hard_link(lua_State *L)
{
    const char *name = check_text(L, 4);
    int status = linkat(check_descriptor(L, 1), check_text(L, 2), check_descriptor(L, 3), name, 0);

    return push_outcome(L, status, "link", name);
}

static int make_special(lua_State *L)
{
    static const char *const types[] = {"pipe", "socket", NULL};
    const char *name = check_text(L, 2);
    mode_t type = luaL_checkoption(L, 3, NULL, types) == 0 ? S_IFIFO : S_IFSOCK;

    return push_outcome(L, mknodat(check_descriptor(L, 1), name, type | 0600, 0), "make", name);
}

int open_layers(lua_State *L)
{
    static const luaL_Reg functions[] = {
        {"marks", marks},
        {"unmark", unmark},
        {"link_count", link_count},
        {"make_hard_link", make_hard_link},
        {"make_special", make_special},
        {NULL, NULL},
    };

    luaL_newlib(L, functions);
    return 1;
}
