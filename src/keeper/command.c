#include "keeper/command.h"

#include "base/util.h"
#include "keeper/exec.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

/* Shared with the child, which runs in the keeper's memory until it execs. */
struct child {
    struct command *command;
    const struct sandbox *box;
    char **argv;
    char **envp;
    char *few_words[128];
    int stdio[3];
    int terminal; /* the command's side, or -1 */
    struct error *err;
    volatile bool failed;
};

static char **collect(char **list, const struct records *records, enum launch_tag tag)
{
    FOR_EACH_RECORD (char, text, records, tag)
        *list++ = text;
    *list++ = NULL;
    return list;
}

static int build_lists(struct child *child, enum launch_tag words)
{
    const struct records *records = &child->command->records;
    size_t count = records_count(records, words) + records_count(records, LAUNCH_VARIABLE) + 2;

    child->argv = child->few_words;
    if (count > LENGTH(child->few_words))
        child->argv = mmap(NULL, count * sizeof(char *), PROT_READ | PROT_WRITE,
                           MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (child->argv == MAP_FAILED)
        return fail(child->err, "list the arguments");
    child->envp = collect(child->argv, records, words);
    collect(child->envp, records, LAUNCH_VARIABLE);
    return 0;
}

/* Opened inside the sandbox, so that the terminal has a name there. */
static int open_terminal(struct command *command, struct child *child)
{
    const int flags = O_RDWR | O_NOCTTY | O_CLOEXEC;
    int locked = 0;

    if (child->terminal < 0) {
        int master = fd_list_add(&command->terminal, open("/dev/ptmx", flags | O_NONBLOCK));
        if (master < 0 || ioctl(master, TIOCSPTLCK, &locked) < 0 ||
            ioctl(master, TIOCSWINSZ, &command->launch.window) < 0)
            return -1;
        child->terminal = ioctl(master, TIOCGPTPEER, flags);
    }
    return child->terminal;
}

/* A folder of the host's would be a way around every mount. */
static int check_passed(int fd)
{
    struct stat status;

    if (fstat(fd, &status) < 0)
        return -1;
    errno = EISDIR;
    return S_ISDIR(status.st_mode) ? -1 : fd;
}

static int open_streams(struct command *command, struct child *child)
{
    static const char *const names[] = {"stdin", "stdout", "stderr"};
    size_t passed = 0;

    for (int i = 0; i < 3; i++) {
        enum stream_kind kind = command->launch.streams[i];
        child->stdio[i] = kind == STREAM_PASSED     ? check_passed(command->passed.fds[passed++])
                          : kind == STREAM_TERMINAL ? open_terminal(command, child)
                                                    : open("/dev/null", O_RDWR | O_CLOEXEC);
        if (child->stdio[i] < 0)
            return fail(child->err, "open the command's %s", names[i]);
    }
    return 0;
}

static void find_cgroups(struct command *command)
{
    size_t streams = 0;

    for (int i = 0; i < 3; i++)
        streams += command->launch.streams[i] == STREAM_PASSED;
    for (size_t i = streams; i < command->passed.count; i++)
        fd_list_add(&command->cgroups.parents, command->passed.fds[i]);
    command->cgroups.name = records_next(&command->records, LAUNCH_CGROUP, NULL);
}

static int receive_launch(struct child *child)
{
    struct command *command = child->command;

    command->records = (struct records){.data = command->room, .capacity = sizeof command->room};
    if (records_receive(command->channel, &command->launch, sizeof command->launch,
                        &command->records, &command->passed) < 0)
        return fail(child->err, "receive the plan");
    find_cgroups(command);
    return build_lists(child, LAUNCH_ARGUMENT) < 0 ? -1 : open_streams(command, child);
}

static void close_streams(struct child *child)
{
    for (int i = 0; i < 3; i++) {
        if (child->stdio[i] != child->terminal)
            fd_close(&child->stdio[i]);
    }
    fd_close(&child->terminal);
}

/* A session of its own keeps the command away from the caller's terminal. */
static int start_session(struct error *err)
{
    return setsid() < 0 ? fail(err, "start a session") : 0;
}

static int take_streams(const struct child *child)
{
    if (child->terminal >= 0 && ioctl(child->terminal, TIOCSCTTY, 0) < 0)
        return fail(child->err, "take the terminal");
    for (int i = 0; i < 3; i++) {
        if (dup2(child->stdio[i], i) < 0)
            return fail(child->err, "connect the standard streams");
    }
    return 0;
}

/* In memory, so that no disk ever holds it and nothing is left to remove. */
static int take_attachment(const struct records *records, struct error *err)
{
    const char *text = records_next(records, LAUNCH_ATTACHMENT, NULL);

    if (!text)
        return 0;
    int file = memfd_create("attachment", 0);
    if (file < 0 || write_all(file, text, strlen(text)) < 0 || lseek(file, 0, SEEK_SET) < 0 ||
        dup2(file, ATTACHMENT_FD) < 0)
        return fail(err, "attach a file to the command");
    if (file != ATTACHMENT_FD)
        close(file);
    return 0;
}

/* Only ever lowers the hard limit. `slack` leaves room for the soft limit's own signal. */
static int lower_limit(unsigned resource, uint64_t value, uint64_t slack)
{
    struct rlimit limit;

    if (value == 0)
        return 0;
    if (getrlimit(resource, &limit) < 0)
        return -1;
    limit.rlim_max = value + slack < limit.rlim_max ? value + slack : limit.rlim_max;
    limit.rlim_cur = value < limit.rlim_max ? value : limit.rlim_max;
    return setrlimit(resource, &limit);
}

static int restore_soft_limit(unsigned resource, uint64_t value)
{
    struct rlimit limit;

    if (value == 0 || getrlimit(resource, &limit) < 0 || value >= limit.rlim_cur)
        return 0;
    limit.rlim_cur = value;
    return setrlimit(resource, &limit);
}

/*
 * The keeper ends a flood, and the kernel holds it meanwhile, unless it is root's. The kernel's
 * count is one for each user namespace, which commands with a shared loopback have in common.
 */
static int set_limits(const struct child *child)
{
    const struct launch *launch = &child->command->launch;

    if (restore_soft_limit(RLIMIT_NOFILE, launch->usual_open_files) < 0 ||
        lower_limit(RLIMIT_CPU, launch->cpu_seconds, 1) < 0 ||
        lower_limit(RLIMIT_FSIZE, launch->file_size, 0) < 0 ||
        lower_limit(RLIMIT_NOFILE, launch->open_files, 0) < 0 ||
        lower_limit(RLIMIT_NPROC, child->box->namespaces ? 2 * launch->watched.flood : 0, 0) < 0)
        return fail(child->err, "set the resource limits");
    return 0;
}

static int enter_folder(const struct records *records, struct error *err)
{
    const char *path = records_next(records, LAUNCH_FOLDER, NULL);
    SCOPED int folder = open_direct(AT_FDCWD, path, O_PATH | O_DIRECTORY, 0);

    return folder < 0 || fchdir(folder) < 0 ? fail(err, "enter %s", path) : 0;
}

static int wait_inside(struct child *child)
{
    return sandbox_enter(child->box, child->err) < 0 ? -1 : receive_launch(child);
}

/* Returns only on failure. Every other descriptor of the keeper's closes on exec. */
static void become_command(struct child *child)
{
    const struct command *command = child->command;
    bool early = command->setup.enter_early;
    sigset_t none;

    /* The keeper has one thread, so this is reliable. It matters if the keeper itself is killed. */
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (start_session(child->err) < 0 || (early && wait_inside(child) < 0))
        return;
    if (cgroups_join(&command->cgroups, child->err) < 0 || take_streams(child) < 0 ||
        take_attachment(&command->records, child->err) < 0 ||
        enter_folder(&command->records, child->err) < 0 || set_limits(child) < 0)
        return;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    if (early || sandbox_enter(child->box, child->err) == 0)
        exec_program(child->argv, child->envp, child->err);
}

static __attribute__((noinline)) pid_t fork_command(struct child *child)
{
    /* NOLINTBEGIN(clang-analyzer-*fork): the child makes only system calls, on its own frames */
    pid_t pid = vfork();

    if (pid == 0) {
        become_command(child);
        child->failed = true;
        _exit(1);
    }
    /* NOLINTEND(clang-analyzer-*fork) */
    if (pid < 0)
        return fail(child->err, "start a process");
    if (child->failed)
        waitpid(pid, NULL, 0);
    return child->failed ? -1 : pid;
}

pid_t command_start(struct command *command, const struct sandbox *box, struct error *err)
{
    struct child child = {.command = command, .box = box, .terminal = -1, .err = err};

    if (command->setup.enter_early)
        return fork_command(&child);
    if (receive_launch(&child) < 0)
        return -1;
    for (int i = 0; i < 3; i++)
        sandbox_grant_stream(box, child.stdio[i]);
    pid_t pid = fork_command(&child);
    close_streams(&child);
    return pid;
}

bool command_has_cleanup(const struct command *command)
{
    return records_next(&command->records, LAUNCH_CLEANUP, NULL) != NULL;
}

pid_t command_start_cleanup(const struct command *command, struct error *err)
{
    static const struct sandbox unconfined = {.ruleset = -1};
    struct command cleanup = {.records = command->records};
    struct child child = {.command = &cleanup, .box = &unconfined, .terminal = -1, .err = err};

    if (build_lists(&child, LAUNCH_CLEANUP) < 0 || open_streams(&cleanup, &child) < 0)
        return -1;
    pid_t pid = fork_command(&child);
    close_streams(&child);
    return pid;
}
