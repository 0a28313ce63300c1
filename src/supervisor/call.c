#include "supervisor/call.h"

#include "base/fd.h"
#include "base/util.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { SMALLEST_PAGE = 4096, USUAL_TEXT = 256 };

long outcome_of(long result)
{
    return result < 0 ? -errno : result;
}

bool call_is_waiting(const struct call *call)
{
    return ioctl(LISTENER_FD, SECCOMP_IOCTL_NOTIF_ID_VALID, &call->id) == 0;
}

void call_answer(const struct call *call, long outcome)
{
    struct seccomp_notif_resp answer = {.id = call->id};

    if (outcome == ANSWERED)
        return;
    if (outcome == GO_ON)
        answer.flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE;
    else if (outcome < 0)
        answer.error = (int32_t)outcome;
    else
        answer.val = outcome;
    ioctl(LISTENER_FD, SECCOMP_IOCTL_NOTIF_SEND, &answer);
}

long call_give(const struct call *call, int fd, bool closes_on_exec)
{
    struct seccomp_notif_addfd gift = {
        .id = call->id, .srcfd = (uint32_t)fd, .newfd_flags = closes_on_exec ? O_CLOEXEC : 0};

    return outcome_of(ioctl(LISTENER_FD, SECCOMP_IOCTL_NOTIF_ADDFD, &gift));
}

long call_answer_with(const struct call *call, int fd, bool closes_on_exec, int number)
{
    struct seccomp_notif_addfd gift = {
        .id = call->id,
        .flags = SECCOMP_ADDFD_FLAG_SEND | (number < 0 ? 0 : SECCOMP_ADDFD_FLAG_SETFD),
        .srcfd = (uint32_t)fd,
        .newfd = number < 0 ? 0 : (uint32_t)number,
        .newfd_flags = closes_on_exec ? O_CLOEXEC : 0,
    };

    return ioctl(LISTENER_FD, SECCOMP_IOCTL_NOTIF_ADDFD, &gift) < 0 ? -errno : ANSWERED;
}

int call_read(const struct call *call, uint64_t address, void *data, size_t size)
{
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): it is another process's address */
    struct iovec theirs = {(void *)(uintptr_t)address, size};
    ssize_t count = process_vm_readv(call->thread, &(struct iovec){data, size}, 1, &theirs, 1, 0);

    return count < 0 ? -errno : (size_t)count < size ? -EFAULT : 0;
}

long call_read_text(const struct call *call, uint64_t address, char *text, size_t capacity)
{
    for (size_t done = 0; done < capacity;) {
        size_t in_page = SMALLEST_PAGE - (address + done) % SMALLEST_PAGE;
        size_t size = min_size(min_size(in_page, done + USUAL_TEXT), capacity - done);
        int status = call_read(call, address + done, text + done, size);
        if (status < 0)
            return status;
        const char *end = memchr(text + done, '\0', size);
        if (end)
            return end - text;
        done += size;
    }
    return -ENAMETOOLONG;
}

static uint64_t number_after(const char *text, const char *label, int base)
{
    const char *found = strstr(text, label);

    return found ? strtoull(found + strlen(label), NULL, base) : UINT64_MAX;
}

/* The file stays open for the thread's next call. It fails to read once that thread is gone. */
static void read_status(pid_t thread, char *text, size_t capacity)
{
    static pid_t owner;
    static int file = -1;
    ssize_t size = thread == owner ? pread(file, text, capacity - 1, 0) : -1;
    char path[32];

    if (size <= 0) {
        (void)snprintf(path, sizeof path, "%d/status", thread);
        fd_close(&file);
        file = open(path, O_RDONLY | O_CLOEXEC);
        owner = thread;
        size = pread(file, text, capacity - 1, 0);
    }
    text[size < 0 ? 0 : size] = '\0';
}

struct caller_status call_status(const struct call *call)
{
    char text[8192];

    read_status(call->thread, text, sizeof text);
    bool is_alone = number_after(text, "\nThreads:", 10) == 1;
    uint64_t shared = is_alone ? number_after(text, "\nShdPnd:", 16) : 0;
    uint64_t pending = shared | number_after(text, "\nSigPnd:", 16);
    return (struct caller_status){
        .process = (pid_t)number_after(text, "\nTgid:", 10),
        .umask = (int)number_after(text, "\nUmask:", 8),
        .has_signal = (pending & ~number_after(text, "\nSigBlk:", 16)) != 0,
    };
}

int call_borrow(const struct call *call, int fd)
{
    SCOPED int process = (int)syscall(SYS_pidfd_open, call_status(call).process, 0);

    if (process < 0 || !call_is_waiting(call))
        return -ESRCH;
    return (int)outcome_of(syscall(SYS_pidfd_getfd, process, fd, 0));
}

/* Holding umask() would save this, but a signal could then make it fail, which nobody checks. */
void call_take_umask(const struct call *call)
{
    umask((mode_t)call_status(call).umask);
}
