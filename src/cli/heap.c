#include "cli/heap.h"

#include "base/util.h"

#include <lauxlib.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum {
    REGION_SIZE = 4 << 20,
    BATCH = 64 << 10, /* mapped in one step */
    GRAIN = 16,
    LARGEST = 4096,
};

struct free_block {
    struct free_block *next;
};

/* Static, because fork handlers take no argument. */
static struct {
    char *start;
    size_t used;
    size_t mapped;
    struct free_block *free[LARGEST / GRAIN + 1]; /* by size, in grains */
} region;

static size_t grains(size_t size)
{
    return (size + GRAIN - 1) / GRAIN;
}

static bool in_region(const void *block)
{
    return (uintptr_t)block - (uintptr_t)region.start < REGION_SIZE;
}

static void *take(size_t size)
{
    size_t class = grains(size);

    if (size > LARGEST)
        return malloc(size);
    struct free_block *block = region.free[class];
    if (block) {
        region.free[class] = block->next;
        return block;
    }
    if (region.used + class * GRAIN > REGION_SIZE)
        return malloc(size);
    region.used += class * GRAIN;
    if (region.used > region.mapped) {
        madvise(region.start + region.mapped, BATCH, MADV_POPULATE_WRITE);
        region.mapped += BATCH;
    }
    return region.start + region.used - class * GRAIN;
}

static void give_back(struct free_block *block, size_t size)
{
    block->next = region.free[grains(size)];
    region.free[grains(size)] = block;
}

static void *allocate(void *unused, void *block, size_t old_size, size_t size)
{
    (void)unused;
    if (!block)
        return size > 0 ? take(size) : NULL;
    if (!in_region(block) && size > 0)
        return realloc(block, size);
    if (!in_region(block)) {
        free(block);
        return NULL;
    }
    if (grains(size) == grains(old_size))
        return block;
    void *moved = size > 0 ? take(size) : NULL;
    if (moved)
        memcpy(moved, block, min_size(size, old_size));
    if (moved || size == 0)
        give_back(block, old_size);
    return moved;
}

/* A keeper is a raw clone and never touches Lua. A child of fork() may. */
static void share_with_children(void)
{
    madvise(region.start, REGION_SIZE, MADV_DOFORK);
}

static void keep_from_children(void)
{
    madvise(region.start, REGION_SIZE, MADV_DONTFORK);
}

lua_State *heap_new_state(void)
{
#ifdef LUAEXEC_SANITIZED /* a sanitizer has to see every allocation */
    const bool wanted = false;
#else
    const bool wanted = true;
#endif
    const int flags = MAP_PRIVATE | MAP_ANONYMOUS;

    region.start =
        wanted ? mmap(NULL, REGION_SIZE, PROT_READ | PROT_WRITE, flags, -1, 0) : MAP_FAILED;
    if (region.start == MAP_FAILED || pthread_atfork(share_with_children, keep_from_children, NULL))
        return luaL_newstate();
    keep_from_children();
    madvise(region.start, REGION_SIZE, MADV_HUGEPAGE);
    return lua_newstate(allocate, NULL);
}
