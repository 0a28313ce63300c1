/* Finds a process tree through /proc, for a keeper that has no pid namespace. */
#ifndef LUAEXEC_KEEPER_DESCENDANTS_H
#define LUAEXEC_KEEPER_DESCENDANTS_H

#include <stdbool.h>
#include <sys/types.h>

struct descendant {
    pid_t pid;
    pid_t parent;
    int folder; /* its /proc entry, which goes on naming this process if the pid is reused */
};

typedef void descendant_visitor(const struct descendant *process, void *context);

/* Visits every process below the caller. One that is started meanwhile may be missed. */
void descendants_visit(descendant_visitor *visit, void *context);

/* Opens that thread's /proc entry. */
int descendant_last_thread(const struct descendant *process);

void descendants_signal(int signal);

/*
 * A child is stopped only while its parent is, so that a shell never sees its jobs stopped.
 * The supervisor goes on, since a stop would spoil its answer to a call. Returns false if
 * some have to wait for another call.
 */
bool descendants_stop(pid_t supervisor);
void descendants_continue(void);

#endif
