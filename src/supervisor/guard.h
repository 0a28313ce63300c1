/* Matches a real path against a guard's pattern, a name at a time. */
#ifndef LUAEXEC_SUPERVISOR_GUARD_H
#define LUAEXEC_SUPERVISOR_GUARD_H

#include "sandbox/layout.h"

struct match {
    bool matches;
    bool leads;     /* a link in its place would matter, as it would on the way to a match */
    bool is_above;  /* it is the guard's base, or holds that */
    uint64_t ahead; /* bit N: the pattern's name N can come next */
};

struct match guard_match(const struct guard *guard, const char *path);

/* The first letters of a path's names below a base, with which most guards are passed by quickly.
 */
struct initials {
    const char *base;
    uint64_t letters;
};

/* The path is within the base. */
struct initials initials_of(const char *path, const char *base);

/* Whether the guard certainly neither matches that path nor leads through it. */
bool guard_misses(const struct guard *guard, struct initials initials);

/* Whether something below the first path could match, where it would not below the second. */
bool match_exceeds(struct match first, struct match second);

bool path_is_within(const char *path, const char *tree);

#endif
