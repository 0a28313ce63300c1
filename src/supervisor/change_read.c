/* From a call's arguments to a change. */
#include "supervisor/change.h"

#include "base/fd.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <unistd.h>
#include <utime.h>

struct path_argument {
    int start;
    bool is_given;
    uint64_t address;
};

struct reading {
    const struct call *call;
    struct change *change;
    struct path_argument place;
    struct path_argument source;
    uint64_t resolve; /* openat2's */
};

static void sort_arguments(struct reading *reading, const char *letters)
{
    struct change *change = reading->change;
    uint64_t *value = change->values;

    for (const uint64_t *argument = reading->call->arguments; *letters; letters++, argument++) {
        bool of_source = *letters == 'D' || *letters == 'P';
        struct path_argument *path = of_source ? &reading->source : &reading->place;
        if (*letters == 'v')
            *value++ = *argument;
        else if (*letters == 'f')
            change->flags |= (int)*argument;
        else if (*letters == 'd' || *letters == 'D')
            path->start = (int)*argument;
        else
            *path = (struct path_argument){path->start, true, *argument};
    }
}

bool change_is_of_entry(const struct change *change)
{
    enum action action = change->action;

    return action == MAKE_FOLDER || action == MAKE_NODE || action == MAKE_SYMLINK ||
           action == MAKE_LINK || action == REMOVE || action == RENAME;
}

bool change_writes(const struct change *change)
{
    return change->flags & (O_ACCMODE | O_CREAT | O_TRUNC) && !(change->flags & O_PATH);
}

/*
 * The flags could be rewritten, so this call never goes on, and a descriptor with O_PATH cannot be
 * handed over. Programs fall back on openat. The kernel checks the structure before the path.
 */
static int read_how(struct reading *reading)
{
    struct change *change = reading->change;
    size_t size = change->values[1];
    struct open_how how;

    if (size < sizeof how || size > sizeof change->data)
        return size < sizeof how ? -EINVAL : -E2BIG;
    int status = call_read(reading->call, change->values[0], change->data, size);
    if (status < 0)
        return status;
    memcpy(&how, change->data, sizeof how);
    change->action = OPEN;
    change->flags = (int)how.flags;
    change->values[0] = how.mode;
    reading->resolve = how.resolve;
    if (how.flags & O_PATH)
        return -ENOSYS;
    return syscall(SYS_openat2, -1, "", change->data, size) < 0 && errno != ENOENT ? -errno : 0;
}

static int read_times(const struct call *call, struct change *change)
{
    struct timespec *times = change->times;
    uint64_t address = change->values[0];
    struct timeval micro[2];
    int status = 0;

    times[0] = times[1] = (struct timespec){.tv_nsec = UTIME_NOW};
    if (address == 0)
        return 0;
    if (call->number == SYS_utimensat)
        return call_read(call, address, times, sizeof change->times);
#ifdef SYS_utime
    struct utimbuf whole = {0};
    if (call->number == SYS_utime) {
        status = call_read(call, address, &whole, sizeof whole);
        times[0] = (struct timespec){.tv_sec = whole.actime};
        times[1] = (struct timespec){.tv_sec = whole.modtime};
        return status;
    }
#endif
    status = call_read(call, address, micro, sizeof micro);
    for (int i = 0; i < 2 && status == 0; i++) {
        if (micro[i].tv_usec < 0 || micro[i].tv_usec >= 1000000)
            return -EINVAL;
        times[i] = (struct timespec){micro[i].tv_sec, micro[i].tv_usec * 1000};
    }
    return status;
}

static int read_xattr(const struct call *call, struct change *change)
{
    long length = call_read_text(call, change->values[0], change->text, XATTR_NAME_MAX + 1);

    if (length < 0)
        return length == -ENAMETOOLONG ? -ERANGE : (int)length;
    if (change->values[2] > sizeof change->data)
        return -E2BIG;
    return call_read(call, change->values[1], change->data, change->values[2]);
}

static int allow_flags(const struct change *change, int known)
{
    return change->flags & ~known ? -EINVAL : 0;
}

