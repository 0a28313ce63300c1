#include "base/fd.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/openat2.h>
#include <poll.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { WAIT_MS = 5, MOST_WAITS = 1000 };

#ifndef MFD_EXEC
#define MFD_EXEC 0x10U
#endif

union rights {
    struct cmsghdr header;
    char space[CMSG_SPACE(FD_LIST_MAX * sizeof(int))];
};

void fd_close(int *fd)
{
    int saved = errno;

    if (*fd >= 0)
        close(fd_take(fd));
    errno = saved;
}

int fd_list_add(struct fd_list *list, int fd)
{
    if (fd >= 0)
        list->fds[list->count++] = fd;
    return fd;
}

void fd_list_close(struct fd_list *list)
{
    while (list->count > 0)
        fd_close(&list->fds[--list->count]);
}

int open_name_by_name(int folder, const char *path, int flags, mode_t mode)
{
    SCOPED int here = openat(folder, *path == '/' ? "/" : ".", O_PATH | O_CLOEXEC);
    char name[NAME_MAX + 1] = ".";
    struct stat status;

    for (size_t length; here >= 0 && *(path += strspn(path, "/")); path += length) {
        length = strcspn(path, "/");
        errno = ENAMETOOLONG;
        if (length > NAME_MAX)
            return -1;
        SCOPED int outer = fd_take(&here);
        here = openat(outer, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
        if (here >= 0 && fstat(here, &status) == 0 && S_ISLNK(status.st_mode)) {
            errno = ELOOP;
            return -1;
        }
        *(char *)mempcpy(name, path, length) = '\0';
    }
    return here < 0 ? -1 : openat(here, name, flags | O_CLOEXEC | O_NOFOLLOW, mode);
}

int open_direct(int folder, const char *path, int flags, mode_t mode)
{
    struct open_how how = {
        .flags = (unsigned)flags | O_CLOEXEC | O_NOFOLLOW,
        .mode = (flags & O_CREAT) ? mode : 0,
        .resolve = RESOLVE_NO_SYMLINKS,
    };

    if (folder == AT_FDCWD && *path == '@') {
        folder = (int)strtol(path + 1, NULL, 10);
        path += strcspn(path, "/");
        path += strspn(path, "/");
        path = *path ? path : ".";
    }
    int fd = (int)syscall(SYS_openat2, folder, path, &how, sizeof how);
    return fd < 0 && errno == ENOSYS ? open_name_by_name(folder, path, flags, mode) : fd;
}

int open_parent(const char *path, const char **name)
{
    const char *slash = strrchr(path, '/');
    char parent[PATH_MAX];

    if (!slash || slash - path >= PATH_MAX - 1) {
        errno = slash ? ENAMETOOLONG : EINVAL;
        return -1;
    }
    *name = slash + 1;
    *(char *)mempcpy(parent, path, (size_t)(*name - path)) = '\0';
    return open_direct(AT_FDCWD, parent, O_PATH | O_DIRECTORY, 0);
}

/* Where vm.memfd_noexec is 1 the flag is needed, and before Linux 6.3 it is unknown. */
int open_program_in_memory(void)
{
    const unsigned flags = MFD_CLOEXEC | MFD_ALLOW_SEALING;
    int fd = memfd_create("luaexec", flags | MFD_EXEC);

    return fd < 0 && errno == EINVAL ? memfd_create("luaexec", flags) : fd;
}

int write_all(int fd, const void *data, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t count = write(fd, (const char *)data + done, size - done);
        if (count < 0 && errno != EINTR)
            return -1;
        done += count < 0 ? 0 : (size_t)count;
    }
    return 0;
}

int write_control(int folder, const char *path, const char *text)
{
    SCOPED int fd = openat(folder, path, O_WRONLY | O_CLOEXEC);

    return fd < 0 ? -1 : write_all(fd, text, strlen(text));
}

