#include "library/server.h"

#include "base/fd.h"
#include "base/util.h"
#include "library/program.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

/* How long a server may take to exit before it is killed, which ends its commands too. */
#define PATIENCE (10 * SECOND)

/* What the server starts with. */
struct start {
    const char *policy;
    int socket;
    int diagnostics;
};

/* A host that has closed its standard streams may still write to their numbers, or reopen them. */
static int lift(int fd)
{
    if (fd < 0 || fd > STDERR_FILENO)
        return fd;
    SCOPED int low = fd;
    return fcntl(low, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
}

static int connect_pair(int *ours, int *theirs, struct error *err)
{
    int ends[2] = {-1, -1};

    (void)socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends);
    *ours = lift(ends[0]);
    *theirs = lift(ends[1]);
    return *ours < 0 || *theirs < 0 ? fail(err, "make a socket pair") : 0;
}

/* In a session of its own, Ctrl-C reaches the host alone, which decides what it means. */
static void leave_signals_behind(posix_spawnattr_t *attributes)
{
    sigset_t signals;

    posix_spawnattr_setflags(attributes,
                             POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETSIGMASK);
    sigfillset(&signals);
    posix_spawnattr_setsigdefault(attributes, &signals);
    sigemptyset(&signals);
    posix_spawnattr_setsigmask(attributes, &signals);
}

/* No source is below 3, so none is overwritten before its turn. Returns an error number. */
static int arrange_descriptors(posix_spawn_file_actions_t *actions, const struct start *start,
                               int program)
{
    const int sources[] = {start->socket, start->socket, start->diagnostics, program};
    int error = 0;

    for (int fd = 0; fd < (int)LENGTH(sources) && !error; fd++)
        error = posix_spawn_file_actions_adddup2(actions, sources[fd], fd);
    return error ? error : posix_spawn_file_actions_addclosefrom_np(actions, LENGTH(sources));
}

/* Consumes `opened`. posix_spawn() copies no page tables, so the host's size costs nothing. */
static pid_t spawn(int opened, const struct start *start, struct error *err)
{
    char *const argv[] = {"luaexec", "serve", "--", (char *)start->policy, NULL};
    SCOPED int program = lift(opened);
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    pid_t pid = -1;

    posix_spawn_file_actions_init(&actions);
    posix_spawnattr_init(&attributes);
    leave_signals_behind(&attributes);
    int error = arrange_descriptors(&actions, start, program);
    if (!error)
        error = posix_spawn(&pid, "/proc/self/fd/3", &actions, &attributes, argv, environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    errno = error;
    return error ? fail(err, "start the luaexec program through /proc/self/fd") : pid;
}

static pid_t spawn_either_copy(const struct start *start, struct error *err)
{
    int program = program_open_embedded(err);
    pid_t pid = program < 0 ? -1 : spawn(program, start, err);

    if (pid < 0 && (program = program_open_installed()) >= 0)
        pid = spawn(program, start, err);
    return pid;
}

/* A server that has already failed may have been reaped for the host: that is ESRCH. */
static int watch(struct server *server, pid_t pid, struct error *err)
{
    server->pidfd = lift((int)syscall(SYS_pidfd_open, pid, 0));
    if (server->pidfd >= 0 || errno == ESRCH)
        return 0;
    fail(err, "open a pidfd");
    shutdown(server->socket, SHUT_RDWR);
    while (waitpid(pid, NULL, 0) < 0 && errno == EINTR)
        continue;
    return -1;
}

int server_start(struct server *server, const char *policy, struct error *err)
{
    struct start start = {.policy = policy, .socket = -1, .diagnostics = -1};
    pid_t pid = -1;

    *server = (struct server){.socket = -1, .diagnostics = -1, .pidfd = -1};
    if (connect_pair(&server->socket, &start.socket, err) == 0 &&
        connect_pair(&server->diagnostics, &start.diagnostics, err) == 0)
        pid = spawn_either_copy(&start, err);
    fd_close(&start.socket);
    fd_close(&start.diagnostics);
    if (pid >= 0 && watch(server, pid, err) == 0)
        return 0;
    server_forget(server);
    return -1;
}

/* Keeps the end of what is waiting on its stderr. Returns false once that is closed. */
static bool hear_diagnostics(struct server *server)
{
    char heard[sizeof server->last_words / 4];
    ssize_t size;

    while ((size = recv(server->diagnostics, heard, sizeof heard, MSG_DONTWAIT)) > 0) {
        size_t had = strlen(server->last_words);
        size_t kept = min_size(had, sizeof server->last_words - 1 - (size_t)size);
        memmove(server->last_words, server->last_words + had - kept, kept);
        memcpy(server->last_words + kept, heard, (size_t)size);
        server->last_words[kept + (size_t)size] = '\0';
    }
    return size < 0 && errno == EAGAIN;
}

/* Waits until `fd` is readable. A server whose stderr nobody read would block on it. */
static bool await(struct server *server, int fd, int64_t deadline)
{
    struct pollfd watched[] = {{fd, POLLIN, 0}, {server->diagnostics, POLLIN, 0}};
    struct timespec storage;

    while (!watched[0].revents) {
        int count = ppoll(watched, LENGTH(watched), time_until(deadline, &storage), NULL);
        if (count == 0 || (count < 0 && errno != EINTR))
            return false;
        if (watched[1].revents && !hear_diagnostics(server))
            watched[1].fd = -1;
    }
    return true;
}

size_t server_receive(struct server *server, char *data, size_t capacity)
{
    if (!await(server, server->socket, NEVER))
        return 0;
    ssize_t size = recv(server->socket, data, capacity, MSG_DONTWAIT);
    return size < 0 ? 0 : (size_t)size;
}

void server_dismiss(const struct server *server)
{
    shutdown(server->socket, SHUT_WR);
}

/* A host that ignores SIGCHLD, or waits for any child, leaves no status to report. */
static void describe(const siginfo_t *info, char *ending, size_t capacity)
{
    if (info->si_pid == 0)
        (void)snprintf(ending, capacity, "has ended");
    else if (info->si_code == CLD_EXITED)
        (void)snprintf(ending, capacity, "exited with %d", info->si_status);
    else
        (void)snprintf(ending, capacity, "was killed by signal %d", info->si_status);
}

void server_reap(struct server *server, char *ending, size_t capacity)
{
    siginfo_t info = {0};

    shutdown(server->socket, SHUT_RDWR);
    if (server->pidfd >= 0 && !await(server, server->pidfd, now_ns() + PATIENCE))
        syscall(SYS_pidfd_send_signal, server->pidfd, SIGKILL, NULL, 0);
    while (waitid(P_PIDFD, (id_t)server->pidfd, &info, WEXITED) < 0 && errno == EINTR)
        continue;
    hear_diagnostics(server);
    describe(&info, ending, capacity);
}

void server_forget(struct server *server)
{
    fd_close(&server->socket);
    fd_close(&server->diagnostics);
    fd_close(&server->pidfd);
}
