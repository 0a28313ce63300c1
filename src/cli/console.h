#ifndef LUAEXEC_CLI_CONSOLE_H
#define LUAEXEC_CLI_CONSOLE_H

#include <lua.h>

/* "luaexec.console": signals and the terminal, which only a whole program may take over. */
int open_console(lua_State *L);

#endif
