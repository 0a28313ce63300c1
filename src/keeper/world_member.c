/* A keeper's side of a world. */
#include "keeper/world.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <sys/socket.h>
#include <unistd.h>

enum { PATIENCE_SECONDS = 10 };

static int take_line(struct membership *member, int channel)
{
    const struct timeval patience = {.tv_sec = PATIENCE_SECONDS};
    struct fd_list passed = {0};
    char nothing;

    if (receive_message(channel, &nothing, 1, &passed) < 0)
        return -1;
    member->line = passed.fds[0];
    if (fcntl(member->line, F_SETFL, 0) < 0)
        return -1;
    return setsockopt(member->line, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
}

/* A holder that was just leaving hangs up. */
static int receive_welcome(struct membership *member, struct error *err)
{
    struct welcome welcome;

    if (receive_message(member->line, &welcome, sizeof welcome, &member->parts) < 0) {
        bool is_gone = errno == EPIPE || errno == ECONNRESET;
        errno = errno == EAGAIN ? ETIMEDOUT : errno;
        fail(err, "hear from the process that holds the workspace's world");
        err->kind = is_gone ? ERROR_GONE : ERROR_SETUP;
        return -1;
    }
    if (welcome.has_failed)
        *err = welcome.error;
    return welcome.has_failed ? -1 : 0;
}

static int enter(struct membership *member, enum world_part part, int type)
{
    SCOPED int namespace = fd_take(&member->parts.fds[part]);

    return setns(namespace, type);
}

int world_join(struct membership *member, int channel, const struct isolation *isolation,
               struct error *err)
{
    if (take_line(member, channel) < 0)
        return fail(err, "receive the way to the workspace's world");
    if (receive_welcome(member, err) < 0)
        return -1;
    if (!isolation->namespaces)
        return 0;
    if (enter(member, WORLD_USER, CLONE_NEWUSER) < 0 ||
        enter(member, WORLD_NETWORK, CLONE_NEWNET) < 0 ||
        (isolation->shares_pids && enter(member, WORLD_PIDS, CLONE_NEWPID) < 0))
        return fail(err, "join the workspace's world");
    return 0;
}

void world_leave(struct membership *member)
{
    char nothing;

    if (member->line >= 0 && shutdown(member->line, SHUT_WR) == 0)
        (void)!read(member->line, &nothing, 1);
    fd_close(&member->line);
}
