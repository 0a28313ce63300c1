#include "supervisor/main.h"

#include "base/fd.h"
#include "supervisor/traps.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { LISTENS = 1, BORROWS = 2 };

/* At 2, Yama lets only root look into a process. */
static bool can_look(void)
{
    char text[16];

    if (read_control(AT_FDCWD, "/proc/sys/kernel/yama/ptrace_scope", text, sizeof text) > 0 &&
        text[0] >= '2')
        return false;
    memset(text, 0, sizeof text);
    return readlink("/proc/self", text, sizeof text - 1) > 0 && strtol(text, NULL, 10) == getpid();
}

static bool can_read_memory(void)
{
    char byte = 0;
    const struct iovec own = {&byte, 1};

    return process_vm_readv(getpid(), &own, 1, &own, 1, 0) == 1;
}

/* Runs in a child, which a filter may kill for trying. */
static int try_all(void)
{
    if (!can_read_memory() || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 ||
        traps_install(&(struct supervision){0}, 0) < 0)
        return 0;
    long self = syscall(SYS_pidfd_open, getpid(), 0);
    return LISTENS | (syscall(SYS_pidfd_getfd, self, self, 0) >= 0 ? BORROWS : 0);
}

struct supervisor_support supervisor_probe(void)
{
    int status = 0;

    if (!can_look())
        return (struct supervisor_support){0};
    if (prctl(PR_GET_SECCOMP) == 0)
        return (struct supervisor_support){can_read_memory(), true};
    pid_t pid = (pid_t)syscall(SYS_clone, 0, NULL, NULL, NULL, NULL); /* with no exit signal */
    if (pid == 0)
        _exit(try_all());
    if (pid < 0 || TEMP_FAILURE_RETRY(waitpid(pid, &status, __WALL)) < 0 || !WIFEXITED(status))
        return (struct supervisor_support){0};
    return (struct supervisor_support){WEXITSTATUS(status) & LISTENS,
                                       WEXITSTATUS(status) & BORROWS};
}
