/* Finds the embedded modules, each of which is loaded on first use. */
#include "binding/binding.h"
#include "binding/embedded.h"

#include <lualib.h>
#include <stdlib.h>
#include <string.h>

static int compare_name(const void *name, const void *file)
{
    return strcmp(name, ((const struct embedded *)file)->name);
}

const struct embedded *find_embedded(const char *name)
{
    return bsearch(name, EMBEDDED, EMBEDDED_COUNT, sizeof *EMBEDDED, compare_name);
}

static int embedded_contents(lua_State *L)
{
    const struct embedded *file = find_embedded(luaL_checkstring(L, 1));

    if (!file)
        return 0;
    lua_pushlstring(L, (const char *)file->data, file->size);
    return 1;
}

static int open_core(lua_State *L)
{
    lua_createtable(L, 0, 32);
    bind_capture(L);
    bind_descriptors(L);
    bind_files(L);
    bind_filter(L);
    bind_keeper(L);
    bind_meter(L);
    bind_paths(L);
    bind_relay(L);
    bind_system(L);
    bind_tables(L);
    bind_bytes(L);
    bind_worker(L);
    lua_newtable(L);
    bind_json_reader(L);
    bind_json_thread(L);
    bind_json_writer(L);
    lua_setfield(L, -2, "json");
    lua_pushcfunction(L, embedded_contents);
    lua_setfield(L, -2, "embedded");
    return 1;
}

static int search_embedded(lua_State *L)
{
    static const luaL_Reg in_c[] = {
        {"luaexec.core", open_core},
        {"luaexec.socket", open_socket},
        {"luaexec.inlet", open_inlet},
        {"luaexec.storage", open_storage},
        {"luaexec.recorder", open_recorder},
        {"luaexec.path_cache", open_path_cache},
        {NULL, NULL},
    };
    const char *name = luaL_checkstring(L, 1);
    const struct embedded *file = strncmp(name, "luaexec.", 8) == 0 ? find_embedded(name) : NULL;

    for (const luaL_Reg *module = in_c; !file && module->name; module++) {
        if (strcmp(name, module->name) == 0) {
            lua_pushcfunction(L, module->func);
            return 1;
        }
    }
    if (file && luaL_loadbufferx(L, (const char *)file->data, file->size, name, "b") != LUA_OK)
        return lua_error(L);
    return file != NULL;
}

/* Second only to package.preload, so that no file in the current folder stands in for a module. */
void modules_install(lua_State *L)
{
    luaL_requiref(L, LUA_LOADLIBNAME, luaopen_package, false);
    lua_getfield(L, -1, "searchers");
    for (lua_Integer i = luaL_len(L, -1); i >= 2; i--) {
        lua_geti(L, -1, i);
        lua_seti(L, -2, i + 1);
    }
    lua_pushcfunction(L, search_embedded);
    lua_seti(L, -2, 2);
    lua_pop(L, 2);
}

int luaopen_luaexec(lua_State *L)
{
    modules_install(L);
    lua_getglobal(L, "require");
    lua_pushliteral(L, "luaexec.api");
    lua_call(L, 1, 1);
    return 1;
}
