#include "base/records.h"

#include "base/util.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

struct header {
    uint32_t tag;
    uint32_t size;
};

enum { FIRST_CAPACITY = 16384 };

static size_t footprint(size_t size)
{
    return sizeof(struct header) + ((size + 7) & ~(size_t)7);
}

void *records_add(struct records *records, uint32_t tag, size_t size)
{
    if (size > UINT32_MAX)
        return NULL;
    size_t needed = records->size + footprint(size);
    if (needed > records->capacity) {
        size_t capacity = needed < FIRST_CAPACITY ? FIRST_CAPACITY : 2 * needed;
        char *data = realloc(records->data, capacity);
        if (!data)
            return NULL;
        records->data = data;
        records->capacity = capacity;
    }
    struct header *header = memset(records->data + records->size, 0, footprint(size));
    *header = (struct header){.tag = tag, .size = (uint32_t)size};
    records->size = needed;
    return header + 1;
}

void records_free(struct records *records)
{
    free(records->data);
    *records = (struct records){0};
}

int records_send(int socket, const void *head, size_t head_size, const struct records *records,
                 const struct fd_list *fds)
{
    struct iovec parts[] = {
        {(void *)head, head_size},
        {(void *)&records->size, sizeof records->size},
        {records->data, records->size},
    };

    return send_parts(socket, parts, LENGTH(parts), fds);
}

int records_receive(int socket, void *head, size_t head_size, struct records *records,
                    struct fd_list *fds)
{
    const int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE;

    if (receive_message(socket, head, head_size, fds) < 0 ||
        receive_message(socket, &records->size, sizeof records->size, NULL) < 0)
        return -1;
    if (records->size >= records->capacity)
        records->data = mmap(NULL, records->size + 1, PROT_READ | PROT_WRITE, flags, -1, 0);
    if (records->data == MAP_FAILED)
        return -1;
    return receive_message(socket, records->data, records->size, NULL);
}

size_t record_size(const void *record)
{
    return ((const struct header *)record - 1)->size;
}

void *records_next(const struct records *records, uint32_t tag, const void *after)
{
    size_t offset = 0;

    if (after) {
        offset = (size_t)((const char *)after - records->data) - sizeof(struct header);
        offset += footprint(record_size(after));
    }
    while (offset < records->size) {
        struct header *header = (struct header *)(records->data + offset);
        if (header->tag == tag)
            return header + 1;
        offset += footprint(header->size);
    }
    return NULL;
}

size_t records_count(const struct records *records, uint32_t tag)
{
    size_t count = 0;

    FOR_EACH_RECORD (const void, record, records, tag)
        count++;
    return count;
}

struct records records_span(const struct records *records, uint32_t tag)
{
    struct records span = {0};

    FOR_EACH_RECORD (char, record, records, tag) {
        char *start = record - sizeof(struct header);
        span.data = span.data ? span.data : start;
        span.size = (size_t)(start - span.data) + footprint(record_size(record));
    }
    return span;
}
