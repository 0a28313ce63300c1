/* A change's way: read, checked for what makes it fail anyway, judged, and made. */
#include "supervisor/change.h"

#include "base/fd.h"
#include "supervisor/helper.h"
#include "supervisor/history.h"
#include "supervisor/judge.h"
#include "supervisor/pins.h"
#include "supervisor/review.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>

enum { TERMINAL_MAJOR = 5, FIRST_PTS_MAJOR = 136 };

static int check_open(const struct change *change)
{
    mode_t found = change->place.status.st_mode;
    int flags = change->flags;

    if (flags & O_CREAT && flags & O_DIRECTORY)
        return -EINVAL;
    if (flags & O_CREAT && change->place.has_slash)
        return -EISDIR;
    if (!found)
        return flags & O_CREAT ? 0 : -ENOENT;
    if (flags & O_CREAT && flags & O_EXCL)
        return -EEXIST;
    if (!S_ISDIR(found))
        return change->place.has_slash || flags & O_DIRECTORY ? -ENOTDIR
               : S_ISLNK(found)                               ? -ELOOP
                                                              : 0;
    return change_writes(change) && (flags & O_TMPFILE) != O_TMPFILE ? -EISDIR : 0;
}

/* `mkdir -p` and `rm -f` count on these errors, and what fails by itself has not been refused. */
static int check(struct change *change)
{
    bool exists = change->place.status.st_mode != 0;

    switch (change->action) {
    case OPEN:
        return check_open(change);
    case MAKE_LINK:
    case MAKE_FOLDER:
    case MAKE_NODE:
    case MAKE_SYMLINK:
        return exists ? -EEXIST : 0;
    case REMOVE:
        return exists ? 0 : -ENOENT;
    case RENAME:
        if (!change->source.status.st_mode || (!exists && change->flags & RENAME_EXCHANGE))
            return -ENOENT;
        return exists && change->flags & RENAME_NOREPLACE ? -EEXIST : 0;
    default:
        return place_open(&change->place);
    }
}

/* Whether the command's own Landlock layer would refuse this open, were it of another file. */
static bool may_go_on(const struct call *call, const struct change *change)
{
    int access = change->flags & O_ACCMODE;

    if (call->number == SYS_openat2)
        return false;
    return access == O_WRONLY || access == O_RDWR ||
           (!call->terms->options.guards_reads && !(change->flags & O_TRUNC));
}

/* Devices, pipes and the command's own streams depend on who opens them. */
static bool is_for_the_kernel(const struct call *call, const struct place *place)
{
    const struct tree *tree = tree_of(call->terms, place->path);

    if (place->through_proc && (!tree || strncmp(place->path, "/memfd:", 7) == 0))
        return place->file >= 0;
    return tree && tree->kind == TREE_DIRECT && place->status.st_mode;
}

/* /dev/tty, as the caller has it. */
static int find_terminal(const struct call *call, struct place *place)
{
    char path[32];
    char text[512];

    (void)snprintf(path, sizeof path, "%d/stat", call->thread);
    read_control(AT_FDCWD, path, text, sizeof text);
    const char *field = strrchr(text, ')');
    for (int skipped = 0; field && skipped < 5; skipped++)
        field = strchr(field + 1, ' ');
    dev_t device = field ? strtoul(field, NULL, 10) : 0;
    if (major(device) != FIRST_PTS_MAJOR)
        return -ENXIO;
    (void)snprintf(path, sizeof path, "/dev/pts/%u", minor(device));
    place_close(place);
    return place_find(place, call, AT_FDCWD, path, LOOKUP_FILE);
}

/* For an open that the supervisor has to make. */
static int check_special(const struct call *call, struct change *change)
{
    struct place *place = &change->place;
    const struct stat *status = &place->status;

    if (S_ISCHR(status->st_mode) && status->st_rdev == makedev(TERMINAL_MAJOR, 0))
        return find_terminal(call, place);
    if (!S_ISREG(status->st_mode) || status->st_size > 0 || !place_is_in_proc(place))
        return 0;
    return change_writes(change) || place_may_be_own(place) ? -EACCES : 0;
}

static bool may_wait(const struct change *change)
{
    mode_t found = change->place.status.st_mode;
    bool is_memory = S_ISCHR(found) && major(change->place.status.st_rdev) == 1;

    return change->action == OPEN && (S_ISFIFO(found) || (S_ISCHR(found) && !is_memory));
}

static int permit(const struct call *call, struct change *change)
{
    if (change->action != OPEN)
        return judge_change(call, change);
    bool is_kernels = is_for_the_kernel(call, &change->place);
    if (is_kernels && may_go_on(call, change))
        return GO_ON;
    if (is_kernels && call->number == SYS_openat2 && change_writes(change))
        return -ENOSYS;
    int status = check_special(call, change);
    if (status < 0 || change_writes(change))
        return status < 0 ? status : judge_change(call, change);
    return is_hidden(call->terms, change->place.path) ? -EACCES : ALLOW;
}

static bool may_create(const struct change *change)
{
    if (change->action == OPEN)
        return !change->place.status.st_mode || (change->flags & O_TMPFILE) == O_TMPFILE;
    return change->action == MAKE_FOLDER || change->action == MAKE_NODE;
}

/* By the time that a wait ends, the name may mean another file. */
static long make_later(const struct call *call, struct change *change)
{
    int status = place_open(&change->place);

    return status < 0 ? status : helper_start(call, change_make, change);
}

static long make_now(const struct call *call, struct change *change)
{
    history_before(change);
    long outcome = helper_run(call, change_make, change);
    history_after(outcome >= 0 || outcome == ANSWERED);
    return outcome;
}

static long carry_out(const struct call *call, struct change *change)
{
    int verdict = check(change);

    if (verdict == 0)
        verdict = permit(call, change);
    if (verdict < 0)
        return verdict;
    if (may_create(change))
        call_take_umask(call);
    if (!call_is_waiting(call))
        return ANSWERED;
    long outcome = verdict == REVIEW  ? review_change(call, change)
                   : may_wait(change) ? make_later(call, change)
                                      : make_now(call, change);
    if (outcome == -EROFS)
        judge_note_read_only(call, &change->place);
    return outcome;
}

/* Reads the change anew until no pin is in its way. No pin is then made until pins_thaw(). */
static int read_unpinned(struct change *change, const struct call *call,
                         const struct spelling *spelling)
{
    for (;;) {
        pins_freeze(spelling->action);
        int status = change_read(change, call, spelling);
        if (status != 0 || !pins_cover(change))
            return status;
        pins_thaw();
        pins_pause();
        if (!call_is_waiting(call))
            return ANSWERED;
        place_close(&change->place);
        place_close(&change->source);
    }
}

long handle_change(const struct call *call, const struct spelling *spelling)
{
    static struct change change;
    long outcome = read_unpinned(&change, call, spelling);
    bool is_open = spelling->action == OPEN || spelling->action == OPEN_HOW;

    if (outcome == 0)
        outcome = carry_out(call, &change);
    else if (is_open && (outcome == GO_ON || outcome == -EPERM)) /* its memory is closed to all */
        outcome = may_go_on(call, &change) ? GO_ON : outcome == GO_ON ? -EEXIST : -EACCES;
    pins_thaw();
    judge_finish(call, &change.place);
    place_close(&change.place);
    place_close(&change.source);
    return outcome;
}
