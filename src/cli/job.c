/*
 * Runs a program as a job, as a shell does. The kernel drops the SIGTSTP of a process that leads
 * its own session, so without this a wrapped agent could not be suspended.
 */
#include "cli/job.h"

#include "binding/binding.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { CANNOT_EXECUTE = 126, NOT_FOUND = 127 };

static _Noreturn void become_job(char **argv, bool has_terminal)
{
    sigset_t none;

    if (has_terminal && setpgid(0, 0) == 0)
        tcsetpgrp(STDIN_FILENO, getpid());
    (void)signal(SIGPIPE, SIG_DFL);
    (void)signal(SIGXFSZ, SIG_DFL);
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    execvp(argv[0], argv);
    int reason = errno;
    dprintf(STDERR_FILENO, "luaexec: %s: %s\n", argv[0],
            reason == ENOENT ? "not found on PATH" : strerror(reason));
    _exit(reason == ENOENT ? NOT_FOUND : CANNOT_EXECUTE);
}

/* Returns the job's wait status. Without a terminal it shares our group, and so our signals. */
static int attend(pid_t job, bool has_terminal, const sigset_t *blocked, const char *notice)
{
    for (;;) {
        int status = 0;
        int signal = sigwaitinfo(blocked, NULL);
        if (signal > 0 && signal != SIGCHLD && has_terminal)
            kill(-job, signal);
        while (waitpid(job, &status, WNOHANG | WUNTRACED) == job) {
            if (!WIFSTOPPED(status))
                return status;
            if (has_terminal)
                (void)!write(STDOUT_FILENO, notice, strlen(notice));
        }
    }
}

int lead_job(lua_State *L)
{
    static const int signals[] = {SIGCHLD, SIGCONT, SIGHUP, SIGINT, SIGQUIT, SIGTTOU};
    const char *notice = luaL_checkstring(L, 1);
    int count = lua_gettop(L);
    char **argv = lua_newuserdatauv(L, (size_t)count * sizeof *argv, 0);
    bool has_terminal = tcgetpgrp(STDIN_FILENO) == getpgrp();
    sigset_t blocked;

    luaL_checkstring(L, 2);
    for (int i = 2; i <= count; i++)
        argv[i - 2] = (char *)luaL_checkstring(L, i);
    argv[count - 1] = NULL;
    sigemptyset(&blocked);
    for (size_t i = 0; i < sizeof signals / sizeof *signals; i++)
        sigaddset(&blocked, signals[i]);
    sigprocmask(SIG_BLOCK, &blocked, NULL);
    pid_t job = fork();
    if (job == 0)
        become_job(argv, has_terminal);
    if (job < 0)
        return push_errno(L, "start", argv[0]);
    int status = attend(job, has_terminal, &blocked, notice);
    if (WIFSIGNALED(status)) {
        sigprocmask(SIG_UNBLOCK, &blocked, NULL);
        (void)raise(WTERMSIG(status));
    }
    lua_pushinteger(L, WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status));
    return 1;
}
