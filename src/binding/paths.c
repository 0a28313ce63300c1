/* The comparisons of paths that a sandbox's plan makes by the hundred. */
#include "binding/binding.h"

#include <fnmatch.h>
#include <string.h>

static bool is_within(const char *path, const char *tree)
{
    size_t length = strlen(tree);

    return strcmp(tree, "/") == 0 ||
           (strncmp(path, tree, length) == 0 && (path[length] == '/' || path[length] == '\0'));
}

static int within(lua_State *L)
{
    lua_pushboolean(L, is_within(luaL_checkstring(L, 1), luaL_checkstring(L, 2)));
    return 1;
}

static int holder(lua_State *L)
{
    const char *path = luaL_checkstring(L, 1);

    luaL_checktype(L, 2, LUA_TTABLE);
    for (lua_Integer i = 1; lua_rawgeti(L, 2, i) != LUA_TNIL; i++) {
        if (is_within(path, luaL_checkstring(L, -1)))
            break;
        lua_pop(L, 1);
    }
    return 1;
}

static int is_tidy(lua_State *L)
{
    const char *slash = strchr(luaL_checkstring(L, 1), '/');

    for (; slash; slash = strchr(slash + 1, '/')) {
        size_t dots = strspn(slash + 1, ".");
        if (dots <= 2 && (slash[1 + dots] == '/' || slash[1 + dots] == '\0'))
            break;
    }
    lua_pushboolean(L, !slash);
    return 1;
}

static int match_name(lua_State *L)
{
    lua_pushboolean(L, fnmatch(check_text(L, 1), check_text(L, 2), FNM_NOESCAPE) == 0);
    return 1;
}

void bind_paths(lua_State *L)
{
    static const luaL_Reg functions[] = {{"within", within},
                                         {"holder", holder},
                                         {"is_tidy", is_tidy},
                                         {"fnmatch", match_name},
                                         {NULL, NULL}};

    luaL_newlib(L, functions);
    lua_setfield(L, -2, "paths");
}
