/* Finds the processes below the caller, through /proc. */
#ifndef LUAEXEC_BASE_DESCENDANTS_H
#define LUAEXEC_BASE_DESCENDANTS_H

#include "base/proc.h"

#include <stdbool.h>

struct descendant {
    pid_t pid;
    int folder; /* its /proc entry */
    struct process_status status;
};

typedef void descendant_visitor(const struct descendant *process, void *context);

/* For a caller that will not be in the /proc that it has later: keeps to this one. */
void descendants_use(int proc);

/* Visits every process below the caller. One that is started meanwhile may be missed. */
void descendants_visit(descendant_visitor *visit, void *context);

/* Opens that thread's /proc entry. */
int descendant_last_thread(const struct descendant *process);

void descendants_signal(int signal);

/* Returns whether it has found any that was alive. */
bool descendants_kill_all_but(pid_t spared);

/*
 * A child is stopped only while its parent is, so that a shell never sees its jobs stopped.
 * The supervisor goes on, since a stop would spoil its answer to a call. Returns false if
 * some have to wait for another call.
 */
bool descendants_stop(pid_t supervisor);
void descendants_continue(void);

#endif
