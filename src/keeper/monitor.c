#include "keeper/monitor.h"

#include "base/descendants.h"
#include "base/fd.h"
#include "base/util.h"
#include "keeper/clone.h"
#include "keeper/leftovers.h"
#include "supervisor/main.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

/* Most commands are over before this, and never pay for setting up the watch. */
#define FIRST_MAINTENANCE (2 * MILLISECOND)

/* How long to wait for killed processes before looking for any that they had just started. */
#define KILL_ROUND (10 * MILLISECOND)

/* Many programs leave a helper that ends a moment after them. */
#define SETTLING (100 * MILLISECOND)

static struct leftovers leftovers; /* here, so that most commands never touch its pages */

int monitor_open(struct monitor *self, int channel, struct sandbox *box, struct error *err)
{
    sigset_t wanted;

    sigemptyset(&wanted);
    sigaddset(&wanted, SIGCHLD);
    sigaddset(&wanted, SIGIO);
    *self = (struct monitor){.channel = channel, .box = box, .news = -1};
    self->signals = signalfd(-1, &wanted, SFD_CLOEXEC | SFD_NONBLOCK);
    return self->signals < 0 ? fail(err, "listen for signals") : 0;
}

void monitor_adopt(struct monitor *self, pid_t supervisor, int news)
{
    self->supervisor = supervisor;
    self->news = news;
}

static bool is_pid_1(const struct monitor *self)
{
    return self->box->namespaces && self->box->keeper == 1;
}

static void signal_tree(const struct monitor *self, int signal)
{
    if (is_pid_1(self))
        kill(-1, signal); /* from there, this is the namespace and no more */
    else if (!self->client_only)
        descendants_signal(signal);
    else if (self->first > 0)
        kill(-self->first, signal);
}

/* Returns whether any process is left to end. */
static bool reap(struct monitor *self)
{
    int status;
    pid_t pid;

    while ((pid = waitpid(-1, &status, WNOHANG | __WALL)) > 0) {
        if (pid == self->supervisor) {
            self->is_childless |= status == 0;
            self->report->is_lost = status != 0 && self->phase != PHASE_OVER;
            self->supervisor = -1;
        } else if (pid == self->first && !self->supervisor) {
            self->report->wait_status = status;
            self->first = 0;
        }
    }
    return self->client_only ? self->first > 0 : pid == 0;
}

static void begin_stopping(struct monitor *self)
{
    if (self->phase != PHASE_RUNNING)
        return;
    signal_tree(self, SIGTERM);
    signal_tree(self, SIGCONT); /* a stopped process would not see the TERM */
    self->phase = PHASE_STOPPING;
    self->settled = NEVER;
    self->deadline = now_ns() + self->grace;
}

static void set_clock(struct monitor *self, bool runs)
{
    if (self->phase != PHASE_RUNNING)
        return;
    if (runs && self->time_left > 0) {
        self->deadline = now_ns() + self->time_left;
        self->time_left = 0;
    } else if (!runs && self->deadline != NEVER && self->deadline > now_ns() + MILLISECOND) {
        self->time_left = self->deadline - now_ns();
        self->deadline = NEVER;
    }
}

/* The supervisor has made the first process the line's owner, which the kernel numbers for us. */
static void signal_first(const struct monitor *self, int signal)
{
    pid_t first = self->supervisor ? fcntl(self->news, F_GETOWN) : self->first;

    if (first > 1)
        kill(-first, signal);
}

static void take_order(struct monitor *self)
{
    struct order order;

    if (receive_message(self->channel, &order, sizeof order, NULL) < 0 || order.kind == ORDER_KILL)
        self->phase = PHASE_OVER;
    else if (order.kind == ORDER_STOP)
        begin_stopping(self);
    else if (order.kind == ORDER_STOP_CLOCK || order.kind == ORDER_START_CLOCK)
        set_clock(self, order.kind == ORDER_START_CLOCK);
    else if (order.kind == ORDER_LINGER)
        self->deadline = self->phase == PHASE_RUNNING ? now_ns() + self->linger : self->deadline;
    else
        signal_first(self, order.signal);
}

static int64_t nanoseconds(struct timeval time)
{
    return time.tv_sec * SECOND + time.tv_usec * INT64_C(1000);
}

static void measure(const struct monitor *self)
{
    struct report *report = self->report;
    struct rusage usage = {0};

    getrusage(RUSAGE_CHILDREN, &usage);
    report->duration = now_ns() - self->started;
    report->cpu_time = nanoseconds(usage.ru_utime) + nanoseconds(usage.ru_stime);
    report->max_rss = usage.ru_maxrss * INT64_C(1024);
}

static bool find_leftovers(struct monitor *self)
{
    leftovers_find(&leftovers, self->supervisor);
    self->report->has_leftovers = leftovers.count > 0;
    return self->report->has_leftovers;
}

/* What is left of a command that was interrupted does not go on. */
static void after_first(struct monitor *self, bool any_left)
{
    if (self->phase != PHASE_RUNNING)
        return;
    if (any_left && self->linger > 0 && WIFEXITED(self->report->wait_status)) {
        self->settled = now_ns() + SETTLING;
        return;
    }
    if (any_left)
        find_leftovers(self);
    self->phase = PHASE_OVER;
}

