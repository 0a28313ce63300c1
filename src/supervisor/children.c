#include "supervisor/children.h"

#include "base/descendants.h"
#include "base/fd.h"
#include "supervisor/call.h"
#include "supervisor/main.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

enum { KILL_ROUND_MS = 5 };

static struct {
    pid_t keeper;
    pid_t first;
    int wait_status;
    bool has_news;
    bool are_gone;
} children;

int children_adopt(bool has_namespaces)
{
    children.keeper = getppid();
    if (prctl(PR_SET_PDEATHSIG, has_namespaces ? SIGKILL : SIGCHLD) < 0)
        return -1;
    return prctl(PR_SET_CHILD_SUBREAPER, 1);
}

int children_watch(pid_t first)
{
    sigset_t wanted;

    children.first = first;
    sigemptyset(&wanted);
    sigaddset(&wanted, SIGCHLD);
    return signalfd(-1, &wanted, SFD_CLOEXEC | SFD_NONBLOCK);
}

_Noreturn void children_end(int proc)
{
    descendants_use(proc);
    for (pid_t pid; (pid = waitpid(-1, NULL, WNOHANG | __WALL)) >= 0;) {
        if (pid == 0) {
            descendants_signal(SIGKILL);
            poll(NULL, 0, KILL_ROUND_MS);
        }
    }
    _exit(1);
}

bool children_reap(void)
{
    struct signalfd_siginfo received;
    int status;
    pid_t pid;

    (void)!read(CHILDREN_FD, &received, sizeof received);
    if (getppid() != children.keeper)
        children_end(open(".", O_PATH | O_CLOEXEC));
    while ((pid = waitpid(-1, &status, WNOHANG | WUNTRACED | __WALL)) > 0) {
        if (WIFSTOPPED(status)) {
            /* There is no shell above the command that could take it up again after a Ctrl-Z. */
            if (pid == children.first && WSTOPSIG(status) == SIGTSTP)
                kill(-pid, SIGCONT);
        } else if (pid == children.first) {
            children.first = 0;
            children.wait_status = status;
            children.has_news = true;
        }
    }
    children.are_gone = pid < 0;
    return children.has_news;
}

void children_report(void)
{
    const struct news news = {children.wait_status, children.are_gone};

    if (children.has_news)
        (void)send_message(KEEPER_FD, &news, sizeof news, NULL);
    children.has_news = false;
    if (children.are_gone)
        _exit(0);
}
