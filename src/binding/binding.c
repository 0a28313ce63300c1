#include "binding/binding.h"

#include "base/util.h"

#include <string.h>

void define_class(lua_State *L, const char *name, const luaL_Reg *methods)
{
    luaL_newmetatable(L, name);
    luaL_setfuncs(L, methods, 0);
    lua_pushvalue(L, -1);
    lua_setfield(L, -2, "__index");
    lua_pop(L, 1);
}

void *push_object(lua_State *L, const char *name, size_t size)
{
    void *object = memset(lua_newuserdatauv(L, size, 1), 0, size);

    luaL_setmetatable(L, name);
    return object;
}

const char *check_text(lua_State *L, int index)
{
    size_t size;
    const char *text = luaL_checklstring(L, index, &size);

    if (strlen(text) != size)
        luaL_error(L, "\"%s\" is followed by a NUL byte, which the system cannot take", text);
    return text;
}

int push_error(lua_State *L, const struct error *err)
{
    lua_pushnil(L);
    lua_pushfstring(L, "cannot %s: %s", err->action, strerror(err->number));
    lua_pushinteger(L, err->number);
    return 3;
}

int would_block(lua_State *L)
{
    lua_pushboolean(L, false);
    return 1;
}

int push_errno(lua_State *L, const char *verb, const char *object)
{
    struct error err;

    fail(&err, "%s %s", verb, object);
    return push_error(L, &err);
}

int push_outcome(lua_State *L, long status, const char *verb, const char *object)
{
    if (status < 0)
        return push_errno(L, verb, object);
    lua_pushboolean(L, true);
    return 1;
}

int count_members(lua_State *L, int table)
{
    int count = 0;

    for (lua_pushnil(L); lua_next(L, table); lua_pop(L, 1))
        count++;
    return count;
}

bool get_flag(lua_State *L, int table, const char *name)
{
    lua_getfield(L, table, name);
    bool value = lua_toboolean(L, -1);
    lua_pop(L, 1);
    return value;
}

lua_Integer get_integer(lua_State *L, int table, const char *name)
{
    lua_getfield(L, table, name);
    lua_Integer value = lua_toboolean(L, -1) ? luaL_checkinteger(L, -1) : 0;
    lua_pop(L, 1);
    return value;
}

int64_t to_nanoseconds(lua_Number seconds)
{
    const lua_Number century = 100.0 * 365 * 24 * 3600;

    return (int64_t)((seconds < century ? seconds : century) * (lua_Number)SECOND);
}

int64_t get_nanoseconds(lua_State *L, int table, const char *name)
{
    lua_getfield(L, table, name);
    lua_Number seconds = lua_toboolean(L, -1) ? luaL_checknumber(L, -1) : 0;
    lua_pop(L, 1);
    /* A time too short to count must not turn into "no limit". */
    return seconds > 0 ? to_nanoseconds(seconds) + 1 : 0;
}

int get_option(lua_State *L, int table, const char *name, const char *const options[])
{
    lua_getfield(L, table, name);
    int option = luaL_checkoption(L, -1, NULL, options);
    lua_pop(L, 1);
    return option;
}

void set_flag(lua_State *L, const char *name, bool value)
{
    lua_pushboolean(L, value);
    lua_setfield(L, -2, name);
}

void set_integer(lua_State *L, const char *name, lua_Integer value)
{
    lua_pushinteger(L, value);
    lua_setfield(L, -2, name);
}

void set_text(lua_State *L, const char *name, const char *value)
{
    lua_pushstring(L, value);
    lua_setfield(L, -2, name);
}
