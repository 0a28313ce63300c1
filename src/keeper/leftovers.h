/* The processes that outlive a command's first, as far as a hint needs them. */
#ifndef LUAEXEC_KEEPER_LEFTOVERS_H
#define LUAEXEC_KEEPER_LEFTOVERS_H

#include <stddef.h>
#include <sys/types.h>

enum { MOST_LEFTOVERS = 6 };

struct leftovers {
    size_t count; /* of those that have no other as their parent; it may be more than are named */
    char lines[MOST_LEFTOVERS][2048]; /* their arguments, with spaces between */
};

void leftovers_find(struct leftovers *found, pid_t supervisor);

#endif
