/* A host with a Lua of its own, and with names that the library also uses inside. */
#include "host.h"

#include <lauxlib.h>
#include <lualib.h>

int fail;
int fd_close;
int server_start;

static int run(lua_State *L)
{
    luaexec *engine = lua_touserdata(L, lua_upvalueindex(1));
    luaexec_result *result = run_request(engine, luaexec_request_command(lua_tostring(L, 1)));

    lua_pushstring(L, luaexec_result_stdout(result, NULL));
    luaexec_result_free(result);
    return 1;
}

static void call_from_lua(void)
{
    luaexec *engine = open_engine();
    lua_State *L = luaL_newstate();

    luaL_openlibs(L);
    lua_pushlightuserdata(L, engine);
    lua_pushcclosure(L, run, 1);
    lua_setglobal(L, "run");
    CHECK(luaL_dostring(L, "return run('echo hi'):upper()") == LUA_OK);
    CHECK_IS(lua_tostring(L, -1), "HI\n");
    lua_close(L);
    luaexec_close(engine);
}

const struct scenario SCENARIOS[] = {STEP(call_from_lua), {NULL, NULL}};
