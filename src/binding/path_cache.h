/* Notes what Lua looks at on disk, to tell later whether it would see the same again. */
#ifndef LUAEXEC_BINDING_PATH_CACHE_H
#define LUAEXEC_BINDING_PATH_CACHE_H

#include <lua.h>

enum look_depth {
    LOOK_AT,   /* which file it is, if any, with its mode and owner; not its size or times */
    LOOK_INTO, /* also what it holds */
};

/* Takes what opening the path returned, before anything is read from that. Keeps errno. */
void path_cache_note(lua_State *L, const char *path, int fd, enum look_depth depth);

/* Work that has changed the disk cannot be skipped next time, so its snapshot is never current. */
void path_cache_spoil(lua_State *L);

#endif
