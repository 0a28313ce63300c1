/* A search for long streams. string.find stops at each byte that could start its text. */
#include "binding/binding.h"

#include <string.h>

static int contains(lua_State *L)
{
    size_t size;
    size_t part_size;
    const char *bytes = luaL_checklstring(L, 1, &size);
    const char *part = luaL_checklstring(L, 2, &part_size);

    lua_pushboolean(L, memmem(bytes, size, part, part_size) != NULL);
    return 1;
}

void bind_bytes(lua_State *L)
{
    lua_pushcfunction(L, contains);
    lua_setfield(L, -2, "contains");
}
