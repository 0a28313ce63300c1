#include "supervisor/summed.h"

#include "base/fd.h"
#include "supervisor/host.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

enum kind {
    UNKNOWN,
    AS_ABOVE,
    SUMMED,
    EXEMPT, /* with all that is below it */
};

/* Odd, and above any byte of a name, with which an era must not cancel out. */
enum { ERA_STEP = 0x10001 };

struct folder {
    enum kind kind;
    uint32_t era; /* goes into the hashes of all that is below it, and so can forget them */
};

/* By the hashes of paths, which begin with a number that no command knows. */
static struct map folders = {.value_size = sizeof(struct folder)};
static uint64_t seed;

static uint64_t hash_more(uint64_t hash, const char *text, size_t length)
{
    for (size_t i = 0; i < length; i++)
        hash = hash_mix(hash, (unsigned char)text[i]);
    return hash;
}

static void set_kind(uint64_t hash, enum kind kind)
{
    struct folder *known = map_add(&folders, hash);

    if (known)
        known->kind = kind;
}

static struct folder recall(uint64_t hash)
{
    const struct folder *known = map_find(&folders, hash);

    return known ? *known : (struct folder){UNKNOWN, 0};
}

/* As summed_holds() comes to it. */
static uint64_t hash_path(const char *path)
{
    uint64_t hash = seed;

    for (const char *slash; (slash = strchr(path + 1, '/')); path = slash) {
        hash = hash_more(hash, path, (size_t)(slash - path));
        hash += recall(hash).era;
    }
    return hash_more(hash, path, strlen(path));
}

static bool has_entry(const struct recorder *recorder, const char *folder, const char *name)
{
    char path[PATH_MAX + NAME_MAX];

    (void)snprintf(path, sizeof path, "%s/%s", folder, name);
    return faccessat(recorder->to.workspace, path, F_OK, 0) == 0;
}

/* Only luaexec can tell whether git tracks anything there. */
static enum kind ask_about(struct recorder *recorder, const char *folder)
{
    struct question question = {0};
    struct stat status;

    question_add_text(&question, "op", "sum_up");
    question_add_text(&question, "path", folder);
    if (host_ask(&question, NULL) != ALLOW ||
        fstatat(recorder->to.workspace, folder, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return AS_ABOVE;
    recorder_note(recorder, NOTE_SUM_UP, (struct sighting){folder, &status, NULL});
    return SUMMED;
}

static enum kind examine(struct recorder *recorder, struct span path, bool is_in_summed)
{
    char folder[PATH_MAX];

    if (path.size >= sizeof folder)
        return AS_ABOVE;
    *(char *)mempcpy(folder, path.data, path.size) = '\0';
    const char *slash = strrchr(folder, '/');
    const char *name = slash ? slash + 1 : folder;
    if (is_in_summed)
        return has_entry(recorder, folder, ".git") ? EXEMPT : AS_ABOVE;
    if (strcmp(name, ".git") == 0)
        return EXEMPT;
    if (strcmp(name, "node_modules") == 0 || has_entry(recorder, folder, "CACHEDIR.TAG"))
        return ask_about(recorder, folder);
    return AS_ABOVE;
}

bool summed_holds(struct recorder *recorder, const char *path)
{
    uint64_t hash = seed = recorder->to.first_serial;
    bool is_summed = false;

    for (const char *done = path, *slash; (slash = strchr(done + 1, '/')); done = slash) {
        hash = hash_more(hash, done, (size_t)(slash - done));
        const struct folder known = recall(hash);
        enum kind kind = known.kind;
        if (kind == UNKNOWN) {
            kind = examine(recorder, (struct span){path, (size_t)(slash - path)}, is_summed);
            set_kind(hash, kind);
        }
        if (kind == EXEMPT)
            return false;
        is_summed |= kind == SUMMED;
        hash += known.era;
    }
    return is_summed;
}

void summed_exempt(const char *path)
{
    set_kind(hash_path(path), EXEMPT);
}

void summed_forget(const char *path)
{
    struct folder *known = map_find(&folders, hash_path(path));

    if (known) {
        known->kind = known->kind == SUMMED ? UNKNOWN : known->kind;
        known->era += ERA_STEP;
    }
}

void summed_forget_all(void)
{
    map_clear(&folders);
}
