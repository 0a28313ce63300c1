/*
 * The program's Lua allocator. Small objects come from one region that is mapped in large steps,
 * where malloc would take a page fault for every 4 KiB, and that keepers do not inherit.
 */
#ifndef LUAEXEC_CLI_HEAP_H
#define LUAEXEC_CLI_HEAP_H

#include <lua.h>

/* Like luaL_newstate(), for the one state that a process has. */
lua_State *heap_new_state(void);

#endif
