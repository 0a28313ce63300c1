/* Finds a process tree through /proc, for a keeper that has no pid namespace. */
#ifndef LUAEXEC_PROCESS_DESCENDANTS_H
#define LUAEXEC_PROCESS_DESCENDANTS_H

#include <stdint.h>
#include <sys/types.h>

struct descendant {
    pid_t pid;
    pid_t parent;
    int folder; /* its /proc entry, which goes on naming this process if the pid is reused */
};

/* Visits every process below the caller. One that is started meanwhile may be missed. */
void descendants_visit(void (*visit)(const struct descendant *, void *), void *context);

void descendant_signal(const struct descendant *process, int signal);
void descendants_signal(int signal);

#endif
