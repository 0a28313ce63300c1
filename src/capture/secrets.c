/*
 * The search reads only one four-byte gram in every `stride` bytes. The stride is short enough for
 * each secret to contain a sampled gram among its first `stride`, and a bitmap knows all of those.
 * Only around a hit are whole secrets compared.
 */
#include "capture/secrets.h"

#include "base/util.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

enum { GRAM = 4, MAX_STRIDE = 32, HASH_BITS = 18 };

struct bitmap {
    uint64_t bits[(1 << HASH_BITS) / 64];
};

struct secrets {
    struct bitmap early; /* the grams that a sample can land on */
    struct bitmap first; /* the grams that secrets start with */
    size_t stride;
    size_t longest;
    size_t count;
    struct secret values[]; /* sorted, and followed by their bytes */
};

static uint32_t hash(const char *gram)
{
    uint32_t word;

    memcpy(&word, gram, GRAM);
    return (word * 0x9E3779B1U) >> (32 - HASH_BITS);
}

static void mark(struct bitmap *map, const char *gram)
{
    map->bits[hash(gram) / 64] |= UINT64_C(1) << hash(gram) % 64;
}

static bool marked(const struct bitmap *map, const char *gram)
{
    return map->bits[hash(gram) / 64] >> hash(gram) % 64 & 1;
}

/* Of two spans, or of two secrets, which start with theirs. */
static int compare(const void *one, const void *other)
{
    const struct span *a = one;
    const struct span *b = other;
    int order = memcmp(a->data, b->data, min_size(a->size, b->size));

    return order ? order : (a->size > b->size) - (a->size < b->size);
}

static void index_values(struct secrets *secrets)
{
    qsort(secrets->values, secrets->count, sizeof *secrets->values, compare);
    secrets->stride = MAX_STRIDE;
    for (size_t i = 0; i < secrets->count; i++) {
        size_t size = secrets->values[i].text.size;
        secrets->stride = min_size(secrets->stride, size - GRAM + 1);
        secrets->longest = size > secrets->longest ? size : secrets->longest;
    }
    for (size_t i = 0; i < secrets->count; i++) {
        mark(&secrets->first, secrets->values[i].text.data);
        for (size_t offset = 0; offset < secrets->stride; offset++)
            mark(&secrets->early, secrets->values[i].text.data + offset);
    }
}

struct secrets *secrets_new(const struct secret *values, size_t count)
{
    size_t size = sizeof(struct secrets) + count * sizeof *values;

    for (size_t i = 0; i < count; i++)
        size += values[i].text.size;
    struct secrets *secrets = calloc(1, size);
    if (!secrets)
        return NULL;
    char *bytes = (char *)&secrets->values[count];
    for (size_t i = 0; i < count; i++) {
        if (values[i].text.size < SECRET_MIN_SIZE)
            continue;
        secrets->values[secrets->count] = values[i];
        secrets->values[secrets->count++].text.data = bytes;
        bytes = mempcpy(bytes, values[i].text.data, values[i].text.size);
    }
    index_values(secrets);
    return secrets;
}

void secrets_free(struct secrets *secrets)
{
    free(secrets);
}

size_t secrets_longest(const struct secrets *secrets)
{
    return secrets->longest;
}

/* How many secrets sort no later than `text`. */
static size_t rank_of(const struct secrets *secrets, struct span text)
{
    size_t low = 0;

    for (size_t high = secrets->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (compare(&secrets->values[middle].text, &text) <= 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static size_t shared_start(struct span a, struct span b)
{
    size_t size = 0;

    while (size < a.size && size < b.size && a.data[size] == b.data[size])
        size++;
    return size;
}

/* A secret that starts `text` also starts every one that sorts between the two. */
static const struct secret *longest_at(const struct secrets *secrets, struct span text)
{
    if (!marked(&secrets->first, text.data))
        return NULL;
    for (size_t rank; text.size >= SECRET_MIN_SIZE && (rank = rank_of(secrets, text)) > 0;) {
        const struct secret *nearest = &secrets->values[rank - 1];
        text.size = shared_start(nearest->text, text);
        if (text.size == nearest->text.size)
            return nearest;
    }
    return NULL;
}

/* Nearly every sample misses, so they are passed over four at a time. */
static size_t skip_misses(const struct secrets *secrets, struct span text, size_t sample)
{
    const struct bitmap *early = &secrets->early;
    size_t stride = secrets->stride;

    for (; sample + 4 * stride + GRAM <= text.size; sample += 4 * stride) {
        const char *gram = text.data + sample;
        if (marked(early, gram) || marked(early, gram + stride) ||
            marked(early, gram + 2 * stride) || marked(early, gram + 3 * stride))
            break;
    }
    return sample;
}

struct secret secrets_find(const struct secrets *secrets, struct span text)
{
    size_t stride = secrets->stride;

    for (size_t sample = stride - 1; secrets->count && sample + GRAM <= text.size;
         sample += stride) {
        sample = skip_misses(secrets, text, sample);
        if (!marked(&secrets->early, text.data + sample))
            continue;
        for (size_t start = sample + 1 - stride; start <= sample; start++) {
            struct span rest = {text.data + start, text.size - start};
            const struct secret *found = longest_at(secrets, rest);
            if (found)
                return (struct secret){{rest.data, found->text.size}, found->before, found->after};
        }
    }
    return (struct secret){.text.data = text.data + text.size};
}

static bool starts_a_secret(const struct secrets *secrets, const char *start, size_t size)
{
    if (size >= GRAM && !marked(&secrets->first, start))
        return false;
    size_t rank = rank_of(secrets, (struct span){start, size});
    const struct span *next = &secrets->values[rank].text;
    return rank < secrets->count && next->size > size && !memcmp(start, next->data, size);
}

size_t secrets_pending(const struct secrets *secrets, struct span text)
{
    size_t size = min_size(text.size, secrets->longest);

    while (size > 0 && !starts_a_secret(secrets, text.data + text.size - size, size))
        size--;
    return size;
}
