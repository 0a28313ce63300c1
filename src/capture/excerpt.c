#include "capture/excerpt.h"

#include "base/util.h"
#include "capture/utf8.h"

#include <stdlib.h>
#include <string.h>

/* Moves as much of `rest` into the store as its limit allows. */
static int fill(struct store *store, struct span *rest)
{
    size_t count = min_size(rest->size, store->limit - store->size);

    if (count == 0)
        return 0;
    if (store->size + count > store->capacity) {
        size_t capacity = min_size(2 * (store->size + count), store->limit);
        char *data = realloc(store->data, capacity);
        if (!data)
            return -1;
        store->data = data;
        store->capacity = capacity;
    }
    memcpy(store->data + store->size, rest->data, count);
    store->size += count;
    *rest = (struct span){rest->data + count, rest->size - count};
    return 0;
}

static void overwrite_oldest(struct excerpt *excerpt, struct span rest)
{
    struct store *ring = &excerpt->tail;
    size_t count = min_size(rest.size, ring->size);

    if (count == 0)
        return;
    const char *newest = rest.data + rest.size - count;
    size_t before_wrap = min_size(count, ring->size - excerpt->oldest);
    memcpy(ring->data + excerpt->oldest, newest, before_wrap);
    memcpy(ring->data, newest + before_wrap, count - before_wrap);
    excerpt->oldest = (excerpt->oldest + count) % ring->size;
}

int excerpt_add(struct excerpt *excerpt, const char *data, size_t size)
{
    struct span rest = {data, size};

    if (fill(&excerpt->head, &rest) < 0 || fill(&excerpt->tail, &rest) < 0)
        return -1;
    overwrite_oldest(excerpt, rest);
    excerpt->total += size;
    return 0;
}

static void reverse(char *data, size_t size)
{
    for (size_t i = 0; i < size / 2; i++) {
        char byte = data[i];
        data[i] = data[size - 1 - i];
        data[size - 1 - i] = byte;
    }
}

/* Three reversals rotate the ring in place. */
static void straighten(struct excerpt *excerpt)
{
    struct store *ring = &excerpt->tail;

    if (excerpt->oldest == 0)
        return;
    reverse(ring->data, excerpt->oldest);
    reverse(ring->data + excerpt->oldest, ring->size - excerpt->oldest);
    reverse(ring->data, ring->size);
    excerpt->oldest = 0;
}

static struct span contents(const struct store *store)
{
    return (struct span){store->data ? store->data : "", store->size};
}

uint64_t excerpt_parts(struct excerpt *excerpt, struct span *head, struct span *tail)
{
    straighten(excerpt);
    *head = contents(&excerpt->head);
    *tail = contents(&excerpt->tail);
    if (excerpt->total > head->size + tail->size) {
        size_t orphaned = utf8_orphaned(tail->data, tail->size);
        head->size -= utf8_unfinished(head->data, head->size);
        *tail = (struct span){tail->data + orphaned, tail->size - orphaned};
    }
    return excerpt->total - head->size - tail->size;
}

void excerpt_clear(struct excerpt *excerpt)
{
    free(excerpt->head.data);
    free(excerpt->tail.data);
    *excerpt =
        (struct excerpt){.head.limit = excerpt->head.limit, .tail.limit = excerpt->tail.limit};
}
