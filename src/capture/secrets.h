/* A set of strings to search for, at a cost that hardly depends on how many there are. */
#ifndef LUAEXEC_CAPTURE_SECRETS_H
#define LUAEXEC_CAPTURE_SECRETS_H

#include "capture/excerpt.h"

/* Anything shorter turns up in ordinary output. */
#define SECRET_MIN_SIZE 8

struct secret {
    struct span text;
    size_t before; /* bytes at its start that only say where the secret is, and stay */
    size_t after;  /* the same at its end */
};

struct secrets;

/* Copies the values, leaving out those that are too short. NULL if memory ran out. */
struct secrets *secrets_new(const struct secret *values, size_t count);
void secrets_free(struct secrets *secrets);

size_t secrets_longest(const struct secrets *secrets);

/* The leftmost secret in `text`, the longest if several start there. Its size is 0 if none. */
struct secret secrets_find(const struct secrets *secrets, struct span text);

/* The size of the longest end of `text` that could be the start of a secret. */
size_t secrets_pending(const struct secrets *secrets, struct span text);

#endif
