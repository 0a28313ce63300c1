#include "process/keeper.h"

#include "process/keep.h"

#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

/*
 * No exit signal is asked for, so the host's own SIGCHLD handling and wait() never see the keeper.
 * The child keeps every signal blocked, and so runs none of the host's handlers.
 */
static pid_t clone_quietly(unsigned long flags, int *pidfd)
{
    sigset_t all;
    sigset_t before;

    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pid_t pid = (pid_t)syscall(SYS_clone, flags | CLONE_PIDFD, NULL, pidfd, NULL, NULL);
    if (pid != 0)
        pthread_sigmask(SIG_SETMASK, &before, NULL);
    return pid;
}

static int clone_failure(const struct isolation *isolation, struct error *err)
{
    if (!isolation->namespaces || errno == EAGAIN || errno == ENOMEM || errno == EMFILE)
        return fail(err, "start a process");
    fail(err, "make a user namespace");
    err->kind = ERROR_UNAVAILABLE;
    return -1;
}

int keeper_start(struct keeper *keeper, const struct isolation *isolation, struct error *err)
{
    struct identity outside = {.uid = geteuid(), .gid = getegid()};
    int ends[2];
    int pidfd = -1;

    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return fail(err, "make a socket pair");
    SCOPED int ours = ends[0];
    SCOPED int theirs = ends[1];
    pid_t pid = clone_quietly(namespaces_clone_flags(isolation), &pidfd);
    if (pid < 0)
        return clone_failure(isolation, err);
    if (pid == 0)
        keep(theirs, isolation, &outside);
    *keeper = (struct keeper){.channel = fd_take(&ours), .pidfd = pidfd, .pid = pid};
    return 0;
}

void keeper_send_aside(struct keeper *keeper)
{
    int here = sched_getcpu();
    cpu_set_t others;

    if (here < 0 || sched_getaffinity(0, sizeof others, &others) < 0)
        return;
    CPU_CLR((size_t)here, &others);
    keeper->sent_aside = sched_setaffinity(keeper->pid, sizeof others, &others) == 0;
}

/* The command inherits its CPUs from the keeper. */
static void call_back(struct keeper *keeper)
{
    cpu_set_t all;

    if (keeper->sent_aside && sched_getaffinity(0, sizeof all, &all) == 0)
        sched_setaffinity(keeper->pid, sizeof all, &all);
    keeper->sent_aside = false;
}

int keeper_launch(struct keeper *keeper, const struct launch *launch,
                  const struct records *records, const struct fd_list *fds, struct error *err)
{
    struct launch sized = *launch;

    sized.size = records->size;
    call_back(keeper);
    if (send_message(keeper->channel, &sized, sizeof sized, fds) == 0 &&
        send_message(keeper->channel, records->data, records->size, NULL) == 0)
        return 0;
    return errno == EPIPE || errno == ECONNRESET ? 0 : fail(err, "hand the plan to the keeper");
}

void keeper_order(const struct keeper *keeper, struct order order)
{
    /* A keeper that no longer listens has ended the tree, which is all that an order can ask. */
    (void)send_message(keeper->channel, &order, sizeof order, NULL);
}

void keeper_report(const struct keeper *keeper, struct report *report, struct fd_list *fds)
{
    if (receive_message(keeper->channel, report, sizeof *report, fds) == 0)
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
