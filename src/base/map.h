/* A hash table from numbers to values of one size. It makes only system calls, and only grows. */
#ifndef LUAEXEC_BASE_MAP_H
#define LUAEXEC_BASE_MAP_H

#include <stddef.h>
#include <stdint.h>

/* Empty when all but `value_size` is zero. That has to be a multiple of 8. */
struct map {
    size_t value_size;
    size_t count;
    size_t capacity;
    char *slots;
};

/* NULL if the key is not there. */
void *map_find(const struct map *map, uint64_t key);

/* Adds a zeroed value if the key is new, which may move the others. NULL without memory. */
void *map_add(struct map *map, uint64_t key);

void map_clear(struct map *map);

static inline uint64_t hash_mix(uint64_t hash, uint64_t value)
{
    hash = (hash ^ value) * UINT64_C(0x9e3779b97f4a7c15);
    return hash ^ hash >> 29;
}

#endif
