/* Descriptors. Everything here is a plain system call, and so is safe after a raw clone. */
#ifndef LUAEXEC_BASE_FD_H
#define LUAEXEC_BASE_FD_H

#include <stddef.h>
#include <sys/types.h>
#include <sys/uio.h>

#define FD_LIST_MAX 16

struct fd_list {
    size_t count;
    int fds[FD_LIST_MAX];
};

/* Closes *fd unless it is -1, and leaves -1 there. Keeps errno. */
void fd_close(int *fd);

/* Closes a descriptor when its variable leaves scope. Not for frames that a Lua error can cross. */
#define SCOPED __attribute__((cleanup(fd_close)))

/* Moves a descriptor out of a SCOPED variable. */
static inline int fd_take(int *fd)
{
    int taken = *fd;

    *fd = -1;
    return taken;
}

/* Takes what an open() returned, and passes its failure on. */
int fd_list_add(struct fd_list *list, int fd);
void fd_list_close(struct fd_list *list);

/*
 * open() that fails with ELOOP rather than pass through a symbolic link. O_PATH may name one.
 * With AT_FDCWD, "@N/PATH" is PATH in the sandbox whose root is the descriptor N.
 */
int open_direct(int folder, const char *path, int flags, mode_t mode);

/* As open_direct(), without openat2, which a supervisor has to look at and some sandboxes lack. */
int open_name_by_name(int folder, const char *path, int flags, mode_t mode);

/* As open_direct(), for the folder that `path` lies in. Points `name` at the rest of the path. */
int open_parent(const char *path, const char **name);

/* A new, empty file that is in no folder, and that can be sealed and executed. */
int open_program_in_memory(void);

int write_all(int fd, const void *data, size_t size);

/* For the kernel's small control files, which take or give their text in one call. */
int write_control(int folder, const char *path, const char *text);
ssize_t read_control(int folder, const char *path, char *text, size_t capacity);

/* Whole messages on a blocking stream socket. `fds` may be NULL. The end of the stream is EPIPE. */
int send_message(int socket, const void *data, size_t size, const struct fd_list *fds);
int receive_message(int socket, void *data, size_t size, struct fd_list *fds);

/* As send_message(), for a message in parts, which it uses up. The peer is woken only once. */
int send_parts(int socket, struct iovec *parts, size_t count, const struct fd_list *fds);

#endif
