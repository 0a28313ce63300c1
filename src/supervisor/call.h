/*
 * A system call that the kernel holds for the supervisor.
 *
 * The command's own Landlock layer lets it change no file, and the supervisor's lets it change what
 * the policy allows. So the supervisor makes each change itself, on what it has checked, and a call
 * that it lets go on can do no harm, however its arguments are rewritten.
 *
 * Like the keeper, the supervisor makes only system calls. Its working folder is /proc.
 * Functions in this folder return a negated errno, since that is what a call gets.
 */
#ifndef LUAEXEC_SUPERVISOR_CALL_H
#define LUAEXEC_SUPERVISOR_CALL_H

#include "base/records.h"
#include "sandbox/layout.h"

#include <linux/seccomp.h>
#include <stdbool.h>
#include <sys/types.h>

enum { LISTENER_FD, KEEPER_FD, HOST_FD, CHILDREN_FD };

/* What a handler returns in place of a result or a negated errno. */
enum { GO_ON = -5000, ANSWERED = -5001 };

/* The parts of the layout that calls are judged by. */
struct terms {
    struct supervision options;
    struct records trees;
    struct records guards;
    struct records programs;
    const char *workspace; /* if changes there are recorded */
    const char *git_folder;
};

struct call {
    uint64_t id;
    pid_t thread;
    int number;
    uint64_t arguments[6];
    const struct terms *terms;
};

/* A system call's result, or its negated errno. */
long outcome_of(long result);

/* Whether the caller still waits, so that what was read under its pid was its own. */
bool call_is_waiting(const struct call *call);

void call_answer(const struct call *call, long outcome);

/* Gives the caller `fd`, and returns its number there. */
long call_give(const struct call *call, int fd, bool closes_on_exec);

/* Gives the caller `fd` as its result, under `number` unless that is -1. */
long call_answer_with(const struct call *call, int fd, bool closes_on_exec, int number);

int call_read(const struct call *call, uint64_t address, void *data, size_t size);

/* Returns the string's length. */
long call_read_text(const struct call *call, uint64_t address, char *text, size_t capacity);

/* Of the caller's /proc/PID/status; -1 if it is gone. */
struct caller_status {
    pid_t process;
    int umask;
    bool has_signal; /* that it would be woken for */
};

struct caller_status call_status(const struct call *call);

/* A descriptor for the same open file as the caller's `fd`. */
int call_borrow(const struct call *call, int fd);

/* Gives the supervisor the caller's umask. */
void call_take_umask(const struct call *call);

#endif
