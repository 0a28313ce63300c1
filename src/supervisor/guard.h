/* How a real path stands to a guard's pattern. */
#ifndef LUAEXEC_SUPERVISOR_GUARD_H
#define LUAEXEC_SUPERVISOR_GUARD_H

#include "sandbox/layout.h"

struct standing {
    bool matches;
    bool leads;     /* a link in its place would matter, as it would on the way to a match */
    bool is_above;  /* it is the guard's base, or holds that */
    uint64_t ahead; /* bit N: the pattern's name N can come next */
};

struct standing guard_standing(const struct guard *guard, const char *path);

/* Whether something below the first path could match, where it would not below the second. */
bool standing_exceeds(struct standing first, struct standing second);

bool path_is_within(const char *path, const char *tree);

#endif
