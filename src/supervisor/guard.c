#include "supervisor/guard.h"

#include <ctype.h>
#include <fnmatch.h>
#include <limits.h>

#define BIT(index) (UINT64_C(1) << (index))

struct pattern {
    const char *names[MOST_GUARD_NAMES];
    unsigned count;
    uint64_t any_depth; /* the names that are `**` */
    int flags;
};

bool path_is_within(const char *path, const char *tree)
{
    size_t length = strlen(tree);

    return strncmp(path, tree, length) == 0 &&
           (length == 1 || !path[length] || path[length] == '/');
}

static void read_pattern(struct pattern *pattern, const struct guard *guard)
{
    const char *name = guard->base;

    pattern->count = guard->name_count;
    pattern->any_depth = 0;
    pattern->flags = guard->folds_case ? FNM_CASEFOLD : 0;
    for (unsigned i = 0; i < pattern->count; i++) {
        pattern->names[i] = name += strlen(name) + 1;
        pattern->any_depth |= strcmp(name, "**") == 0 ? BIT(i) : 0;
    }
}

static bool starts_plainly(const char *glob)
{
    return isalnum((unsigned char)*glob) || *glob == '.';
}

static bool name_matches(const struct pattern *pattern, unsigned index, const char *name,
                         size_t length)
{
    const char *wanted = pattern->names[index];
    char whole[NAME_MAX + 1];

    if (length > NAME_MAX || (starts_plainly(wanted) && (*wanted | ' ') != (*name | ' ')))
        return false;
    *(char *)mempcpy(whole, name, length) = '\0';
    return fnmatch(wanted, whole, pattern->flags) == 0;
}

/* A `**` may stand for nothing. No two follow each other. */
static uint64_t with_skips(const struct pattern *pattern, uint64_t ahead)
{
    return ahead | (ahead & pattern->any_depth) << 1;
}

static uint64_t advance(const struct pattern *pattern, uint64_t ahead, const char *name,
                        size_t length)
{
    uint64_t advanced = 0;

    for (unsigned i = 0; i < pattern->count; i++) {
        if (ahead & ~pattern->any_depth & BIT(i) && name_matches(pattern, i, name, length))
            advanced |= BIT(i + 1);
    }
    return advanced;
}

struct match guard_match(const struct guard *guard, const char *path)
{
    bool is_above = path_is_within(guard->base, path);
    struct pattern pattern;

    if (!path_is_within(path, guard->base))
        return (struct match){.leads = is_above, .is_above = is_above};
    read_pattern(&pattern, guard);
    const uint64_t end = BIT(pattern.count);
    uint64_t ahead = with_skips(&pattern, 1);
    uint64_t advanced = 1;
    path += is_above ? strlen(path) : strlen(guard->base);
    for (size_t length; *path; path += length) {
        path += *path == '/';
        length = (size_t)(strchrnul(path, '/') - path);
        if (ahead == 0)
            return (struct match){0};
        advanced = advance(&pattern, ahead, path, length);
        uint64_t kept = ahead & (pattern.any_depth | (guard->is_exact ? 0 : end));
        ahead = with_skips(&pattern, advanced | kept);
    }
    if (guard->only_links) /* a folder's contents are judged only as they are made */
        return (struct match){false, (ahead & end) != 0, is_above, ahead};
    return (struct match){(ahead & end) != 0, (advanced & ~end) != 0, is_above, ahead & ~end};
}

/* Of either case. Several characters share each bit. */
static uint64_t letter_of(const char *name)
{
    return BIT((*name | ' ') & 63);
}

struct initials initials_of(const char *path, const char *base)
{
    const char *rest = path + strlen(base);
    struct initials initials = {base, *rest ? letter_of(rest) : UINT64_MAX};

    for (const char *slash = strchr(rest, '/'); slash; slash = strchr(slash + 1, '/'))
        initials.letters |= letter_of(slash + 1);
    return initials;
}

/* Most guards are `**` and a plain name, without which a path gets nowhere in the pattern. */
bool guard_misses(const struct guard *guard, struct initials initials)
{
    if (guard->name_count < 2 || strcmp(guard->base, initials.base) != 0)
        return false;
    const char *first = strchr(guard->base, '\0') + 1;
    const char *second = strchr(first, '\0') + 1;
    return strcmp(first, "**") == 0 && starts_plainly(second) &&
           !(initials.letters & letter_of(second));
}

bool match_exceeds(struct match first, struct match second)
{
    return first.is_above || (first.ahead & ~second.ahead) != 0;
}
