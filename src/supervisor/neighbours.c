#include "supervisor/neighbours.h"

#include "base/fd.h"
#include "base/proc.h"
#include "base/util.h"
#include "supervisor/host.h"
#include "supervisor/roster.h"
#include "supervisor/sockets.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/sysmacros.h>
#include <sys/un.h>
#include <unistd.h>

enum { MOST_ANCESTORS = 256 };

static struct roster_entry supervisor_entry(pid_t pid, const struct process_status *status)
{
    return (struct roster_entry){ROSTER_SUPERVISOR, (uint64_t)pid, status->started};
}

void neighbours_introduce(void)
{
    const struct process_status own = proc_status(AT_FDCWD, getpid());

    roster_add(supervisor_entry(getpid(), &own));
}

/* Its birth is 0 if it is no socket, or if its file system keeps none. */
static struct roster_entry socket_entry(int folder, const char *name)
{
    const int flags = AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW;
    struct statx status;

    if (statx(folder, name, flags, STATX_TYPE | STATX_INO | STATX_BTIME, &status) < 0 ||
        !S_ISSOCK(status.stx_mode) || !(status.stx_mask & STATX_BTIME))
        return (struct roster_entry){0};
    int64_t birth = file_time(status.stx_btime.tv_sec, status.stx_btime.tv_nsec);
    return (struct roster_entry){makedev(status.stx_dev_major, status.stx_dev_minor),
                                 status.stx_ino, (uint64_t)birth};
}

/* A neighbour may have moved an older socket, one of the host's, into its place. */
void neighbours_offer(const struct place *place, int64_t since)
{
    const struct roster_entry entry = socket_entry(place->folder, place->name);

    if ((int64_t)entry.birth >= since)
        roster_add(entry);
}

static long connect_to_file(const struct call *call, int file)
{
    SCOPED int socket = call_borrow(call, (int)call->arguments[0]);
    struct socket_address address = {.size = sizeof(struct sockaddr_un),
                                     .room = {.ss_family = AF_UNIX}};

    stpcpy((char *)&address.room + offsetof(struct sockaddr_un, sun_path), own_link(file).path);
    return socket < 0 ? socket : connect_for(call, socket, &address);
}

static bool is_listed(const struct place *place)
{
    struct question question = {0};

    question_add_text(&question, "op", "socket");
    question_add_text(&question, "path", place->path);
    return host_ask(&question, NULL) == ALLOW;
}

/* A stranger's socket looks like one that was left behind, which programs know how to replace. */
static long connect_to_place(const struct call *call, const struct place *place)
{
    const struct roster_entry entry = socket_entry(place->file, "");

    if (entry.birth && roster_has(entry))
        return connect_to_file(call, place->file);
    if (!call->terms->options.vets_sockets)
        return GO_ON;
    return !entry.birth || is_listed(place) ? connect_to_file(call, place->file) : -ECONNREFUSED;
}

long neighbours_connect(const struct call *call, const struct socket_address *address)
{
    static struct place place;
    const char *path = (const char *)&address->room + offsetof(struct sockaddr_un, sun_path);

    if (address->size > sizeof(struct sockaddr_un) || *path == '\0')
        return GO_ON;
    long outcome = place_find(&place, call, AT_FDCWD, path, LOOKUP_FOLLOW);
    if (outcome == 0)
        outcome = place_open(&place);
    if (outcome == 0)
        outcome = connect_to_place(call, &place);
    else if (!call->terms->options.vets_sockets)
        outcome = GO_ON;
    place_close(&place);
    return outcome == GO_ON && call->terms->options.vets_sockets ? -ECONNREFUSED : outcome;
}

/* A supervisor itself is not one. A parent that is younger than its child has only its pid. */
static bool is_neighbour(struct process_status status)
{
    for (int depth = 0; depth < MOST_ANCESTORS && status.parent > 1; depth++) {
        const struct process_status above = proc_status(AT_FDCWD, status.parent);
        if (above.started > status.started)
            return false;
        if (roster_has(supervisor_entry(status.parent, &above)))
            return true;
        status = above;
    }
    return false;
}

struct signalling {
    pid_t group; /* or 0 */
    int signal;
    long outcome;
};

static void signal_if_neighbour(void *context, pid_t pid)
{
    struct signalling *self = context;
    SCOPED int entry = proc_open(AT_FDCWD, pid);
    const struct process_status status = proc_status_of(entry);

    if ((!self->group || status.group == self->group) && is_neighbour(status))
        self->outcome = outcome_of(proc_signal(entry, self->signal));
}

long handle_kill(const struct call *call)
{
    pid_t target = (pid_t)call->arguments[0];
    struct signalling signalling = {target < 0 ? -target : 0, (int)call->arguments[1], GO_ON};

    if (target > 0)
        signal_if_neighbour(&signalling, target);
    else if (target < -1)
        proc_for_each(AT_FDCWD, signal_if_neighbour, &signalling);
    return signalling.outcome;
}

/* The kernel lets a process set the limits of any other with its ids, the holder's too. */
long handle_limits(const struct call *call)
{
    pid_t pid = (pid_t)call->arguments[0];

    for (int depth = 0; depth < MOST_ANCESTORS && pid > 1; depth++) {
        pid = proc_status(AT_FDCWD, pid).parent;
        if (pid == getpid())
            return GO_ON;
    }
    return -EPERM;
}
