/*
 * The C half of the Lua module, "luaexec.core"; lua/types describes it. A Lua error is a longjmp,
 * so across any Lua call a resource belongs to a userdata, never to a C variable.
 */
#ifndef LUAEXEC_BINDING_BINDING_H
#define LUAEXEC_BINDING_BINDING_H

#include "base/error.h"

#include <lauxlib.h>
#include <lua.h>
#include <stdbool.h>
#include <stdint.h>

/* Makes the embedded modules known to `require`, and returns the public one. */
__attribute__((visibility("default"))) int luaopen_luaexec(lua_State *L);

/* The first half of that, for a program that starts from another module. */
void modules_install(lua_State *L);

/* Each adds its functions to the table on top of the stack. */
void bind_capture(lua_State *L);
void bind_descriptors(lua_State *L);
void bind_files(lua_State *L);
void bind_filter(lua_State *L);
void bind_json_reader(lua_State *L);
void bind_json_thread(lua_State *L);
void bind_json_writer(lua_State *L);
void bind_keeper(lua_State *L);
void bind_meter(lua_State *L);
void bind_paths(lua_State *L);
void bind_relay(lua_State *L);
void bind_system(lua_State *L);
void bind_tables(lua_State *L);
void bind_bytes(lua_State *L);
void bind_worker(lua_State *L);

/* Each opens a module of its own, "luaexec.NAME", which most commands never need. */
int open_socket(lua_State *L);
int open_inlet(lua_State *L);
int open_storage(lua_State *L);
int open_recorder(lua_State *L);
int open_path_cache(lua_State *L);

/* Registers a userdata type whose methods, metamethods included, are `methods`. */
void define_class(lua_State *L, const char *name, const luaL_Reg *methods);

/* Pushes a zeroed userdata of that type, with one user value. */
void *push_object(lua_State *L, const char *name, size_t size);

/* Pushes a descriptor that is still closed; the caller stores the number. */
int *push_descriptor(lua_State *L);

/*
 * Pushes a folder's names, each with its type or its inode, and closes it. Returns -1 on failure.
 * If the second argument is a function, it is called after every few hundred.
 */
int push_entries(lua_State *L, int *folder, bool inodes);

/* The number of a descriptor, a Lua file or an integer. */
int check_descriptor(lua_State *L, int index);

/* A string that C can take whole: one without NUL. */
const char *check_text(lua_State *L, int index);

/* These push nil, "cannot ACTION: REASON" and errno, and return 3. */
int push_error(lua_State *L, const struct error *err);
int push_errno(lua_State *L, const char *verb, const char *object);

/* Pushes true for a system call's success, and as push_errno() otherwise. */
int push_outcome(lua_State *L, long status, const char *verb, const char *object);

/* Pushes false, which a call that would have to wait returns. */
int would_block(lua_State *L);

/* Of the table at `table`, which is not relative to the top. */
int count_members(lua_State *L, int table);

/* Fields of the table at `table`. One that is absent or false is 0. */
bool get_flag(lua_State *L, int table, const char *name);
lua_Integer get_integer(lua_State *L, int table, const char *name);
int64_t get_nanoseconds(lua_State *L, int table, const char *name);
int get_option(lua_State *L, int table, const char *name, const char *const options[]);

/* Fields of the table on top of the stack. */
void set_flag(lua_State *L, const char *name, bool value);
void set_integer(lua_State *L, const char *name, lua_Integer value);
void set_text(lua_State *L, const char *name, const char *value);

/* Seconds, as Lua counts time, to nanoseconds that cannot overflow when a clock is added. */
int64_t to_nanoseconds(lua_Number seconds);

#endif
