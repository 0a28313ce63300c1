#include "keeper/main.h"

#include "base/descendants.h"
#include "base/fd.h"
#include "base/proc.h"
#include "base/util.h"
#include "keeper/clone.h"
#include "keeper/command.h"
#include "keeper/monitor.h"
#include "keeper/oom.h"
#include "keeper/world.h"
#include "supervisor/roster.h"

#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define CLEANUP_TIMEOUT (30 * SECOND)
#define CLEANUP_PAUSE   (100 * MILLISECOND)

struct keeper_state {
    struct records layout;
    alignas(uint64_t) char room[8192]; /* for a usual layout */
    struct membership member;
    struct sandbox box;
    struct command command;
    struct monitor monitor;
    struct oom_score oom_score;
    struct report report;
};

/* The raw call, because the C library refuses to touch the two signals that it reserves. */
static void reset_signal_handling(void)
{
    static const unsigned long default_action[4] = {0};

    for (int signal = 1; signal < NSIG; signal++)
        syscall(SYS_rt_sigaction, signal, default_action, NULL, sizeof(uint64_t));
}

/*
 * Its own group keeps the terminal's signals, and a kill of the host's group, away from it. A whole
 * session costs a scheduling group, so only a keeper whose tree could outlive it has one.
 */
static int leave_host(bool has_namespaces, struct error *err)
{
    reset_signal_handling();
    prctl(PR_SET_NAME, "keeper");
    if ((has_namespaces ? setpgid(0, 0) : setsid()) < 0 || prctl(PR_SET_CHILD_SUBREAPER, 1) < 0)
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

static int receive_setup(struct keeper_state *self, struct error *err)
{
    struct setup *setup = &self->command.setup;

    self->layout = (struct records){.data = self->room, .capacity = sizeof self->room};
    if (records_receive(CHANNEL, setup, sizeof *setup, &self->layout, NULL) < 0)
        return fail(err, "receive the plan");
    return 0;
}

/* A confined command is the first to go when memory runs out. Its keeper has to outlast it. */
static pid_t start_first_process(struct keeper_state *self)
{
    if (self->box.options)
        oom_score_raise(&self->oom_score);
    pid_t first = command_start(&self->command, &self->box, &self->report.error);
    oom_score_restore(&self->oom_score);
    return first;
}

/* With no supervisor to be the parent of its tree, a keeper has to be pid 1 after all. */
static int continue_as_pid_1(struct error *err)
{
    pid_t pid = clone_quietly(CLONE_NEWPID);

    if (pid < 0)
        return fail(err, "make a pid namespace");
    if (pid == 0)
        return prctl(PR_SET_PDEATHSIG, SIGKILL);
    closefrom(0);
    waitpid(pid, NULL, __WALL);
    _exit(0);
}

/* Its supervisor will be in sight of the other commands, with a copy of its command line. */
static int join_world(struct keeper_state *self, const struct isolation *isolation)
{
    struct error *err = &self->report.error;

    if (world_join(&self->member, CHANNEL, isolation, err) < 0)
        return -1;
    if (isolation->namespaces && !isolation->shares_pids)
        return continue_as_pid_1(err);
    return proc_retitle("luaexec") < 0 ? fail(err, "hide luaexec's command line") : 0;
}

static int prepare(struct keeper_state *self, const struct isolation *isolation,
                   const struct identity *outside)
{
    struct error *err = &self->report.error;
    struct sandbox *box = &self->box;
    int *parts = self->member.parts.fds;

    if (isolation->joins && join_world(self, isolation) < 0)
        return -1;
    oom_score_open(&self->oom_score);
    int shared_proc = isolation->shares_pids ? parts[WORLD_PROC] : -1;
    if (leave_host(isolation->namespaces, err) < 0 ||
        sandbox_prepare(box, isolation, outside, shared_proc, err) < 0)
        return -1;
    if (isolation->joins && roster_open(parts[WORLD_ROSTER]) < 0)
        return fail(err, "map the world's roster");
    if (isolation->joins && isolation->namespaces)
        box->handles = (struct fd_list){2, {parts[WORLD_NAME_SERVER], parts[WORLD_NAMES]}};
    if (isolation->namespaces)
        descendants_use(box->stage.keepers_proc);
    return 0;
}

static int run(struct keeper_state *self, const struct isolation *isolation,
               const struct identity *outside)
{
    struct error *err = &self->report.error;
    struct command *command = &self->command;
    struct sandbox *box = &self->box;

    if (prepare(self, isolation, outside) < 0)
        return -1;
    if (become_unreadable(err) < 0 || monitor_open(&self->monitor, CHANNEL, box, err) < 0)
        return -1;
    self->monitor.member = &self->member;
    announce(REPORT_READY, &box->handles);
    if (receive_setup(self, err) < 0 || sandbox_build(box, &self->layout, err) < 0)
        return -1;
    pid_t first = start_first_process(self);
    monitor_adopt(&self->monitor, command->supervisor, command->news);
    if (first < 0)
        return monitor_abandon(&self->monitor, &self->report);
    announce(REPORT_STARTED, &command->handles);
    self->monitor.client_only = command_has_cleanup(command);
    return monitor_run(&self->monitor, first, &command->launch, &self->report);
}

static void send_ending(struct report *report, int status)
{
    monitor_send(report, status < 0 ? REPORT_FAILED : REPORT_ENDED);
}

/* Gives the host time to examine what the command has left, for as long as the lifeline holds. */
static void await_host(void)
{
    struct order order = {0};

    while (order.kind != ORDER_CLEAN_UP &&
           receive_message(CHANNEL, &order, sizeof order, NULL) == 0)
        continue;
}

/* Nothing interrupts it, and whatever it leaves of the tree is killed. */
static int run_cleanup(struct keeper_state *self)
{
    static const struct launch terms = {.timeout = CLEANUP_TIMEOUT};

    self->report = (struct report){0};
    self->monitor.channel = -1;
    self->monitor.client_only = false;
    pid_t pid = command_start_cleanup(&self->command, &self->report.error);
    return pid < 0 ? -1 : monitor_run(&self->monitor, pid, &terms, &self->report);
}

/* A daemon may still be carrying out the last request of a client that was killed. */
static void clean_up(struct keeper_state *self)
{
    bool client_killed = WIFSIGNALED(self->report.wait_status);

    if (!self->report.timed_out) /* a deadline does not wait for the host */
        await_host();
    int status = run_cleanup(self);
    if (client_killed || status < 0 || self->report.wait_status != 0) {
        poll(NULL, 0, CLEANUP_PAUSE / MILLISECOND);
        status = run_cleanup(self);
    }
    send_ending(&self->report, status);
}

_Noreturn void keeper_main(int channel, const struct isolation *isolation,
                           const struct identity *outside)
{
    struct keeper_state self = {.member.line = -1, .command = {.channel = CHANNEL, .news = -1}};

    keep_only_channel(channel);
    send_ending(&self.report, run(&self, isolation, outside));
    if (self.monitor.client_only)
        clean_up(&self);
    if (self.command.cgroups.name) {
        await_host();
        cgroups_remove(&self.command.cgroups);
    }
    /* Taking the sandbox down is slow, and the host may need this CPU to pass the result on. */
    poll(NULL, 0, 1);
    _exit(0);
}
