/* Starts and ends the relay, a program of its own that this one carries; see src/net. */
#include "base/fd.h"
#include "base/program.h"
#include "binding/binding.h"
#include "binding/embedded.h"
#include "keeper/clone.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

/* It keeps every signal blocked, and gets none of luaexec's memory, variables or descriptors. */
static _Noreturn void become_relay(int program, int channel)
{
    char *const argv[] = {"luaexec-relay", NULL};
    char *const no_variables[] = {NULL};
    int out_of_the_way = fcntl(program, F_DUPFD_CLOEXEC, 3);

    channel = fcntl(channel, F_DUPFD_CLOEXEC, 3);
    if (dup2(channel, 0) >= 0 && dup2(channel, 1) >= 0 && dup2(channel, 2) >= 0)
        fexecve(out_of_the_way, argv, no_variables);
    _exit(errno);
}

static int spawn_relay(int *channel, struct error *err)
{
    const struct embedded *image = find_embedded("relay");
    SCOPED int program = program_in_memory(image->data, image->size, "the relay", err);
    int ends[2];

    if (program < 0)
        return -1;
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, ends) < 0)
        return fail(err, "make a socket pair");
    *channel = ends[0];
    pid_t pid = clone_quietly(0);
    if (pid == 0)
        become_relay(program, ends[1]);
    fd_close(&ends[1]); /* which leaves room for the pidfd */
    int pidfd = pid < 0 ? -1 : (int)syscall(SYS_pidfd_open, pid, 0);
    if (pidfd < 0) {
        fail(err, "start a process");
        fd_close(channel);
        if (pid > 0)
            waitpid(pid, NULL, __WALL);
    }
    return pidfd;
}

static int start_relay(lua_State *L)
{
    int *channel = push_descriptor(L);
    int *process = push_descriptor(L);
    struct error err;

    *process = spawn_relay(channel, &err);
    return *process < 0 ? push_error(L, &err) : 2;
}

static int end_relay(lua_State *L)
{
    int process = check_descriptor(L, 1);
    siginfo_t info = {0};

    syscall(SYS_pidfd_send_signal, process, SIGKILL, NULL, 0);
    while (waitid(P_PIDFD, (id_t)process, &info, WEXITED | __WALL) < 0 && errno == EINTR)
        continue;
    lua_pushinteger(L, info.si_code == CLD_EXITED ? info.si_status : -info.si_status);
    return 1;
}

void bind_relay(lua_State *L)
{
    static const luaL_Reg functions[] = {
        {"start_relay", start_relay},
        {"end_relay", end_relay},
        {NULL, NULL},
    };

    luaL_setfuncs(L, functions, 0);
}
