#include "supervisor/main.h"

#include "base/util.h"
#include "supervisor/children.h"
#include "supervisor/commands.h"
#include "supervisor/history.h"
#include "supervisor/neighbours.h"
#include "supervisor/review.h"
#include "supervisor/sockets.h"
#include "supervisor/traps.h"
#include "supervisor/wire.h"

#include <poll.h>
#include <sys/ioctl.h>
#include <unistd.h>

/* Since Linux 6.6: the caller and the supervisor take turns on one CPU. */
#define SET_LISTENER_FLAGS SECCOMP_IOW(4, uint64_t)
enum { WAKE_IN_TURN = 1 };

/* A draft's last descriptor can go unseen. */
enum { DRAFT_INTERVAL_MS = 20 };

/* The keeper's channel has the numbers below 3, so none of the ends has. */
static void keep_only(struct supervisor_ends ends, pid_t first)
{
    if (fchdir(ends.proc) < 0 || dup2(ends.listener, LISTENER_FD) < 0 ||
        dup2(ends.keeper, KEEPER_FD) < 0 || dup2(ends.host, HOST_FD) < 0)
        _exit(1);
    closefrom(CHILDREN_FD);
    if (children_watch(first) != CHILDREN_FD)
        _exit(1);
}

static void take_call(const struct terms *terms)
{
    struct seccomp_notif held = {0};

    if (ioctl(LISTENER_FD, SECCOMP_IOCTL_NOTIF_RECV, &held) < 0)
        return;
    struct call call = {held.id, (pid_t)held.pid, held.data.nr, .terms = terms};
    memcpy(call.arguments, held.data.args, sizeof call.arguments);
    review_drafts(false);
    commands_attend(&call);
    call_answer(&call, traps_handle(&call));
    commands_attend(NULL);
}

/* Does what is due, and returns the milliseconds until more may be, or -1. */
static int tend(void)
{
    bool has_drafts = review_drafts(false);
    int patience = history_tend();

    return has_drafts ? DRAFT_INTERVAL_MS : patience;
}

_Noreturn void supervisor_main(struct supervisor_ends ends, const struct records *layout,
                               pid_t first)
{
    const struct terms terms = {
        .options = *(const struct supervision *)records_next(layout, LAYOUT_SUPERVISION, NULL),
        .trees = records_span(layout, LAYOUT_TREE),
        .guards = records_span(layout, LAYOUT_GUARD),
        .programs = records_span(layout, LAYOUT_PROGRAM),
        .workspace = records_next(layout, LAYOUT_WORKSPACE, NULL),
        .git_folder = records_next(layout, LAYOUT_GIT_FOLDER, NULL),
    };
    enum { CALLS, CHILDREN, WIRE, TETHER, ENDINGS };
    struct pollfd sources[] = {{LISTENER_FD, POLLIN, 0},
                               {CHILDREN_FD, POLLIN, 0},
                               {-1, POLLIN, 0},
                               {-1, POLLIN, 0},
                               {-1, POLLIN, 0}};

    keep_only(ends, first);
    history_start(&terms);
    if (terms.options.has_agent)
        commands_start(first);
    sources[ENDINGS].fd = commands_descriptor();
    if (terms.options.signals_neighbours)
        neighbours_introduce();
    ioctl(LISTENER_FD, SET_LISTENER_FLAGS, (unsigned long)WAKE_IN_TURN);
    for (;;) {
        int patience = tend();
        sources[WIRE].fd = wire_descriptor();
        sources[TETHER].fd = history_tether();
        if (poll(sources, LENGTH(sources), patience) <= 0)
            continue;
        if (sources[WIRE].revents)
            handle_note();
        if (sources[TETHER].revents)
            history_end();
        if (sources[ENDINGS].revents)
            commands_report();
        if (sources[CALLS].revents & POLLIN)
            take_call(&terms);
        else if (sources[CALLS].revents & POLLHUP) /* no process is left to make a call */
            sources[CALLS].fd = -1;
        if (sources[CHILDREN].revents) {
            review_drafts(children_reap());
            children_report();
        }
    }
}
