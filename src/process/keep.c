#include "process/keep.h"

#include "base/fd.h"
#include "base/util.h"
#include "process/command.h"
#include "process/supervise.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { CHANNEL = STDIN_FILENO };

/* With 0, 1 and 2 taken, no later descriptor can be in the way of the command's streams. */
static void shed_descriptors(int channel)
{
    for (int fd = 0; fd < 3; fd++) {
        if (dup2(channel, fd) < 0)
            _exit(1);
    }
    fd_close_from(3);
}

/* The raw call, because the C library refuses to touch the two signals that it reserves. */
static void reset_signal_handling(void)
{
    static const unsigned long default_action[4] = {0};

    for (int signal = 1; signal < NSIG; signal++)
        syscall(SYS_rt_sigaction, signal, default_action, NULL, sizeof(uint64_t));
}

/* Its own session keeps the terminal's signals, and a kill of the host's group, away from it. */
static int leave_host(struct error *err)
{
    reset_signal_handling();
    prctl(PR_SET_NAME, "keeper");
    if (setsid() < 0 || prctl(PR_SET_CHILD_SUBREAPER, 1) < 0)
        return fail(err, "become the keeper of a process tree");
    return 0;
}

/* The keeper is a copy of the host, secrets included. This has to wait for the id maps. */
static int become_unreadable(struct error *err)
{
    return prctl(PR_SET_DUMPABLE, 0) < 0 ? fail(err, "make the keeper unreadable") : 0;
}

/* If the host is gone, the next thing that listens to it finds the lifeline cut. */
static void announce(enum report_kind kind, struct fd_list *fds)
{
    struct report report = {.kind = kind};

    (void)send_message(CHANNEL, &report, sizeof report, fds);
    fd_list_close(fds);
}

static int receive_setup(struct setup *setup, struct records *layout, struct error *err)
{
    if (receive_message(CHANNEL, setup, sizeof *setup, NULL) < 0 ||
        records_receive(CHANNEL, layout) < 0)
        return fail(err, "receive the plan");
    return 0;
}

static int run(const struct isolation *isolation, const struct identity *outside,
               struct report *report)
{
    struct error *err = &report->error;
    struct command command = {.channel = CHANNEL};
    struct records layout;
    struct sandbox box;
    struct supervisor supervisor;

    if (leave_host(err) < 0 || sandbox_prepare(&box, isolation, outside, err) < 0)
        return -1;
    if (become_unreadable(err) < 0 || supervisor_open(&supervisor, CHANNEL, &box, err) < 0)
        return -1;
    announce(REPORT_READY, &box.handles);
    if (receive_setup(&command.setup, &layout, err) < 0 || sandbox_build(&box, &layout, err) < 0)
        return -1;
    pid_t first = command_start(&command, &box, err);
    if (first < 0)
        return -1;
    announce(REPORT_STARTED, &command.terminal);
    return supervise(&supervisor, first, &command.launch, report);
}

_Noreturn void keep(int channel, const struct isolation *isolation, const struct identity *outside)
{
    struct report report = {0};

    shed_descriptors(channel);
    report.kind = run(isolation, outside, &report) < 0 ? REPORT_FAILED : REPORT_ENDED;
    (void)send_message(CHANNEL, &report, sizeof report, NULL);
    _exit(0);
}
