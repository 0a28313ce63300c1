#include "keeper/clone.h"

#include <errno.h>
#include <signal.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The raw call, because the C library leaves open the two signals that it reserves. */
static uint64_t swap_signal_mask(uint64_t mask)
{
    uint64_t before = 0;

    syscall(SYS_rt_sigprocmask, SIG_SETMASK, &mask, &before, sizeof mask);
    return before;
}

pid_t clone_quietly(unsigned long flags)
{
    uint64_t before = swap_signal_mask(UINT64_MAX);
    pid_t pid = (pid_t)syscall(SYS_clone, flags, NULL, NULL, NULL, NULL); /* with no exit signal */
    if (pid != 0)
        swap_signal_mask(before);
    return pid;
}

int clone_failure(bool makes_namespaces, struct error *err)
{
    if (!makes_namespaces || errno == EAGAIN || errno == ENOMEM || errno == EMFILE)
        return fail(err, "start a process");
    fail(err, "make a user namespace");
    err->kind = ERROR_UNAVAILABLE;
    return -1;
}

/* With 0, 1 and 2 taken, no later descriptor can be in the way of a command's streams. */
void keep_only_channel(int channel)
{
    for (int fd = 0; fd < 3; fd++) {
        if (dup2(channel, fd) < 0)
            _exit(1);
    }
    closefrom(3);
}
