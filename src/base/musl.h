/*
 * What the sources use of glibc and musl lacks. CMake puts this before every file where the C
 * library is not glibc. Newer versions of musl have some of it, so their headers come first, and
 * their names are then taken over.
 */
#ifndef LUAEXEC_BASE_MUSL_H
#define LUAEXEC_BASE_MUSL_H

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The kernel's own structure has the mount's id, which musl's came without. */
#define statx           kernel_statx
#define statx_timestamp kernel_statx_timestamp
#include <linux/stat.h>

#ifndef RENAME_NOREPLACE
#define RENAME_NOREPLACE 1
#define RENAME_EXCHANGE  2
#endif
#ifndef MADV_POPULATE_WRITE
#define MADV_POPULATE_WRITE 23
#endif
#ifndef ALLPERMS
#define ALLPERMS 07777
#endif
#ifndef S_BLKSIZE
#define S_BLKSIZE 512
#endif
#ifndef TEMP_FAILURE_RETRY
#define TEMP_FAILURE_RETRY(call)                                                                   \
    __extension__({                                                                                \
        long outcome;                                                                              \
        while ((outcome = (call)) == -1 && errno == EINTR)                                         \
            continue;                                                                              \
        outcome;                                                                                   \
    })
#endif

#undef dirent64
#undef getdents64
#define dirent64                         dirent
#define getdents64(fd, entries, size)    syscall(SYS_getdents64, fd, entries, size)
#define renameat2(...)                   ((int)syscall(SYS_renameat2, __VA_ARGS__))
#define closefrom(first)                 musl_closefrom(first)
#define strerror_r(number, buffer, size) ((void)strerror_r(number, buffer, size), (buffer))

/* These take an int in musl, and an unsigned number in glibc. */
#define ioctl(fd, request, ...)    ioctl(fd, (int)(request), ##__VA_ARGS__)
#define getrlimit(resource, limit) getrlimit((int)(resource), limit)
#define setrlimit(resource, ...)   setrlimit((int)(resource), __VA_ARGS__)

static inline int statx(int folder, const char *path, int flags, unsigned mask,
                        struct statx *status)
{
    return (int)syscall(SYS_statx, folder, path, flags, mask, status);
}

/* A descriptor that stayed open could reach a command, so this fails as glibc's does. */
static inline void musl_closefrom(int first)
{
    if (syscall(SYS_close_range, first, ~0U, 0) < 0)
        abort();
}

/* It closes those that are open now, and so misses one that another thread opens meanwhile. */
static inline int posix_spawn_file_actions_addclosefrom_np(posix_spawn_file_actions_t *actions,
                                                           int first)
{
    DIR *folder = opendir("/proc/self/fd");
    int error = 0;

    if (!folder)
        return errno;
    for (const struct dirent *entry; !error && (entry = readdir(folder));) {
        int fd = (int)strtol(entry->d_name, NULL, 10);
        error = fd >= first ? posix_spawn_file_actions_addclose(actions, fd) : 0;
    }
    closedir(folder);
    return error;
}

/* The numbers are those of x86-64 and arm64. */
static inline const char *sigabbrev_np(int number)
{
    static const char *const NAMES[] = {
        NULL,   "HUP",  "INT",  "QUIT", "ILL",    "TRAP",   "ABRT",  "BUS",  "FPE",  "KILL", "USR1",
        "SEGV", "USR2", "PIPE", "ALRM", "TERM",   "STKFLT", "CHLD",  "CONT", "STOP", "TSTP", "TTIN",
        "TTOU", "URG",  "XCPU", "XFSZ", "VTALRM", "PROF",   "WINCH", "POLL", "PWR",  "SYS",
    };

    return number > 0 && number <= SIGSYS ? NAMES[number] : NULL;
}

#endif
