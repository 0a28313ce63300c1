#include "keeper/command.h"

#include "base/util.h"
#include "keeper/exec.h"
#include "supervisor/children.h"
#include "supervisor/main.h"
#include "supervisor/traps.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

/* Shared with the child, which runs in its parent's memory until it execs. */
struct child {
    struct command *command;
    const struct sandbox *box;
    char **argv;
    char **envp;
    char *few_words[128];
    int stdio[3];
    int terminal; /* the command's side, or -1 */
    int nothing;  /* /dev/null, opened before the supervisor would have to see that */
    uint32_t pass;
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
        int master = fd_list_add(&command->handles, open("/dev/ptmx", flags | O_NONBLOCK));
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

static int open_nothing(const struct child *child)
{
    return child->nothing > 0 ? child->nothing : open("/dev/null", O_RDWR | O_CLOEXEC);
}

static int open_streams(struct command *command, struct child *child)
{
    static const char *const names[] = {"stdin", "stdout", "stderr"};
    size_t passed = 0;

    for (int i = 0; i < 3; i++) {
        enum stream_kind kind = command->launch.streams[i];
        child->stdio[i] = kind == STREAM_PASSED     ? check_passed(command->passed.fds[passed++])
                          : kind == STREAM_TERMINAL ? open_terminal(command, child)
                                                    : open_nothing(child);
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

/* A terminal hangs up on its jobs when its session's leader ends, so that is not the first. */
static bool is_supervisors_session(const struct child *child)
{
    return child->terminal >= 0 && child->box->supervision && child->command->launch.linger > 0;
}

static int lead_session(const struct child *child)
{
    if (setsid() < 0)
        return fail(child->err, "start a session");
    if (child->terminal >= 0 && ioctl(child->terminal, TIOCSCTTY, 0) < 0)
        return fail(child->err, "take the terminal");
    return 0;
}

/* A session of its own keeps the command away from the caller's terminal. */
static int enter_session(const struct child *child)
{
    if (!is_supervisors_session(child))
        return lead_session(child);
    if (setpgid(0, 0) < 0 || tcsetpgrp(child->terminal, getpgrp()) < 0)
        return fail(child->err, "take the terminal");
    return 0;
}

static int take_streams(const struct child *child)
{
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
 * count is one for each user namespace, which the commands of a world have in common.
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
    SCOPED int folder = open_name_by_name(AT_FDCWD, path, O_PATH | O_DIRECTORY, 0);

    return folder < 0 || fchdir(folder) < 0 ? fail(err, "enter %s", path) : 0;
}

/*
 * The listener waits in a socket until the exec lets the supervisor go on, so no call from here to
 * there may be one that is held.
 */
static int set_traps(struct child *child)
{
    if (!child->box->supervision)
        return 0;
    if (landlock_restrict(child->box->inner_ruleset.fd, child->err) < 0)
        return -1;
    if (child->command->setup.enter_early)
        child->nothing = open_nothing(child);
    SCOPED int listener = traps_install(child->box->supervision, child->pass);
    if (listener < 0 || child->nothing < 0 ||
        send_message(child->command->news, "", 1, &(struct fd_list){1, {listener}}) < 0)
        return fail(child->err, "hand the command's calls to the supervisor");
    return 0;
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

    /* The parent has one thread, so this is reliable. It matters if the parent is killed. */
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (enter_session(child) < 0 || set_traps(child) < 0 || (early && wait_inside(child) < 0))
        return;
    if (!child->box->supervision && cgroups_join(&command->cgroups, child->err) < 0)
        return;
    if (take_streams(child) < 0 || take_attachment(&command->records, child->err) < 0 ||
        enter_folder(&command->records, child->err) < 0 || set_limits(child) < 0)
        return;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    if (early || sandbox_enter(child->box, child->err) == 0)
        exec_program(&(struct program_call){child->argv, child->envp, child->pass}, child->err);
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

/* What the supervisor tells the keeper first. A launch that came late went to its memory. */
struct start {
    pid_t first;
    struct launch launch;
    struct error error;
};

static int open_proc(const struct sandbox *box, struct error *err)
{
    int proc = box->namespaces ? box->stage.proc : open("/proc", O_PATH | O_CLOEXEC);

    return proc < 0 ? fail(err, "open /proc") : proc;
}

static pid_t start_below_supervisor(struct child *child, struct supervisor_ends *ends)
{
    struct fd_list received = {0};
    char nothing;

    prctl(PR_SET_NAME, "supervisor");
    if (children_adopt(child->box->namespaces) < 0)
        return fail(child->err, "become the supervisor of a process tree");
    if (is_supervisors_session(child) && lead_session(child) < 0)
        return -1;
    if (cgroups_join(&child->command->cgroups, child->err) < 0 ||
        (ends->proc = open_proc(child->box, child->err)) < 0 ||
        sandbox_enter_outer(child->box, child->err) < 0)
        return -1;
    /* Or the keeper would not find it in /proc. Landlock keeps the command from looking into it. */
    if (prctl(PR_SET_DUMPABLE, 1) < 0)
        return fail(child->err, "show the supervisor to the keeper");
    child->pass = (uint32_t)now_ns() | 1;
    pid_t first = fork_command(child);
    if (first > 0 && receive_message(ends->keeper, &nothing, 1, &received) < 0)
        return fail(child->err, "receive the command's calls");
    ends->listener = received.fds[0];
    if (first > 0) /* the keeper may know it by another number */
        fcntl(child->command->news, F_SETOWN, first);
    return first;
}

static _Noreturn void become_supervisor(struct child *child, struct supervisor_ends ends)
{
    struct start start = {0};

    child->err = &start.error;
    start.first = start_below_supervisor(child, &ends);
    start.launch = child->command->launch;
    bool is_heard = send_message(ends.keeper, &start, sizeof start, NULL) == 0;
    if (!is_heard && !child->box->namespaces)
        children_end(ends.proc);
    if (!is_heard || start.first < 0)
        _exit(1);
    supervisor_main(ends, child->box->layout, start.first);
}

static int connect_pair(int *one, int *other)
{
    int ends[2] = {-1, -1};
    int status = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends);

    *one = ends[0];
    *other = ends[1];
    return status;
}

static int open_mounts(const struct sandbox *box)
{
    return openat(box->stage.keepers_proc, "self/ns/mnt", O_RDONLY | O_CLOEXEC);
}

static int fork_supervisor(struct child *child)
{
    struct command *command = child->command;
    SCOPED int to_keeper = -1;
    SCOPED int to_host = -1;
    int hosts_end;

    if (connect_pair(&command->news, &to_keeper) < 0 || connect_pair(&hosts_end, &to_host) < 0)
        return -1;
    fd_list_add(&command->handles, hosts_end);
    if (child->box->supervision->shows_root &&
        (fd_list_add(&command->handles, open("/", O_PATH | O_CLOEXEC)) < 0 ||
         fd_list_add(&command->handles, open_mounts(child->box)) < 0))
        return -1;
    command->supervisor = (pid_t)syscall(SYS_clone, SIGCHLD, NULL, NULL, NULL, NULL);
    if (command->supervisor == 0)
        become_supervisor(child, (struct supervisor_ends){.keeper = to_keeper, .host = to_host});
    return command->supervisor;
}

static pid_t start_first_process(struct child *child)
{
    struct command *command = child->command;
    struct start start;

    if (!child->box->supervision)
        return fork_command(child);
    if (fork_supervisor(child) < 0)
        return fail(child->err, "start the supervisor");
    if (receive_message(command->news, &start, sizeof start, NULL) < 0)
        start.first = fail(&start.error, "hear from the supervisor");
    else
        command->launch = start.launch;
    if (start.first < 0)
        *child->err = start.error;
    return start.first;
}

pid_t command_start(struct command *command, const struct sandbox *box, struct error *err)
{
    struct child child = {.command = command, .box = box, .terminal = -1, .err = err};

    if (command->setup.enter_early)
        return start_first_process(&child);
    if (receive_launch(&child) < 0)
        return -1;
    for (int i = 0; i < 3; i++)
        sandbox_grant_stream(box, child.stdio[i]);
    pid_t pid = start_first_process(&child);
    close_streams(&child);
    return pid;
}

bool command_has_cleanup(const struct command *command)
{
    return records_next(&command->records, LAUNCH_CLEANUP, NULL) != NULL;
}

pid_t command_start_cleanup(const struct command *command, struct error *err)
{
    static const struct sandbox unconfined = {0};
    struct command cleanup = {.records = command->records};
    struct child child = {.command = &cleanup, .box = &unconfined, .terminal = -1, .err = err};

    if (build_lists(&child, LAUNCH_CLEANUP) < 0 || open_streams(&cleanup, &child) < 0)
        return -1;
    pid_t pid = fork_command(&child);
    close_streams(&child);
    return pid;
}