ssize_t read_control(int folder, const char *path, char *text, size_t capacity)
{
    SCOPED int fd = openat(folder, path, O_RDONLY | O_CLOEXEC);
    ssize_t size = fd < 0 ? -1 : read(fd, text, capacity - 1);

    text[size < 0 ? 0 : size] = '\0';
    return size;
}

static void attach_fds(struct msghdr *message, union rights *rights, const struct fd_list *fds)
{
    size_t size = fds->count * sizeof(int);

    memset(rights, 0, sizeof *rights);
    rights->header.cmsg_level = SOL_SOCKET;
    rights->header.cmsg_type = SCM_RIGHTS;
    rights->header.cmsg_len = (socklen_t)CMSG_LEN(size);
    memcpy(CMSG_DATA(&rights->header), fds->fds, size);
    message->msg_control = rights;
    message->msg_controllen = (socklen_t)CMSG_SPACE(size);
}

/* A peer would wait for ever for a message that was lost, so it is shown the end instead. */
static int hang_up(int socket)
{
    int saved = errno;

    shutdown(socket, SHUT_WR);
    errno = saved;
    return -1;
}

static void skip_sent(struct msghdr *message, size_t sent)
{
    for (; message->msg_iovlen > 0; message->msg_iov++, message->msg_iovlen--) {
        struct iovec *part = message->msg_iov;
        if (sent < part->iov_len) {
            *part = (struct iovec){(char *)part->iov_base + sent, part->iov_len - sent};
            return;
        }
        sent -= part->iov_len;
    }
}

/* All of a user's processes share one limit on descriptors in transit, which soon arrive. */
static bool wait_a_moment(int *waits)
{
    return ++*waits <= MOST_WAITS && poll(NULL, 0, WAIT_MS) <= 0;
}

int send_parts(int socket, struct iovec *parts, size_t count, const struct fd_list *fds)
{
    struct msghdr message = {.msg_iov = parts, .msg_iovlen = (unsigned short)count};
    union rights rights;
    int waits = 0;

    if (fds && fds->count > 0)
        attach_fds(&message, &rights, fds);
    while (message.msg_iovlen > 0) {
        ssize_t sent = sendmsg(socket, &message, MSG_NOSIGNAL);
        if (sent < 0 && (errno == EINTR || (errno == ETOOMANYREFS && wait_a_moment(&waits))))
            continue;
        if (sent < 0)
            return hang_up(socket);
        message.msg_controllen = 0;
        skip_sent(&message, (size_t)sent);
    }
    return 0;
}

int send_message(int socket, const void *data, size_t size, const struct fd_list *fds)
{
    return send_parts(socket, &(struct iovec){(void *)data, size}, 1, fds);
}

static int collect_fds(const struct msghdr *message, struct fd_list *fds)
{
    const struct cmsghdr *header = CMSG_FIRSTHDR(message);

    if (header && header->cmsg_type == SCM_RIGHTS) {
        fds->count = (header->cmsg_len - CMSG_LEN(0)) / sizeof(int);
        memcpy(fds->fds, CMSG_DATA(header), fds->count * sizeof(int));
    }
    if (!(message->msg_flags & MSG_CTRUNC))
        return 0;
    fd_list_close(fds);
    errno = EMFILE;
    return -1;
}

int receive_message(int socket, void *data, size_t size, struct fd_list *fds)
{
    for (size_t done = 0; done < size;) {
        struct iovec rest = {.iov_base = (char *)data + done, .iov_len = size - done};
        struct msghdr message = {.msg_iov = &rest, .msg_iovlen = 1};
        union rights rights;

        if (done == 0 && fds) {
            message.msg_control = &rights;
            message.msg_controllen = sizeof rights;
        }
        ssize_t count = recvmsg(socket, &message, MSG_CMSG_CLOEXEC);
        if (count == 0)
            errno = EPIPE;
        if (count <= 0 && errno == EINTR)
            continue;
        if (count <= 0 || (done == 0 && fds && collect_fds(&message, fds) < 0))
            return -1;
        done += (size_t)count;
    }
    return 0;
}
