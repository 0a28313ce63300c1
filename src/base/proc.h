/* What /proc says of processes. Like base/fd.h, it is safe after a raw clone. */
#ifndef LUAEXEC_BASE_PROC_H
#define LUAEXEC_BASE_PROC_H

#include <stdint.h>
#include <sys/types.h>

/* All zero if the process is gone. */
struct process_status {
    char name[16];
    char state;
    pid_t parent;
    pid_t group;
    uint64_t threads;
    uint64_t ticks; /* of CPU time, with that of the children it has reaped */
    uint64_t resident_pages;
    uint64_t started; /* with the pid, it names one process for good */
};

/* `proc` is a descriptor of /proc, or of a process's list of threads. */
struct process_status proc_status(int proc, pid_t pid);

/* The entry goes on naming this process if the pid is reused, and serves as a pidfd for signals. */
int proc_open(int proc, pid_t pid);

struct process_status proc_status_of(int entry);

int proc_signal(int entry, int signal);

void proc_for_each(int proc, void (*take)(void *context, pid_t pid), void *context);

/* Replaces the caller's command line, which anyone who sees the process can read. */
int proc_retitle(const char *title);

#endif
