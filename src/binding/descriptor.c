/* Descriptors that close themselves, and waiting for them. */
#include "base/fd.h"
#include "base/util.h"
#include "binding/binding.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdalign.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <termios.h>
#include <unistd.h>

#define DESCRIPTOR "luaexec.descriptor"

enum { READ_SIZE = 65536 };

int *push_descriptor(lua_State *L)
{
    int *fd = push_object(L, DESCRIPTOR, sizeof *fd);

    *fd = -1;
    return fd;
}

int check_descriptor(lua_State *L, int index)
{
    if (lua_isinteger(L, index))
        return (int)lua_tointeger(L, index);
    const luaL_Stream *file = luaL_testudata(L, index, LUA_FILEHANDLE);
    if (!file)
        return *(int *)luaL_checkudata(L, index, DESCRIPTOR);
    if (!file->closef)
        return -1;
    (void)fflush(file->f);
    return fileno(file->f);
}

static int descriptor_close(lua_State *L)
{
    fd_close(luaL_checkudata(L, 1, DESCRIPTOR));
    return 0;
}

static int descriptor_read(lua_State *L)
{
    alignas(4096) char data[READ_SIZE]; /* as O_DIRECT needs it */
    size_t wanted = min_size((size_t)luaL_optinteger(L, 2, READ_SIZE), READ_SIZE);
    int fd = check_descriptor(L, 1);
    ssize_t size = lua_isnoneornil(L, 3) ? read(fd, data, wanted)
                                         : pread(fd, data, wanted, luaL_checkinteger(L, 3));

    if (size < 0)
        return errno == EAGAIN || errno == EINTR ? would_block(L) : push_errno(L, "read", "input");
    lua_pushlstring(L, data, (size_t)size);
    return 1;
}

/* A closed pipe must not kill a host that has left SIGPIPE alone. */
static ssize_t write_quietly(int fd, const char *data, size_t size)
{
    sigset_t broken_pipe;
    sigset_t before;

    sigemptyset(&broken_pipe);
    sigaddset(&broken_pipe, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &broken_pipe, &before);
    ssize_t count = write(fd, data, size);
    int reason = errno;
    if (count < (ssize_t)size && !sigismember(&before, SIGPIPE))
        sigtimedwait(&broken_pipe, NULL, &(struct timespec){0});
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    errno = reason;
    return count;
}

static int descriptor_write(lua_State *L)
{
    int fd = check_descriptor(L, 1);
    size_t size;
    const char *data = luaL_checklstring(L, 2, &size);
    size_t skip = min_size((size_t)luaL_optinteger(L, 3, 0), size);

    /* A socket that is shared with another process cannot be switched to non-blocking. */
    ssize_t count = send(fd, data + skip, size - skip, MSG_DONTWAIT | MSG_NOSIGNAL);
    /* The filter of a sandbox with no network may refuse the call, whatever the descriptor is. */
    if (count < 0 && (errno == ENOTSOCK || errno == EPERM))
        count = write_quietly(fd, data + skip, size - skip);
    if (count < 0)
        return errno == EAGAIN || errno == EINTR ? would_block(L)
                                                 : push_errno(L, "write", "output");
    lua_pushinteger(L, count);
    return 1;
}

static int descriptor_send(lua_State *L)
{
    struct fd_list fds = {0};
    size_t size;
    const char *data = luaL_checklstring(L, 2, &size);

    while (fds.count < FD_LIST_MAX && lua_geti(L, 3, (lua_Integer)fds.count + 1) != LUA_TNIL)
        fds.fds[fds.count++] = check_descriptor(L, -1);
    return push_outcome(L, send_message(check_descriptor(L, 1), data, size, &fds), "send",
                        "descriptors");
}

static int descriptor_copy_to(lua_State *L)
{
    int from = check_descriptor(L, 1);
    int to = check_descriptor(L, 2);
    ssize_t count;

    while ((count = sendfile(to, from, NULL, 1 << 30)) > 0)
        continue;
    return push_outcome(L, count, "copy", "a file");
}

static int descriptor_seek(lua_State *L)
{
    off_t offset = luaL_checkinteger(L, 2);

    offset = lseek(check_descriptor(L, 1), offset, offset < 0 ? SEEK_END : SEEK_SET);
    return push_outcome(L, offset, "seek in", "a file");
}

static int descriptor_advance(lua_State *L)
{
    off_t offset = lseek(check_descriptor(L, 1), luaL_checkinteger(L, 2), SEEK_CUR);

    if (offset < 0)
        return push_errno(L, "seek in", "a file");
    lua_pushinteger(L, offset);
    return 1;
}

static int descriptor_number(lua_State *L)
{
    lua_pushinteger(L, check_descriptor(L, 1));
    return 1;
}

static int descriptor_unread(lua_State *L)
{
    int count = 0;

    ioctl(check_descriptor(L, 1), FIONREAD, &count);
    lua_pushinteger(L, count);
    return 1;
}

