/* The process that holds a world. Like a keeper, it makes only system calls. */
#include "keeper/world.h"

#include "base/descendants.h"
#include "base/proc.h"
#include "base/util.h"
#include "keeper/clone.h"
#include "sandbox/tree.h"
#include "supervisor/roster.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define IDLE_LIFE (30 * SECOND)

/* Nothing tells a process that it has inherited another, so it has to look. */
enum { TICK_MS = 200 };

enum { KILL_ROUNDS = 1000, KILL_ROUND_MS = 5 };

enum { LISTENER, FOLDER };

struct holder {
    const char *name;
    ino_t socket;
    bool has_namespaces;
    struct welcome welcome;
    struct fd_list parts;
    int events;
    size_t members;
    int64_t idle_since;
};

static void keep_only(const struct world_address *address)
{
    int listener = fcntl(address->listener, F_DUPFD, 3);
    int folder = fcntl(address->folder, F_DUPFD, 3);

    if (dup2(listener, LISTENER) < 0 || dup2(folder, FOLDER) < 0 || chdir("/") < 0)
        _exit(1);
    closefrom(FOLDER + 1);
}

static int open_namespace(struct holder *self, const char *path)
{
    return fd_list_add(&self->parts, open(path, O_RDONLY | O_CLOEXEC));
}

/* Its own mount namespace gives it the right to open a /proc. */
static int make_namespaces(struct holder *self, const struct isolation *isolation,
                           const struct identity *outside, struct error *err)
{
    int names = fd_list_add(&self->parts, memfd_create("names", MFD_CLOEXEC));

    if (names < 0 || fcntl(names, F_SETFL, O_APPEND) < 0)
        return fail(err, "make the world's list of names");
    if (namespaces_enter(isolation, outside, &self->parts, err) < 0) {
        err->kind = ERROR_UNAVAILABLE;
        return -1;
    }
    if (open_namespace(self, "/proc/self/ns/user") < 0 ||
        open_namespace(self, "/proc/self/ns/net") < 0 ||
        open_namespace(self, "/proc/self/ns/pid") < 0)
        return fail(err, "open the world's namespaces");
    return 0;
}

/* It is a copy of the host, secrets included. */
static int build(struct holder *self, const struct isolation *isolation,
                 const struct identity *outside, struct error *err)
{
    if (fd_list_add(&self->parts, roster_create()) < 0)
        return fail(err, "make the world's roster");
    if (isolation->namespaces && make_namespaces(self, isolation, outside, err) < 0)
        return -1;
    if (proc_retitle("luaexec world") < 0 || prctl(PR_SET_DUMPABLE, 0) < 0)
        return fail(err, "make the world's holder unreadable");
    return 0;
}

static int send_welcome(const struct holder *self, int line)
{
    struct welcome welcome = self->welcome;
    struct fd_list parts = self->parts;
    bool needs_proc = self->has_namespaces && !welcome.has_failed;
    SCOPED int proc = needs_proc ? fd_list_add(&parts, tree_open("proc")) : -1;

    if (needs_proc && proc < 0) {
        welcome.has_failed = fail(&welcome.error, "mount /proc") < 0;
        welcome.error.kind = errno == EPERM ? ERROR_UNAVAILABLE : ERROR_SETUP;
    }
    return send_message(line, &welcome, sizeof welcome, welcome.has_failed ? NULL : &parts);
}

static bool admit(struct holder *self)
{
    SCOPED int line = accept4(LISTENER, NULL, NULL, SOCK_CLOEXEC);
    struct epoll_event leaving = {EPOLLIN, {.fd = line}};

    if (line < 0)
        return false;
    if (send_welcome(self, line) == 0 &&
        epoll_ctl(self->events, EPOLL_CTL_ADD, line, &leaving) == 0) {
        self->members++;
        fd_take(&line);
    }
    return true;
}

static bool has_children(void)
{
    pid_t pid;

    while ((pid = waitpid(-1, NULL, WNOHANG | __WALL)) > 0)
        continue;
    return pid == 0;
}

/* If they cannot be caught, the holder's own end takes the whole namespace along. */
static void kill_orphans(void)
{
    for (int round = 0; has_children(); round++) {
        if (round == KILL_ROUNDS)
            _exit(1);
        descendants_signal(SIGKILL);
        poll(NULL, 0, KILL_ROUND_MS);
    }
}

static ino_t inode_at(const char *name)
{
    struct stat status;

    return fstatat(FOLDER, name, &status, AT_SYMLINK_NOFOLLOW) == 0 ? status.st_ino : 0;
}

static bool is_told_to_end(void)
{
    sigset_t pending;

    return sigpending(&pending) == 0 && sigismember(&pending, SIGTERM);
}

static bool is_needed(const struct holder *self)
{
    return self->members > 0 || (now_ns() < self->idle_since + IDLE_LIFE && !is_told_to_end() &&
                                 inode_at(self->name) == self->socket);
}

static void serve(struct holder *self)
{
    do {
        struct epoll_event event = {0};
        int count = epoll_wait(self->events, &event, 1, TICK_MS);
        kill_orphans();
        if (count > 0 && event.data.fd != LISTENER) {
            close(event.data.fd);
            self->members--;
            self->idle_since = now_ns();
        } else if (count > 0 && !admit(self)) {
            poll(NULL, 0, KILL_ROUND_MS); /* it is short of descriptors */
        }
    } while (is_needed(self));
}

static void raise_open_files(void)
{
    struct rlimit limit;

    if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
}

static _Noreturn void hold(const struct world_address *address, const struct isolation *isolation,
                           const struct identity *outside)
{
    struct holder self = {.name = address->name, .has_namespaces = isolation->namespaces};
    struct epoll_event knock = {EPOLLIN, {.fd = LISTENER}};
    struct error *err = &self.welcome.error;

    keep_only(address);
    setsid();
    prctl(PR_SET_NAME, "world");
    raise_open_files();
    self.socket = inode_at(self.name);
    self.idle_since = now_ns();
    self.events = epoll_create1(EPOLL_CLOEXEC);
    if (epoll_ctl(self.events, EPOLL_CTL_ADD, LISTENER, &knock) < 0)
        self.welcome.has_failed = fail(err, "wait for the world's keepers") < 0;
    else
        self.welcome.has_failed = build(&self, isolation, outside, err) < 0;
    if (!self.welcome.has_failed)
        serve(&self);
    if (inode_at(self.name) == self.socket)
        unlinkat(FOLDER, self.name, 0);
    while (self.welcome.has_failed && admit(&self))
        continue;
    _exit(0);
}

/* The go-between runs in the host's memory, which is thus copied only once. */
static __attribute__((noinline)) int start_orphan(const struct world_address *address,
                                                  const struct isolation *isolation)
{
    const struct identity outside = {.uid = geteuid(), .gid = getegid()};
    int status = 0;

    /* NOLINTBEGIN(clang-analyzer-*fork): the child makes only system calls, on its own frames */
    pid_t between = vfork();
    if (between == 0) {
        pid_t pid = clone_quietly(namespaces_clone_flags(isolation));
        if (pid == 0)
            hold(address, isolation, &outside);
        _exit(pid < 0 ? errno : 0);
    }
    /* NOLINTEND(clang-analyzer-*fork) */
    if (between < 0)
        return -1;
    while (waitpid(between, &status, 0) < 0 && errno == EINTR)
        continue;
    errno = WEXITSTATUS(status);
    return errno ? -1 : 0;
}

int world_found(const struct world_address *address, const struct isolation *isolation,
                struct error *err)
{
    return start_orphan(address, isolation) < 0 ? clone_failure(isolation->namespaces, err) : 0;
}
