#include "cli/heap.h"

#include "base/util.h"

#include <malloc.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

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

/* What malloc() has added to the program's break, beyond the first few MiB. */
static struct {
    char *start;
    char *end;
} overflow;

/* A block for a long string that is on its way. */
static struct {
    char *start;
    size_t size;
    size_t touched;
} spare;

static size_t grains(size_t size)
{
    return (size + GRAIN - 1) / GRAIN;
}

static bool in_region(const void *block)
{
    return region.start && (uintptr_t)block - (uintptr_t)region.start < REGION_SIZE;
}

static size_t advance(size_t size)
{
    region.used += size;
    if (region.used > region.mapped) {
        size_t more = (region.used - region.mapped + BATCH - 1) / BATCH * BATCH;
        madvise(region.start + region.mapped, more, MADV_POPULATE_WRITE);
        region.mapped += more;
    }
    return region.used;
}

static void advise_overflow(int advice)
{
    overflow.end = sbrk(0);
    if (overflow.start && overflow.end > overflow.start)
        madvise(overflow.start, (size_t)(overflow.end - overflow.start), advice);
}

static void advise_spare(int advice)
{
    size_t skip = -(uintptr_t)spare.start % HUGE_PAGE;

    if (region.start && spare.size > skip) /* without the region, no fork handler undoes it */
        madvise(spare.start + skip, (spare.size - skip) / HUGE_PAGE * HUGE_PAGE, advice);
}

static void *take_spare(void)
{
    void *block = spare.start;

    advise_spare(MADV_DOFORK);
    memset(&spare, 0, sizeof spare);
    return block;
}

bool heap_prepare(size_t size)
{
    if (size != spare.size) {
        free(take_spare());
        spare.start = size > 0 ? malloc(size) : NULL;
        spare.size = spare.start ? size : 0;
        advise_spare(MADV_HUGEPAGE);
        advise_spare(MADV_DONTFORK); /* a clone would make each page fault again */
    }
    size_t more = min_size(spare.size - spare.touched, BATCH);
    if (more > 0)
        explicit_bzero(spare.start + spare.touched, more);
    spare.touched += more;
    return more > 0;
}

/* A large heap would make every keeper slow to clone, and each of its pages fault again after. */
static void *take_outside(size_t size)
{
    void *block = size <= spare.size && size > spare.size / 2 ? take_spare() : malloc(size);

    if (sbrk(0) != overflow.end)
        advise_overflow(MADV_DONTFORK);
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
    return region.start + advance(class * GRAIN) - class * GRAIN;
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
    advise_overflow(MADV_DOFORK);
    advise_spare(MADV_DOFORK);
}

static void keep_from_children(void)
{
    madvise(region.start, REGION_SIZE, MADV_DONTFORK);
    advise_overflow(MADV_DONTFORK);
    advise_spare(MADV_DONTFORK);
}

void heap_open(void)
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
        return;
#ifdef M_ARENA_MAX /* malloc_trim() cannot shrink the arena that a thread would get */
    mallopt(M_ARENA_MAX, 1);
#endif
    region.start = start;
    overflow.start = (char *)sbrk(0) + REGION_SIZE;
    overflow.start += -(uintptr_t)overflow.start % HUGE_PAGE;
    keep_from_children();
    madvise(start, HUGE_PAGE, MADV_HUGEPAGE); /* a second one would be mostly wasted */
}