static int descriptor_gathers_lines(lua_State *L)
{
    struct termios modes;

    lua_pushboolean(L, tcgetattr(check_descriptor(L, 1), &modes) == 0 && modes.c_lflag & ICANON);
    return 1;
}

static int descriptor_echoes(lua_State *L)
{
    struct termios modes;

    lua_pushboolean(L, tcgetattr(check_descriptor(L, 1), &modes) == 0 && modes.c_lflag & ECHO);
    return 1;
}

static int duplicate(lua_State *L)
{
    int fd = check_descriptor(L, 1);
    int *copy = push_descriptor(L);

    *copy = fcntl(fd, F_DUPFD_CLOEXEC, 0);
    return *copy < 0 ? push_errno(L, "duplicate", "a descriptor") : 1;
}

static int read_only_file(lua_State *L)
{
    int fd = check_descriptor(L, 1);
    char link[32];
    char path[PATH_MAX];
    struct stat status;

    if (fstat(fd, &status) == 0 && !S_ISREG(status.st_mode) && !S_ISBLK(status.st_mode))
        return 0;
    if ((fcntl(fd, F_GETFL) & O_ACCMODE) != O_RDONLY)
        return 0;
    (void)snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    ssize_t size = readlink(link, path, sizeof path);
    lua_pushlstring(L, path, size < 0 ? 0 : (size_t)size);
    return 1;
}

static int descriptor_lock(lua_State *L)
{
    static const char *const names[] = {"shared", "exclusive", NULL};
    int operation = luaL_checkoption(L, 2, NULL, names) == 0 ? LOCK_SH : LOCK_EX;
    int status = flock(check_descriptor(L, 1), operation | LOCK_NB);

    return status < 0 && errno == EAGAIN ? would_block(L)
                                         : push_outcome(L, status, "lock", "a file");
}

/* Only the end that stays here is non-blocking: commands expect ordinary streams. */
static int make_pipe(lua_State *L)
{
    static const char *const sides[] = {"read", "write", NULL};
    int side = luaL_checkoption(L, 1, NULL, sides);
    int *ours = push_descriptor(L);
    int *theirs = push_descriptor(L);
    int ends[2];

    if (pipe2(ends, O_CLOEXEC) < 0)
        return push_errno(L, "make", "a pipe");
    *ours = ends[side];
    *theirs = ends[!side];
    return fcntl(*ours, F_SETFL, O_NONBLOCK) < 0 ? push_errno(L, "set up", "a pipe") : 2;
}

static struct pollfd to_pollfd(lua_State *L, int wait)
{
    struct pollfd entry = {.fd = -1, .events = get_flag(L, wait, "write") ? POLLOUT : POLLIN};

    if (lua_getfield(L, wait, "fd") != LUA_TNIL)
        entry.fd = check_descriptor(L, -1);
    lua_pop(L, 1);
    return entry;
}

/* Sets `ready` in each wait whose descriptor is. */
static int poll_waits(lua_State *L)
{
    int64_t deadline = lua_isnoneornil(L, 2) ? NEVER : to_nanoseconds(luaL_checknumber(L, 2));
    lua_Integer count = luaL_len(L, 1);
    struct pollfd *entries = lua_newuserdatauv(L, (size_t)count * sizeof *entries, 0);
    struct timespec timeout;

    for (lua_Integer i = 0; i < count; i++) {
        lua_geti(L, 1, i + 1);
        entries[i] = to_pollfd(L, lua_gettop(L));
        lua_pop(L, 1);
    }
    /* Every request ends if the loop does, so a kernel that is short of memory is asked again. */
    if (ppoll(entries, (nfds_t)count, time_until(deadline, &timeout), NULL) < 0 && errno != EINTR &&
        errno != ENOMEM)
        return push_errno(L, "wait for", "input");
    for (lua_Integer i = 0; i < count; i++) {
        if (!entries[i].revents)
            continue;
        lua_geti(L, 1, i + 1);
        set_flag(L, "ready", true);
        lua_pop(L, 1);
    }
    lua_pushboolean(L, true);
    return 1;
}

void bind_descriptors(lua_State *L)
{
    static const luaL_Reg methods[] = {
        {"send", descriptor_send},
        {"copy_to", descriptor_copy_to},
        {"seek", descriptor_seek},
        {"advance", descriptor_advance},
        {"number", descriptor_number},
        {"unread", descriptor_unread},
        {"echoes", descriptor_echoes},
        {"gathers_lines", descriptor_gathers_lines},
        {"lock", descriptor_lock},
        {"close", descriptor_close},
        {"__close", descriptor_close},
        {"__gc", descriptor_close},
        {NULL, NULL},
    };
    static const luaL_Reg functions[] = {
        {"read", descriptor_read},
        {"write", descriptor_write},
        {"duplicate", duplicate},
        {"read_only_file", read_only_file},
        {"pipe", make_pipe},
        {"poll", poll_waits},
        {NULL, NULL},
    };

    define_class(L, DESCRIPTOR, methods);
    luaL_setfuncs(L, functions, 0);
}
