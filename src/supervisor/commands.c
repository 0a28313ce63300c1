#include "supervisor/commands.h"

#include "supervisor/history.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { MOST_RUNNING = 256, DEEPEST = 256, UNKNOWN = -1 };

/* Since Linux 6.15, a pidfd knows the status of a process that has been reaped. */
struct process_info {
    uint64_t mask;
    uint32_t unused[13];
    int32_t wait_status;
};
#define GET_PROCESS_INFO _IOWR(0xFF, 11, struct process_info)
enum { INFO_EXIT = 1 << 3 };

struct command {
    pid_t process; /* 0 in a free slot */
    int handle;
    int32_t number;
};

static struct {
    pid_t agent;
    int endings;
    struct command running[MOST_RUNNING];
    int32_t next;
    const struct call *call;
    pid_t known_thread; /* most calls come from the same as the last */
    int32_t known_owner;
    int32_t writer; /* whose entry in the history is open */
} commands = {.endings = -1};

void commands_start(pid_t agent)
{
    commands.agent = agent;
    commands.endings = epoll_create1(EPOLL_CLOEXEC);
    commands.next = BY_ORPHAN + 1;
}

int commands_descriptor(void)
{
    return commands.endings;
}

void commands_attend(const struct call *call)
{
    commands.call = commands.agent ? call : NULL;
}

/* A field of /proc/PID/stat, by its number in proc(5). */
static long stat_field(pid_t process, int number)
{
    char path[32];
    char text[2048];

    (void)snprintf(path, sizeof path, "%d/stat", process);
    bool is_read = read_control(AT_FDCWD, path, text, sizeof text) > 0;
    const char *at = is_read ? strrchr(text, ')') : NULL;
    for (int field = 2; at && field < number; field++)
        at = strchr(at + 1, ' ');
    return at ? strtol(at, NULL, 10) : UNKNOWN;
}

static struct command *find(pid_t process)
{
    for (size_t i = 0; i < MOST_RUNNING; i++) {
        if (commands.running[i].process == process)
            return &commands.running[i];
    }
    return NULL;
}

static int32_t owner_of(pid_t process)
{
    enum { PARENT = 4 };
    pid_t supervisor = getpid();

    for (int depth = 0; depth < DEEPEST && process > 0 && process != supervisor; depth++) {
        const struct command *command = find(process);
        if (command || process == commands.agent)
            return command ? command->number : BY_AGENT;
        process = (pid_t)stat_field(process, PARENT);
    }
    return BY_ORPHAN;
}

static int32_t owner(void)
{
    if (!commands.call)
        return commands.writer;
    if (commands.known_thread != commands.call->thread) {
        commands.known_thread = commands.call->thread;
        commands.known_owner = owner_of(call_status(commands.call).process);
    }
    return commands.known_owner;
}

bool commands_is_agents_call(void)
{
    return commands.call && owner() == BY_AGENT;
}

void commands_add_owner(struct question *question)
{
    static int32_t numbers[2];

    if (!commands.agent)
        return;
    numbers[0] = owner();
    numbers[1] = commands.next;
    question_add(question, "owners", numbers, sizeof numbers);
}

/* A server in the background must not cut a later command's entry to pieces. */
bool commands_change_hands(void)
{
    int32_t now = owner();

    if (now == commands.writer || (now != BY_AGENT && now < commands.writer))
        return false;
    commands.writer = now;
    return true;
}

static void report_ending(int32_t number, int32_t wait_status)
{
    struct question question = {.is_news = true};
    const int32_t ending[] = {number, wait_status};

    history_end();
    commands.writer = commands.writer == number ? BY_AGENT : commands.writer;
    commands.known_thread = 0;
    question_add_text(&question, "op", "ended");
    question_add(&question, "ending", ending, sizeof ending);
    host_ask(&question, NULL);
}

void commands_follow(void)
{
    struct command *slot = find(0);
    pid_t process = call_status(commands.call).process;
    int handle = (int)syscall(SYS_pidfd_open, process, 0);
    struct epoll_event event = {EPOLLIN, {.ptr = slot}};

    if (slot && handle >= 0 && epoll_ctl(commands.endings, EPOLL_CTL_ADD, handle, &event) == 0) {
        *slot = (struct command){process, handle, commands.next++};
        commands.known_thread = 0;
    } else {
        fd_close(&handle);
        report_ending(commands.next++, UNKNOWN);
    }
}

/* Its parent may reap it at any moment, and then its number may be another's. */
static int32_t wait_status_of(const struct command *command)
{
    enum { EXIT_CODE = 52 };
    struct process_info info = {.mask = INFO_EXIT};
    long of_zombie = stat_field(command->process, EXIT_CODE);
    bool is_reaped = syscall(SYS_pidfd_send_signal, command->handle, 0, NULL, 0) < 0;

    if (ioctl(command->handle, GET_PROCESS_INFO, &info) == 0 && info.mask & INFO_EXIT)
        return info.wait_status;
    return is_reaped ? UNKNOWN : (int32_t)of_zombie;
}

void commands_report(void)
{
    struct epoll_event event;

    while (epoll_wait(commands.endings, &event, 1, 0) == 1) {
        struct command *command = event.data.ptr;
        int32_t wait_status = wait_status_of(command);
        epoll_ctl(commands.endings, EPOLL_CTL_DEL, command->handle, NULL);
        fd_close(&command->handle);
        command->process = 0;
        report_ending(command->number, wait_status);
    }
}

/* A pipe that is ready takes PIPE_BUF bytes without blocking. */
void commands_say(struct span text)
{
    SCOPED int stream = commands.call && text.size ? call_borrow(commands.call, STDERR_FILENO) : -1;
    struct pollfd ready = {stream, POLLOUT, 0};

    if (stream >= 0 && poll(&ready, 1, 0) == 1 && ready.revents == POLLOUT)
        (void)!write(stream, text.data, min_size(text.size, PIPE_BUF));
}

int commands_dismiss(struct span text)
{
    commands_say(text);
    pid_t process = commands.call ? call_status(commands.call).process : 0;
    if (process > 0 && call_is_waiting(commands.call))
        kill(process, SIGKILL);
    return -EACCES;
}
