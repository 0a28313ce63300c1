#include "supervisor/helper.h"

#include "base/fd.h"
#include "base/util.h"

#include <errno.h>
#include <linux/kcmp.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MOST_LAYERS = 128, TIMER_US = 20000, RESTART_OR_EINTR = -512 };

/*
 * A Landlock layer that a process has added. Its mark is that process's RLIMIT_LOCKS, which Linux
 * ignores, children inherit, and the filter keeps a command from changing.
 */
struct layer {
    rlim_t mark;
    rlim_t outer_mark;
    int ruleset;
    uint64_t last_use;
};

static struct {
    struct layer layers[MOST_LAYERS];
    rlim_t no_mark;
    rlim_t last_mark;
    uint64_t uses; /* 0 while no process has a mark */
    bool roots_differ;
} nested;

static rlim_t mark_of(pid_t process)
{
    struct rlimit limit = {0};

    prlimit(process, RLIMIT_LOCKS, NULL, &limit);
    return limit.rlim_max;
}

static struct layer *find_layer(rlim_t mark)
{
    for (struct layer *layer = nested.layers; layer < nested.layers + MOST_LAYERS; layer++) {
        if (layer->last_use && layer->mark == mark) {
            layer->last_use = ++nested.uses;
            return layer;
        }
    }
    return NULL;
}

/* A process whose layer has made way can change nothing any more. */
static struct layer *spare_layer(void)
{
    struct layer *oldest = nested.layers;

    for (struct layer *layer = nested.layers; layer < nested.layers + MOST_LAYERS; layer++)
        oldest = layer->last_use < oldest->last_use ? layer : oldest;
    if (oldest->last_use)
        close(oldest->ruleset);
    return oldest;
}

long handle_restriction(const struct call *call)
{
    SCOPED int ruleset = call_borrow(call, (int)call->arguments[0]);
    rlim_t outer_mark = mark_of(call->thread);
    const struct layer *outer = find_layer(outer_mark);

    if (ruleset < 0)
        return (int)call->arguments[0] == -1 ? GO_ON : ruleset;
    if (outer && syscall(SYS_kcmp, getpid(), getpid(), KCMP_FILE, ruleset, outer->ruleset) == 0)
        return GO_ON; /* each of a process's threads does the same */
    if (nested.uses == 0)
        nested.no_mark = nested.last_mark = mark_of(0);
    rlim_t mark = --nested.last_mark;
    if (prlimit(call->thread, RLIMIT_LOCKS, &(struct rlimit){mark, mark}, NULL) < 0)
        return -errno;
    *spare_layer() = (struct layer){mark, outer_mark, fd_take(&ruleset), ++nested.uses};
    return GO_ON;
}

long handle_chroot(const struct call *call)
{
    (void)call;
    nested.roots_differ = true;
    return GO_ON;
}

static bool has_other_root(const struct call *call)
{
    struct stat own;
    struct stat theirs;
    char path[32];

    if (!nested.roots_differ)
        return false;
    (void)snprintf(path, sizeof path, "%d/root", call->thread);
    return stat("/", &own) < 0 || stat(path, &theirs) < 0 || own.st_ino != theirs.st_ino ||
           own.st_dev != theirs.st_dev;
}

bool helper_is_needed(const struct call *call)
{
    return (nested.uses > 0 && mark_of(call->thread) != nested.no_mark) || has_other_root(call);
}

/* With `enters`, in a helper. Without, it only counts the layers as used. */
static bool visit_layers(const struct call *call, bool enters)
{
    rlim_t mark = nested.uses > 0 ? mark_of(call->thread) : nested.no_mark;

    while (mark != nested.no_mark) {
        const struct layer *layer = find_layer(mark);
        if (!layer || (enters && syscall(SYS_landlock_restrict_self, layer->ruleset, 0) < 0))
            return false;
        mark = layer->outer_mark;
    }
    return true;
}

/* Returns 0 in the helper, which then has the caller's layers. */
static long fork_helper(const struct call *call)
{
    if (has_other_root(call) || !visit_layers(call, false))
        return -EACCES;
    prctl(PR_SET_DUMPABLE, 0); /* or the supervisor could open the helper's memory for a caller */
    long pid = outcome_of(syscall(SYS_clone, SIGCHLD, NULL, NULL, NULL, NULL));
    if (pid != 0)
        prctl(PR_SET_DUMPABLE, 1);
    if (pid == 0 && !visit_layers(call, true)) {
        call_answer(call, -EACCES);
        _exit(EACCES);
    }
    return pid;
}

long helper_run(const struct call *call, work *task, void *data)
{
    enum { HAS_ANSWERED = 255 };
    int status = 0;

    if (!helper_is_needed(call))
        return task(call, data);
    long pid = fork_helper(call);
    if (pid == 0) {
        long outcome = task(call, data);
        _exit(outcome == ANSWERED ? HAS_ANSWERED : (int)-outcome);
    }
    if (pid < 0)
        return pid;
    if (waitpid((pid_t)pid, &status, 0) < 0 || !WIFEXITED(status))
        return -EIO;
    return WEXITSTATUS(status) == HAS_ANSWERED ? ANSWERED : -WEXITSTATUS(status);
}

static void interrupt(int signal)
{
    (void)signal;
}

static bool has_timer;

void helper_stop_timer(void)
{
    if (has_timer)
        setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
}

static void interrupt_often(void)
{
    const struct timeval interval = {.tv_usec = TIMER_US};
    sigset_t alarm;

    has_timer = true;
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = interrupt}, NULL);
    sigemptyset(&alarm);
    sigaddset(&alarm, SIGALRM);
    sigprocmask(SIG_UNBLOCK, &alarm, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){interval, interval}, NULL);
}

/* Only a fatal signal wakes a caller that is held, so the helper looks out for the others. */
long helper_start(const struct call *call, work *task, void *data)
{
    long pid = fork_helper(call);
    long outcome = TRY_AGAIN;

    if (pid != 0)
        return pid < 0 ? pid : ANSWERED;
    close(KEEPER_FD); /* whose end tells the keeper that the supervisor is gone */
    interrupt_often();
    while (outcome == TRY_AGAIN && call_is_waiting(call))
        outcome = call_status(call).has_signal ? RESTART_OR_EINTR : task(call, data);
    call_answer(call, outcome);
    _exit(0);
}
