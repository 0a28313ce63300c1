#include "base/map.h"

#include <stdbool.h>
#include <string.h>
#include <sys/mman.h>

enum { FIRST_CAPACITY = 64 };

struct slot {
    uint64_t key;
    bool is_used;
    uint64_t value[];
};

static size_t slot_size(const struct map *map)
{
    return sizeof(struct slot) + map->value_size;
}

static struct slot *slot_at(const struct map *map, size_t index)
{
    return (struct slot *)(map->slots + (index & (map->capacity - 1)) * slot_size(map));
}

/* The key's slot, or the free one where it belongs. */
static struct slot *probe(const struct map *map, uint64_t key)
{
    size_t index = hash_mix(0, key);

    while (slot_at(map, index)->is_used && slot_at(map, index)->key != key)
        index++;
    return slot_at(map, index);
}

void *map_find(const struct map *map, uint64_t key)
{
    struct slot *slot = map->slots ? probe(map, key) : NULL;

    return slot && slot->is_used ? slot->value : NULL;
}

static bool grow(struct map *map)
{
    struct map larger = *map;

    larger.capacity = map->slots ? 4 * map->capacity : FIRST_CAPACITY;
    larger.slots = mmap(NULL, larger.capacity * slot_size(map), PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (larger.slots == MAP_FAILED)
        return false;
    for (size_t i = 0; i < map->capacity; i++) {
        const struct slot *slot = slot_at(map, i);
        if (slot->is_used)
            memcpy(probe(&larger, slot->key), slot, slot_size(map));
    }
    map_clear(map);
    *map = larger;
    return true;
}

void *map_add(struct map *map, uint64_t key)
{
    void *value = map_find(map, key);

    if (value || (2 * map->count >= map->capacity && !grow(map)))
        return value;
    struct slot *slot = probe(map, key);
    slot->key = key;
    slot->is_used = true;
    map->count++;
    return slot->value;
}

void map_clear(struct map *map)
{
    if (map->slots)
        munmap(map->slots, map->capacity * slot_size(map));
    *map = (struct map){.value_size = map->value_size};
}
