/*
 * The program's Lua allocator. Small objects come from one region that is mapped in large steps,
 * where malloc would take a page fault for every 4 KiB, and that keepers do not inherit.
 */
#ifndef LUAEXEC_CLI_HEAP_H
#define LUAEXEC_CLI_HEAP_H

#include <stdbool.h>
#include <stddef.h>

/* If it fails, malloc has to do. */
void heap_open(void);

/* A lua_Alloc. Until the region holds a megabyte, it takes every block from there. */
void *heap_allocate(void *unused, void *block, size_t old_size, size_t size);

/*
 * The first write to fresh memory is slow. This readies a block of that size for the next that is
 * asked for, a little at each call, and returns false once it is ready. A size of 0 drops it.
 */
bool heap_prepare(size_t size);

#endif
