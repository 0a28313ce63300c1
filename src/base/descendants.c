#include "base/descendants.h"

#include "base/fd.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* Bounds a walk through pids that are reused as it goes. Deeper trees die from the top down. */
enum { MAX_DEPTH = 4096 };

enum { MAX_FAMILY = 2048 };

enum direction { PARENTS_FIRST, CHILDREN_FIRST };

struct walk {
    pid_t top; /* the caller, by its number in that /proc */
    descendant_visitor *visit;
    void *context;
    bool incomplete;
    size_t count;
    pid_t family[MAX_FAMILY]; /* the caller, then breadth first */
};

static int proc = -1;

void descendants_use(int chosen)
{
    proc = chosen;
}

static pid_t own_number(void)
{
    char number[16] = "";

    if (proc < 0)
        proc = open("/proc", O_PATH | O_DIRECTORY | O_CLOEXEC);
    (void)!readlinkat(proc, "self", number, sizeof number - 1);
    return (pid_t)strtol(number, NULL, 10);
}

static bool leads_to(pid_t pid, pid_t ancestor)
{
    for (int depth = 0; pid > 1 && pid != ancestor && depth < MAX_DEPTH; depth++)
        pid = proc_status(proc, pid).parent;
    return pid == ancestor;
}

static void consider(void *context, pid_t pid)
{
    struct walk *walk = context;
    SCOPED int folder = proc_open(proc, pid);
    struct descendant process = {pid, folder, proc_status_of(folder)};

    if (leads_to(process.status.parent, walk->top))
        walk->visit(&process, walk->context);
}

static void add_children(void *context, pid_t thread)
{
    struct walk *walk = context;
    char path[48];
    char list[2048];

    (void)snprintf(path, sizeof path, "%d/task/%d/children", thread, thread);
    ssize_t size = read_control(proc, path, list, sizeof list);
    walk->incomplete |= size == sizeof list - 1 || (size < 0 && thread == walk->top);
    char *rest = list;
    for (long pid; (pid = strtol(rest, &rest, 10)) > 0 && walk->count < MAX_FAMILY;)
        walk->family[walk->count++] = (pid_t)pid;
    walk->incomplete |= walk->count == MAX_FAMILY;
}

static void gather_family(struct walk *walk)
{
    char path[32];

    walk->family[walk->count++] = walk->top;
    for (size_t i = 0; i < walk->count && !walk->incomplete; i++) {
        (void)snprintf(path, sizeof path, "%d/task", walk->family[i]);
        SCOPED int threads = openat(proc, path, O_PATH | O_DIRECTORY | O_CLOEXEC);
        proc_for_each(threads, add_children, walk);
    }
}

/* Lists of children cost only what the tree does. Without them, every process is asked. */
static void visit_all(enum direction direction, descendant_visitor *visit, void *context)
{
    struct walk walk = {.top = own_number(), .visit = visit, .context = context};

    if (walk.top == 0) /* which every process leads to */
        return;
    gather_family(&walk);
    if (walk.incomplete)
        proc_for_each(proc, consider, &walk);
    for (size_t i = 1; !walk.incomplete && i < walk.count; i++)
        consider(&walk, walk.family[direction == PARENTS_FIRST ? i : walk.count - i]);
}

void descendants_visit(descendant_visitor *visit, void *context)
{
    visit_all(PARENTS_FIRST, visit, context);
}

static void keep_number(void *kept, pid_t number)
{
    *(pid_t *)kept = number;
}

int descendant_last_thread(const struct descendant *process)
{
    SCOPED int threads = openat(process->folder, "task", O_PATH | O_DIRECTORY | O_CLOEXEC);
    pid_t last = 0;

    proc_for_each(threads, keep_number, &last);
    return proc_open(threads, last);
}

static void send_signal(const struct descendant *process, void *signal)
{
    proc_signal(process->folder, *(int *)signal);
}

void descendants_signal(int signal)
{
    descendants_visit(send_signal, &signal);
}

struct round {
    pid_t supervisor;
    bool needs_another;
};

static void kill_unless_spared(const struct descendant *process, void *context)
{
    struct round *round = context;

    if (process->pid != round->supervisor && proc_signal(process->folder, SIGKILL) == 0)
        round->needs_another |= process->status.state != 'Z';
}

bool descendants_kill_all_but(pid_t spared)
{
    struct round round = {spared, false};

    descendants_visit(kill_unless_spared, &round);
    return round.needs_another;
}

/* A signal takes a moment, in which a parent that is inside wait() could still hear of this one. */
static void stop_unless_parent_is_awake(const struct descendant *process, void *context)
{
    struct round *round = context;
    pid_t parent = process->status.parent;
    bool is_top = parent == getpid() || parent == round->supervisor;
    char state = proc_status(proc, parent).state;

    if (!is_top && (state == 'R' || state == 'S'))
        round->needs_another = true;
    else if (process->pid != round->supervisor)
        proc_signal(process->folder, SIGSTOP);
}

bool descendants_stop(pid_t supervisor)
{
    struct round round = {supervisor, false};

    descendants_visit(stop_unless_parent_is_awake, &round);
    return !round.needs_another;
}

void descendants_continue(void)
{
    visit_all(CHILDREN_FIRST, send_signal, &(int){SIGCONT});
}
