/* Makes a change on the descriptors that were checked, where no link is followed any more. */
#include "supervisor/change.h"

#include "base/fd.h"
#include "supervisor/helper.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/xattr.h>
#include <unistd.h>

/* The kernel follows no link for a slash where an entry is made, removed or renamed. */
static const char *entry_name(struct place *place)
{
    if (place->has_slash && !strchr(place->name, '/'))
        stpcpy(strchr(place->name, '\0'), "/");
    return place->name;
}

/* A caller may have no room for the descriptor, and then loses nothing. */
static long hand_over_and_truncate(const struct call *call, int fd, bool closes_on_exec)
{
    long number = call_give(call, fd, closes_on_exec);

    if (number >= 0)
        call_answer(call, ftruncate(fd, 0) < 0 ? -errno : number);
    return number < 0 ? number : ANSWERED;
}

static long open_file(const struct call *call, const struct change *change)
{
    const struct place *place = &change->place;
    int access = change->flags & O_ACCMODE;
    bool truncates_late = change->flags & O_TRUNC && S_ISREG(place->status.st_mode) &&
                          place->status.st_size > 0 && (access == O_WRONLY || access == O_RDWR);
    int flags = (change->flags & ~(truncates_late ? O_TRUNC : 0)) | O_CLOEXEC | O_NOCTTY;
    mode_t mode = (mode_t)change->values[0];
    SCOPED int fd = place->file >= 0 ? open(own_link(place->file).path, flags & ~O_NOFOLLOW, mode)
                                     : openat(place->folder, place->name, flags | O_NOFOLLOW, mode);

    if (fd < 0)
        return errno == EINTR ? TRY_AGAIN : -errno;
    helper_stop_timer();
    if (truncates_late)
        return hand_over_and_truncate(call, fd, change->flags & O_CLOEXEC);
    long outcome = call_answer_with(call, fd, change->flags & O_CLOEXEC, -1);
    if (outcome == -EMFILE && !place->status.st_mode)
        unlinkat(place->folder, place->name, 0);
    return outcome;
}

static int truncate_file(const struct call *call, const struct change *change, const char *path)
{
    off_t length = (off_t)change->values[0];
    struct rlimit limit = {0};

    prlimit(call->thread, RLIMIT_FSIZE, NULL, &limit);
    if (length <= change->place.status.st_size || (rlim_t)length <= limit.rlim_cur)
        return truncate(path, length);
    syscall(SYS_tkill, call->thread, SIGXFSZ);
    errno = EFBIG;
    return -1;
}

/* A descriptor's link in /proc leads to the file itself, even if that is a symbolic link. */
static int change_file(const struct call *call, const struct change *change)
{
    const struct own_link link = own_link(change->place.file);
    const uint64_t *values = change->values;

    switch (change->action) {
    case TRUNCATE:
        return truncate_file(call, change, link.path);
    case SET_MODE:
        return chmod(link.path, (mode_t)values[0]);
    case SET_OWNER:
        return chown(link.path, (uid_t)values[0], (gid_t)values[1]);
    case SET_TIMES:
        return utimensat(AT_FDCWD, link.path, change->times, 0);
    case SET_XATTR:
        return setxattr(link.path, change->text, change->data, values[2], (int)values[3]);
    default:
        return removexattr(link.path, change->text);
    }
}

static int change_entry(struct change *change)
{
    struct place *source = &change->source;
    const char *name = entry_name(&change->place);
    int folder = change->place.folder;

    switch (change->action) {
    case MAKE_FOLDER:
        return mkdirat(folder, name, (mode_t)change->values[0]);
    case MAKE_NODE:
        return mknodat(folder, name, (mode_t)change->values[0], (unsigned)change->values[1]);
    case MAKE_SYMLINK:
        return symlinkat(change->text, folder, name);
    case MAKE_LINK:
        return linkat(AT_FDCWD, own_link(source->file).path, folder, name, AT_SYMLINK_FOLLOW);
    case REMOVE:
        return unlinkat(folder, name, change->flags);
    default:
        return renameat2(source->folder, entry_name(source), folder, name, (unsigned)change->flags);
    }
}

long change_make(const struct call *call, void *data)
{
    struct change *change = data;

    if (change->action == OPEN)
        return open_file(call, change);
    return outcome_of(change_is_of_entry(change) ? change_entry(change)
                                                 : change_file(call, change));
}
