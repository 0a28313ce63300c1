/* As much of the binding as embed.lua needs to compile the usual system call filter. */
#include "binding/binding.h"

__attribute__((visibility("default"))) int luaopen_precompile(lua_State *L)
{
    lua_newtable(L);
    bind_filter(L);
    bind_meter(L);
    bind_system(L);
    bind_tables(L);
    return 1;
}
