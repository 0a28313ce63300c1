/* What the servers and their tools need of C, as the Lua module "luaexec.toolkit". */
#ifndef LUAEXEC_CLI_TOOLKIT_H
#define LUAEXEC_CLI_TOOLKIT_H

#include <lua.h>

int open_toolkit(lua_State *L);

#endif