static void report_lingering(struct monitor *self)
{
    self->settled = NEVER;
    if (!find_leftovers(self)) {
        self->phase = PHASE_OVER;
        return;
    }
    measure(self);
    monitor_send(self->report, REPORT_LINGERS);
    self->report->has_leftovers = false;
}

static void take_news(struct monitor *self)
{
    struct news news = {.wait_status = SIGKILL};

    if (receive_message(self->news, &news, sizeof news, NULL) < 0)
        self->phase = PHASE_OVER;
    fd_close(&self->news);
    if (self->first > 0)
        self->report->wait_status = news.wait_status;
    self->first = 0;
    self->is_childless |= news.is_childless;
    after_first(self, !news.is_childless);
}

/* A command that has lost its supervisor can do nothing more. */
static void take_signals(struct monitor *self)
{
    struct signalfd_siginfo received[2];
    ssize_t size = read(self->signals, received, sizeof received);
    bool had_first = self->first > 0;

    for (ssize_t i = 0; i < size / (ssize_t)sizeof received[0]; i++) {
        if (received[i].ssi_signo == SIGIO)
            self->next_maintenance = 0;
    }
    if (!reap(self) || self->supervisor < 0)
        self->phase = PHASE_OVER;
    else if (had_first && self->first == 0)
        after_first(self, true);
}

static void give_up(struct monitor *self)
{
    self->failed = true;
    self->phase = PHASE_OVER;
}

/* The limits hold during the grace too, but a tree that has been told to end is not held up. */
static void check_limits(struct monitor *self)
{
    if (self->phase == PHASE_OVER || now_ns() < self->limits.next_look)
        return;
    self->report->excess = polled_limits_look(&self->limits);
    if (self->report->excess != EXCESS_NONE)
        self->phase = PHASE_OVER;
    else if (self->phase == PHASE_RUNNING)
        polled_limits_throttle(&self->limits);
}

static void check_clock(struct monitor *self)
{
    int64_t now = now_ns();

    if (now >= self->settled && self->phase == PHASE_RUNNING) {
        report_lingering(self);
    } else if (now >= self->deadline && self->phase == PHASE_RUNNING) {
        self->report->timed_out = true;
        begin_stopping(self);
    } else if (now >= self->deadline) {
        self->phase = PHASE_OVER;
    } else if (now >= self->next_maintenance && self->phase != PHASE_OVER) {
        if (sandbox_maintain(self->box, &self->next_maintenance, &self->report->error) < 0)
            give_up(self);
    }
}

static int64_t earlier(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static void handle_next_event(struct monitor *self)
{
    struct pollfd sources[] = {
        {self->signals, POLLIN, 0}, {self->channel, POLLIN, 0}, {self->news, POLLIN, 0}};
    int64_t until = earlier(earlier(self->deadline, self->settled),
                            earlier(self->next_maintenance, self->limits.next_look));
    struct timespec timeout;

    if (ppoll(sources, LENGTH(sources), time_until(until, &timeout), NULL) < 0 && errno != EINTR) {
        fail(&self->report->error, "wait for the command");
        give_up(self);
    }
    if (sources[2].revents)
        take_news(self);
    if (sources[0].revents)
        take_signals(self);
    if (sources[1].revents)
        take_order(self);
    check_clock(self);
    if (self->limits.next_look != NEVER)
        check_limits(self);
}

/* In a world, the supervisor's orphans would go to the holder. So it is the last to go. */
static void kill_round(const struct monitor *self)
{
    if (self->supervisor <= 0 || is_pid_1(self))
        signal_tree(self, SIGKILL);
    else if (self->is_childless || !descendants_kill_all_but(self->supervisor))
        kill(self->supervisor, SIGKILL);
}

static void kill_tree(struct monitor *self)
{
    struct pollfd source = {self->signals, POLLIN, 0};

    self->phase = PHASE_OVER;
    while (reap(self)) {
        kill_round(self);
        poll(&source, 1, KILL_ROUND / MILLISECOND);
        take_signals(self);
    }
    if (self->news >= 0)
        take_news(self);
    if (!self->is_childless)
        world_leave(self->member);
}

int monitor_abandon(struct monitor *self, struct report *report)
{
    self->report = report;
    fd_close(&self->news);
    kill_tree(self);
    return -1;
}

int monitor_run(struct monitor *self, pid_t first, const struct launch *launch,
                struct report *report)
{
    int64_t started = now_ns();

    self->phase = PHASE_RUNNING;
    self->first = first;
    self->report = report;
    self->started = started;
    self->linger = launch->linger;
    self->settled = NEVER;
    self->grace = launch->grace;
    self->deadline = launch->timeout > 0 ? started + launch->timeout : NEVER;
    self->next_maintenance = started + FIRST_MAINTENANCE;
    polled_limits_begin(&self->limits, &launch->watched, started);
    self->limits.supervisor = self->supervisor;
    while (self->phase != PHASE_OVER)
        handle_next_event(self);
    kill_tree(self);
    measure(self);
    return self->failed ? -1 : 0;
}

void monitor_send(struct report *report, enum report_kind kind)
{
    struct iovec parts[] = {{report, sizeof *report}, {&leftovers, sizeof leftovers}};

    report->kind = kind;
    (void)send_parts(CHANNEL, parts, report->has_leftovers ? 2 : 1, NULL);
}
