#include "base/proc.h"

#include "base/fd.h"
#include "base/util.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdalign.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The fields of /proc/PID/stat, by the numbers that proc(5) gives them. */
enum stat_field {
    STAT_STATE = 3,
    STAT_PARENT = 4,
    STAT_GROUP = 5,
    STAT_USER_TIME = 14,
    STAT_CHILDREN_SYSTEM_TIME = 17,
    STAT_THREADS = 20,
    STAT_STARTED = 22,
    STAT_RESIDENT_PAGES = 24,
    STAT_ARGUMENTS = 48,
    STAT_ARGUMENTS_END = 49,
};

enum { LONGEST_STAT = 1280 };

/* "PID (NAME) STATE PARENT ...", where the name may hold anything. */
static const char *find_field(const char *stat, enum stat_field wanted)
{
    const char *cursor = strrchr(stat, ')');

    for (unsigned field = STAT_STATE; cursor && field <= wanted; field++)
        cursor = strchr(cursor + 1, ' ');
    return cursor ? cursor + 1 : "";
}

static uint64_t number_in(const char *stat, enum stat_field field)
{
    return strtoull(find_field(stat, field), NULL, 10);
}

static struct process_status read_status(int folder, const char *path)
{
    char stat[LONGEST_STAT];

    if (read_control(folder, path, stat, sizeof stat) <= 0 || !*find_field(stat, STAT_STATE))
        return (struct process_status){0};
    struct process_status status = {
        .state = *find_field(stat, STAT_STATE),
        .parent = (pid_t)number_in(stat, STAT_PARENT),
        .group = (pid_t)number_in(stat, STAT_GROUP),
        .threads = number_in(stat, STAT_THREADS),
        .resident_pages = number_in(stat, STAT_RESIDENT_PAGES),
        .started = number_in(stat, STAT_STARTED),
    };
    for (enum stat_field field = STAT_USER_TIME; field <= STAT_CHILDREN_SYSTEM_TIME; field++)
        status.ticks += number_in(stat, field);
    const char *name = stat + strcspn(stat, "(") + 1;
    memcpy(status.name, name,
           min_size((size_t)(strrchr(stat, ')') - name), sizeof status.name - 1));
    return status;
}

struct process_status proc_status(int proc, pid_t pid)
{
    char path[32];

    (void)snprintf(path, sizeof path, "%d/stat", pid);
    return read_status(proc, path);
}

int proc_open(int proc, pid_t pid)
{
    char name[16];

    (void)snprintf(name, sizeof name, "%d", pid);
    return openat(proc, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

struct process_status proc_status_of(int entry)
{
    return read_status(entry, "stat");
}

int proc_signal(int entry, int signal)
{
    return (int)syscall(SYS_pidfd_send_signal, entry, signal, NULL, 0);
}

void proc_for_each(int proc, void (*take)(void *context, pid_t pid), void *context)
{
    SCOPED int folder = openat(proc, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    alignas(struct dirent64) char entries[8192];
    long size;

    while ((size = syscall(SYS_getdents64, folder, entries, sizeof entries)) > 0) {
        for (long offset = 0; offset < size;) {
            const struct dirent64 *entry = (const struct dirent64 *)(entries + offset);
            pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
            if (pid > 0)
                take(context, pid);
            offset += entry->d_reclen;
        }
    }
}

/* The last byte stays a NUL, or the kernel would go on into the variables. */
int proc_retitle(const char *title)
{
    char stat[LONGEST_STAT];

    if (read_control(AT_FDCWD, "/proc/self/stat", stat, sizeof stat) < 0)
        return -1;
    uint64_t start = number_in(stat, STAT_ARGUMENTS);
    size_t size = number_in(stat, STAT_ARGUMENTS_END) - start;
    errno = ENODATA;
    if (size == 0)
        return -1;
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): only the kernel knows where they are */
    memcpy(memset((void *)(uintptr_t)start, 0, size), title, min_size(strlen(title), size - 1));
    return 0;
}
