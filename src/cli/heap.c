#include "cli/heap.h"

#include "base/util.h"

#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum {
    REGION_SIZE = 4 << 20,
    HUGE_PAGE = 2 << 20,
    BATCH = 64 << 10, /* mapped in one step */
    GRAIN = 16,
    LARGEST = 4096,     /* that is used again once it is free */
    GENEROUS = 1 << 20, /* up to here, larger blocks come from the region too */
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
    return region.start && (uintptr_t)block - (uintptr_t)region.start < REGION_SIZE;
}

size_t heap_advance(size_t size)
{
    region.used += size;
    if (region.used > region.mapped) {
        size_t more = (region.used - region.mapped + BATCH - 1) / BATCH * BATCH;
        madvise(region.start + region.mapped, more, MADV_POPULATE_WRITE);
        region.mapped += more;
    }
    return region.used;
}

/* Filling a long string page by page would stall the event loop for several times as long. */
static void *take_outside(size_t size)
{
    char *block = malloc(size);

    if (block && size >= REGION_SIZE) {
        size_t skip = -(uintptr_t)block % HUGE_PAGE;
        madvise(block + skip, (size - skip) / HUGE_PAGE * HUGE_PAGE, MADV_HUGEPAGE);
    }
    return block;
}

static void *take(size_t size)
{
    size_t class = grains(size);
    struct free_block *block = size <= LARGEST ? region.free[class] : NULL;

    if (block) {
        region.free[class] = block->next;
        __builtin_prefetch(block->next);
        return block;
    }
    size_t limit = size <= LARGEST ? REGION_SIZE : GENEROUS;
    if (!region.start || size > limit || region.used + class * GRAIN > limit)
        return take_outside(size);
    return region.start + heap_advance(class * GRAIN) - class * GRAIN;
}

static void give_back(struct free_block *block, size_t size)
{
    if (size > LARGEST)
        return;
    block->next = region.free[grains(size)];
    region.free[grains(size)] = block;
}

void *heap_allocate(void *unused, void *block, size_t old_size, size_t size)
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

char *heap_open(void)
{
#ifdef LUAEXEC_SANITIZED /* a sanitizer has to see every allocation */
    const bool wanted = false;
#else
    const bool wanted = true;
#endif
    const int flags = MAP_PRIVATE | MAP_ANONYMOUS;
    char *start =
        wanted ? mmap(NULL, REGION_SIZE, PROT_READ | PROT_WRITE, flags, -1, 0) : MAP_FAILED;

    if (start == MAP_FAILED || pthread_atfork(share_with_children, keep_from_children, NULL))
        return NULL;
    region.start = start;
    keep_from_children();
    madvise(start, HUGE_PAGE, MADV_HUGEPAGE); /* a second one would be mostly wasted */
    return start;
}
