#include "keeper/client.h"

#include "keeper/clone.h"
#include "keeper/main.h"

#include <errno.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static pid_t clone_keeper(int channel, const struct isolation *isolation)
{
    struct identity outside = {.uid = geteuid(), .gid = getegid()};
    pid_t pid = clone_quietly(namespaces_clone_flags(isolation));

    if (pid == 0)
        keeper_main(channel, isolation, &outside);
    return pid;
}

static int open_channel(int ends[2], int world, struct error *err)
{
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return fail(err, "make a socket pair");
    if (world < 0 || send_message(ends[0], "", 1, &(struct fd_list){1, {world}}) == 0)
        return 0;
    fd_close(&ends[0]);
    fd_close(&ends[1]);
    return fail(err, "show the keeper the way to its world");
}

int keeper_start(struct keeper *keeper, const struct isolation *isolation, int world,
                 struct error *err)
{
    int ends[2];

    if (open_channel(ends, world, err) < 0)
        return -1;
    SCOPED int ours = ends[0];
    pid_t pid = clone_keeper(ends[1], isolation);
    fd_close(&ends[1]); /* which leaves room for the pidfd */
    if (pid < 0)
        return clone_failure(namespaces_clone_flags(isolation) != 0, err);
    int pidfd = (int)syscall(SYS_pidfd_open, pid, 0);
    if (pidfd < 0) {
        fail(err, "take hold of a process");
        fd_close(&ours);
        waitpid(pid, NULL, __WALL);
        return -1;
    }
    *keeper = (struct keeper){.channel = fd_take(&ours), .pidfd = pidfd, .pid = pid};
    return 0;
}

static int sending_failure(struct error *err)
{
    return errno == EPIPE || errno == ECONNRESET ? 0 : fail(err, "hand the plan to the keeper");
}

int keeper_set_up(const struct keeper *keeper, const struct setup *setup,
                  const struct records *layout, struct error *err)
{
    if (records_send(keeper->channel, setup, sizeof *setup, layout, NULL) < 0)
        return sending_failure(err);
    return 0;
}

int keeper_launch(const struct keeper *keeper, const struct launch *launch,
                  const struct records *records, const struct fd_list *fds, struct error *err)
{
    if (records_send(keeper->channel, launch, sizeof *launch, records, fds) < 0)
        return sending_failure(err);
    return 0;
}

void keeper_order(const struct keeper *keeper, struct order order)
{
    /* A keeper that no longer listens has ended the tree, which is all that an order can ask. */
    (void)send_message(keeper->channel, &order, sizeof order, NULL);
}

void keeper_kill(const struct keeper *keeper)
{
    syscall(SYS_pidfd_send_signal, keeper->pidfd, SIGKILL, NULL, 0);
}

void keeper_report(const struct keeper *keeper, struct report *report, struct leftovers *left,
                   struct fd_list *fds)
{
    if (receive_message(keeper->channel, report, sizeof *report, fds) == 0 &&
        (!report->has_leftovers || receive_message(keeper->channel, left, sizeof *left, NULL) == 0))
        return;
    *report = (struct report){.kind = REPORT_FAILED};
    if (errno == EPIPE || errno == ECONNRESET)
        errno = ESRCH;
    fail(&report->error, "hear from the process that keeps the command");
}

bool keeper_release(struct keeper *keeper, bool wait)
{
    siginfo_t info = {0};
    int status;

    fd_close(&keeper->channel);
    if (keeper->pidfd < 0)
        return true;
    do
        status =
            waitid(P_PIDFD, (id_t)keeper->pidfd, &info, WEXITED | __WALL | (wait ? 0 : WNOHANG));
    while (status < 0 && errno == EINTR);
    if (status == 0 && info.si_pid == 0)
        return false;
    fd_close(&keeper->pidfd);
    return true;
}
