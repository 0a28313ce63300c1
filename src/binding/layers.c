/* "luaexec.layers": the marks that an overlay leaves in its upper layer. */
#include "binding/binding.h"

#include <sys/xattr.h>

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

int open_layers(lua_State *L)
{
    static const luaL_Reg functions[] = {
        {"marks", marks},
        {"unmark", unmark},
        {NULL, NULL},
    };

    luaL_newlib(L, functions);
    return 1;
}