static int read_values(struct reading *reading)
{
    struct change *change = reading->change;
    const int usual = AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH;
    long length;

    switch (change->action) {
    case OPEN_HOW:
        return read_how(reading);
    case MAKE_SYMLINK:
        length = call_read_text(reading->call, change->values[0], change->text, PATH_MAX);
        return length < 0 ? (int)length : length == 0 ? -ENOENT : 0;
    case MAKE_LINK:
        return allow_flags(change, AT_SYMLINK_FOLLOW | AT_EMPTY_PATH);
    case REMOVE:
        return allow_flags(change, AT_REMOVEDIR);
    case SET_TIMES:
        reading->place.is_given = reading->place.address || reading->place.start == AT_FDCWD;
        return allow_flags(change, usual) < 0 ? -EINVAL : read_times(reading->call, change);
    case SET_MODE:
    case SET_OWNER:
        return allow_flags(change, usual);
    case SET_XATTR:
    case REMOVE_XATTR:
        return read_xattr(reading->call, change);
    default:
        return 0;
    }
}

static unsigned lookup_of_place(const struct change *change)
{
    int flags = change->flags;

    if (change->action == OPEN && flags & O_CREAT && flags & O_EXCL)
        return LOOKUP_ENTRY;
    if (change->action == OPEN)
        return (flags & O_NOFOLLOW ? LOOKUP_FILE : LOOKUP_FOLLOW) |
               (flags & O_CREAT ? LOOKUP_CREATE : 0);
    if (change_is_of_entry(change))
        return LOOKUP_ENTRY;
    return flags & AT_SYMLINK_NOFOLLOW ? LOOKUP_FILE : LOOKUP_FOLLOW;
}

/* The kernel says whether a path breaks what openat2 was told. Other errors are the walk's. */
static int check_resolve(const struct reading *reading, const char *path, unsigned lookup)
{
    SCOPED int start = place_open_start(reading->call, reading->place.start);
    struct open_how how = {
        .flags = O_PATH | O_CLOEXEC | (lookup & LOOKUP_FOLLOW ? 0 : O_NOFOLLOW),
        .resolve = reading->resolve,
    };
    SCOPED int found = (int)syscall(SYS_openat2, start, path, &how, sizeof how);

    bool refuses_links = how.resolve & (RESOLVE_NO_SYMLINKS | RESOLVE_NO_MAGICLINKS);

    if (found >= 0 || errno == ENOENT || errno == ENOTDIR || (errno == ELOOP && !refuses_links))
        return 0;
    return -errno;
}

static int find(const struct reading *reading, struct place *place,
                const struct path_argument *argument, unsigned lookup)
{
    const struct change *change = reading->change;
    bool takes_empty = change->action != OPEN && lookup != LOOKUP_ENTRY;
    char path[PATH_MAX];

    if (!argument->is_given && argument->start == AT_FDCWD)
        return -EBADF;
    path[0] = '\0';
    if (argument->is_given) {
        long length = call_read_text(reading->call, argument->address, path, sizeof path);
        if (length < 0 || (length == 0 && !(takes_empty && change->flags & AT_EMPTY_PATH)))
            return length < 0 ? (int)length : -ENOENT;
    }
    int status = reading->resolve ? check_resolve(reading, path, lookup) : 0;
    lookup |= reading->resolve & RESOLVE_IN_ROOT ? LOOKUP_IN_ROOT : 0;
    return status < 0 ? status : place_find(place, reading->call, argument->start, path, lookup);
}

int change_read(struct change *change, const struct call *call, const struct spelling *spelling)
{
    struct reading reading = {call, change, {.start = AT_FDCWD}, {.start = AT_FDCWD}, 0};

    change->action = spelling->action;
    change->flags = spelling->flags;
    memset(change->values, 0, sizeof change->values);
    change->place.folder = change->place.file = change->source.folder = change->source.file = -1;
    sort_arguments(&reading, spelling->arguments);
    int status = read_values(&reading);
    if (status == 0 && reading.source.is_given) {
        unsigned lookup = change->action == RENAME            ? LOOKUP_ENTRY
                          : change->flags & AT_SYMLINK_FOLLOW ? LOOKUP_FOLLOW
                                                              : LOOKUP_FILE;
        status = find(&reading, &change->source, &reading.source, lookup);
    }
    if (status == 0 && change->action == MAKE_LINK)
        status = place_open(&change->source);
    return status < 0 ? status
                      : find(&reading, &change->place, &reading.place, lookup_of_place(change));
}
