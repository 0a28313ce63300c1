#include "keeper/descendants.h"

#include "base/fd.h"

#include <dirent.h>
#include <fcntl.h>
#include <signal.h>
#include <stdalign.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Bounds a walk through pids that are reused as it goes. Deeper trees die from the top down. */
enum { MAX_DEPTH = 4096 };

enum { MAX_FAMILY = 2048 };

enum direction { PARENTS_FIRST, CHILDREN_FIRST };

/* All zero if the process is gone. */
struct status {
    char state;
    pid_t parent;
};

/* "PID (NAME) STATE PARENT ...", where the name may hold anything. */
static struct status read_status(int folder, const char *path)
{
    char text[128];
    bool found = read_control(folder, path, text, sizeof text) >= 0;
    const char *name_end = found ? strrchr(text, ')') : NULL;

    if (!name_end || strlen(name_end) <= 4)
        return (struct status){0};
    return (struct status){name_end[2], (pid_t)strtol(name_end + 4, NULL, 10)};
}

static struct status status_of(pid_t pid)
{
    char path[32];

    (void)snprintf(path, sizeof path, "/proc/%d/stat", pid);
    return read_status(AT_FDCWD, path);
}

static bool leads_to(pid_t pid, pid_t ancestor)
{
    for (int depth = 0; pid > 1 && pid != ancestor && depth < MAX_DEPTH; depth++)
        pid = status_of(pid).parent;
    return pid == ancestor;
}

struct walk {
    int proc;
    descendant_visitor *visit;
    void *context;
    bool incomplete;
    size_t count;
    pid_t family[MAX_FAMILY]; /* the caller, then breadth first */
};

static int open_numbered(int folder, pid_t number)
{
    char name[16];

    (void)snprintf(name, sizeof name, "%d", number);
    return openat(folder, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

static void consider(void *context, pid_t pid)
{
    struct walk *walk = context;
    SCOPED int folder = open_numbered(walk->proc, pid);
    struct descendant process = {pid, read_status(folder, "stat").parent, folder};
    if (leads_to(process.parent, getpid()))
        walk->visit(&process, walk->context);
}

static void for_each_number(void *context, int folder, void (*take)(void *, pid_t))
{
    alignas(struct dirent64) char entries[8192];
    ssize_t size;

    while ((size = getdents64(folder, entries, sizeof entries)) > 0) {
        for (ssize_t offset = 0; offset < size;) {
            const struct dirent64 *entry = (const struct dirent64 *)(entries + offset);
            pid_t number = (pid_t)strtol(entry->d_name, NULL, 10);
            if (number > 0)
                take(context, number);
            offset += entry->d_reclen;
        }
    }
}

static void add_children(void *context, pid_t thread)
{
    struct walk *walk = context;
    char path[48];
    char list[2048];

    (void)snprintf(path, sizeof path, "%d/task/%d/children", thread, thread);
    ssize_t size = read_control(walk->proc, path, list, sizeof list);
    walk->incomplete |= size == sizeof list - 1 || (size < 0 && thread == getpid());
    char *rest = list;
    for (long pid; (pid = strtol(rest, &rest, 10)) > 0 && walk->count < MAX_FAMILY;)
        walk->family[walk->count++] = (pid_t)pid;
    walk->incomplete |= walk->count == MAX_FAMILY;
}

static void gather_family(struct walk *walk)
{
    char path[32];

    walk->family[walk->count++] = getpid();
    for (size_t i = 0; i < walk->count && !walk->incomplete; i++) {
        (void)snprintf(path, sizeof path, "%d/task", walk->family[i]);
        SCOPED int threads = openat(walk->proc, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        for_each_number(walk, threads, add_children);
    }
}

/* Lists of children cost only what the tree does. Without them, every process is asked. */
static void visit_all(enum direction direction, descendant_visitor *visit, void *context)
{
    SCOPED int proc = open("/proc", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    struct walk walk = {.proc = proc, .visit = visit, .context = context};

    gather_family(&walk);
    if (walk.incomplete)
        for_each_number(&walk, proc, consider);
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
    SCOPED int threads = openat(process->folder, "task", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    pid_t last = 0;

    for_each_number(&last, threads, keep_number);
    return open_numbered(threads, last);
}

static void signal_one(const struct descendant *process, int signal)
{
    syscall(SYS_pidfd_send_signal, process->folder, signal, NULL, 0);
}

static void send_signal(const struct descendant *process, void *signal)
{
    signal_one(process, *(int *)signal);
}

void descendants_signal(int signal)
{
    descendants_visit(send_signal, &signal);
}

struct stopping {
    pid_t supervisor;
    bool is_complete;
};

/* A signal takes a moment, in which a parent that is inside wait() could still hear of this one. */
static void stop_unless_parent_is_awake(const struct descendant *process, void *context)
{
    struct stopping *stopping = context;
    bool is_top = process->parent == getpid() || process->parent == stopping->supervisor;
    char state = status_of(process->parent).state;

    if (!is_top && (state == 'R' || state == 'S'))
        stopping->is_complete = false;
    else if (process->pid != stopping->supervisor)
        signal_one(process, SIGSTOP);
}

bool descendants_stop(pid_t supervisor)
{
    struct stopping stopping = {supervisor, true};

    descendants_visit(stop_unless_parent_is_awake, &stopping);
    return stopping.is_complete;
}

void descendants_continue(void)
{
    visit_all(CHILDREN_FIRST, send_signal, &(int){SIGCONT});
}
