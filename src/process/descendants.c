#include "process/descendants.h"

#include "base/fd.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdalign.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Bounds a walk through pids that are reused as it goes. Deeper trees die from the top down. */
enum { MAX_DEPTH = 4096 };

/* "PID (NAME) STATE PARENT ...", where the name may hold anything. 0 if the process is gone. */
static pid_t read_parent(int folder, const char *path)
{
    char status[128];

    if (read_control(folder, path, status, sizeof status) < 0)
        return 0;
    const char *name_end = strrchr(status, ')');
    return name_end && strlen(name_end) > 4 ? (pid_t)strtol(name_end + 4, NULL, 10) : 0;
}

static bool leads_to(int proc, pid_t pid, pid_t ancestor)
{
    char path[32];

    for (int depth = 0; pid > 1 && pid != ancestor && depth < MAX_DEPTH; depth++) {
        (void)snprintf(path, sizeof path, "%d/stat", pid);
        pid = read_parent(proc, path);
    }
    return pid == ancestor;
}

static void consider(int proc, const char *name, void (*visit)(const struct descendant *, void *),
                     void *context)
{
    struct descendant process = {.pid = (pid_t)strtol(name, NULL, 10)};

    if (process.pid <= 1)
        return;
    SCOPED int folder = openat(proc, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    process.folder = folder;
    process.parent = folder < 0 ? 0 : read_parent(folder, "stat");
    if (leads_to(proc, process.parent, getpid()))
        visit(&process, context);
}

void descendants_visit(void (*visit)(const struct descendant *, void *), void *context)
{
    SCOPED int proc = open("/proc", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    alignas(struct dirent64) char entries[8192];
    ssize_t size;

    while ((size = getdents64(proc, entries, sizeof entries)) > 0) {
        for (ssize_t offset = 0; offset < size;) {
            const struct dirent64 *entry = (const struct dirent64 *)(entries + offset);
            consider(proc, entry->d_name, visit, context);
            offset += entry->d_reclen;
        }
    }
}

void descendant_signal(const struct descendant *process, int signal)
{
    syscall(SYS_pidfd_send_signal, process->folder, signal, NULL, 0);
}

static void send_signal(const struct descendant *process, void *signal)
{
    descendant_signal(process, *(int *)signal);
}

void descendants_signal(int signal)
{
    descendants_visit(send_signal, &signal);
}
