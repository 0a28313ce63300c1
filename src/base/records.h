/* Tagged records in one flat buffer, which another process can read without allocating. */
#ifndef LUAEXEC_BASE_RECORDS_H
#define LUAEXEC_BASE_RECORDS_H

#include "base/fd.h"

#include <stddef.h>
#include <stdint.h>

struct records {
    char *data;
    size_t size;
    size_t capacity;
};

/* Appends a zeroed record, valid until the next append. NULL if memory ran out. */
void *records_add(struct records *records, uint32_t tag, size_t size);
void records_free(struct records *records);

/*
 * One message on a blocking socket: a head of a size that both sides know, then the records. What
 * does not fit in `capacity` is mapped, and is never freed. `fds` may be NULL.
 */
int records_send(int socket, const void *head, size_t head_size, const struct records *records,
                 const struct fd_list *fds);
int records_receive(int socket, void *head, size_t head_size, struct records *records,
                    struct fd_list *fds);

/* The first record with `tag` behind `after`, which may be NULL. NULL if there is none. */
void *records_next(const struct records *records, uint32_t tag, const void *after);
size_t records_count(const struct records *records, uint32_t tag);

/* The part from the first record with `tag` to the last, in which they are found sooner. */
struct records records_span(const struct records *records, uint32_t tag);
size_t record_size(const void *record);

/* NOLINTBEGIN(bugprone-macro-parentheses): a type and a name cannot be parenthesised */
#define FOR_EACH_RECORD(type, name, records, tag)                                                  \
    for (type *name = records_next(records, tag, NULL); name;                                      \
         name = records_next(records, tag, name))
/* NOLINTEND(bugprone-macro-parentheses) */

#endif
