/*
 * Files, by paths that pass through no symbolic link: any link on the way is ELOOP. A command may
 * swap a folder for a link at any moment, and this way that never redirects luaexec.
 */
#include "base/fd.h"
#include "base/util.h"
#include "binding/binding.h"
#include "binding/path_cache.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdalign.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static int open_to_see(lua_State *L, const char *path, int flags, enum look_depth depth)
{
    int fd = open_direct(AT_FDCWD, path, flags, 0600);
    int reason = errno;
    /* A file that may not be read can still be looked at, as it will be later. */
    bool is_refused = fd < 0 && reason == EACCES && !(flags & O_PATH);
    int place = is_refused ? open_direct(AT_FDCWD, path, O_PATH, 0) : fd;

    path_cache_note(L, path, place, depth);
    if (is_refused)
        fd_close(&place);
    errno = reason;
    return fd;
}

static const char *check_path_to_change(lua_State *L)
{
    path_cache_spoil(L);
    return check_text(L, 1);
}

static int stat_direct(lua_State *L, const char *path, struct stat *status)
{
    SCOPED int fd = open_to_see(L, path, O_PATH, LOOK_AT);

    return fd < 0 ? -1 : fstat(fd, status);
}

/*
 * Callers take a failed look at a path to mean that there is nothing to hide or protect there, so a
 * failure that is not about the path raises.
 */
static void check_conclusive(lua_State *L, const char *verb, const char *path)
{
    if (errno != ENOMEM && errno != EMFILE && errno != ENFILE && errno != EIO && errno != EINTR)
        return;
    push_errno(L, verb, path);
    lua_pushvalue(L, -2);
    lua_error(L);
}

static int push_failed_look(lua_State *L, const char *verb, const char *path)
{
    check_conclusive(L, verb, path);
    return push_errno(L, verb, path);
}

static const char *type_name(mode_t mode)
{
    switch (mode & S_IFMT) {
    case S_IFREG:
        return "file";
    case S_IFDIR:
        return "directory";
    case S_IFLNK:
        return "link";
    case S_IFSOCK:
        return "socket";
    case S_IFIFO:
        return "pipe";
    default:
        return "device";
    }
}

/* Asked about every path of every plan, most of them missing: so no table and no message. */
static int file_type(lua_State *L)
{
    const char *path = check_text(L, 1);
    struct stat status;

    if (stat_direct(L, path, &status) == 0) {
        lua_pushstring(L, type_name(status.st_mode));
        return 1;
    }
    check_conclusive(L, "examine", path);
    int reason = errno;
    lua_pushnil(L);
    lua_pushinteger(L, reason);
    return 2;
}

static int file_stat(lua_State *L)
{
    const char *path = check_text(L, 1);
    struct stat status;

    if (stat_direct(L, path, &status) < 0)
        return push_failed_look(L, "examine", path);
    lua_createtable(L, 0, 11);
    set_text(L, "type", type_name(status.st_mode));
    set_integer(L, "size", status.st_size);
    set_integer(L, "mode", status.st_mode & 07777);
    set_integer(L, "uid", status.st_uid);
    set_integer(L, "gid", status.st_gid);
    set_integer(L, "blocks", status.st_blocks);
    set_integer(L, "device", (lua_Integer)status.st_dev);
    set_integer(L, "inode", (lua_Integer)status.st_ino);
    set_integer(L, "links", (lua_Integer)status.st_nlink);
    set_integer(L, "modified", file_time(status.st_mtim.tv_sec, status.st_mtim.tv_nsec));
    set_integer(L, "changed", file_time(status.st_ctim.tv_sec, status.st_ctim.tv_nsec));
    return 1;
}

static int file_birth(lua_State *L)
{
    const char *path = check_text(L, 1);
    struct statx status = {0};
    int fd = open_to_see(L, path, O_PATH, LOOK_AT);
    bool is_there = fd >= 0 && statx(fd, "", AT_EMPTY_PATH, STATX_BTIME, &status) == 0;

    fd_close(&fd);
    if (!is_there)
        return push_failed_look(L, "examine", path);
    bool is_kept = status.stx_mask & STATX_BTIME;
    lua_pushinteger(L, is_kept ? file_time(status.stx_btime.tv_sec, status.stx_btime.tv_nsec) : 0);
    return 1;
}

static int file_open(lua_State *L)
{
    static const char *const names[] = {"read", "folder", "create", "append", "update", NULL};
    static const int flags[] = {O_RDONLY, O_RDONLY | O_DIRECTORY, O_WRONLY | O_CREAT | O_EXCL,
                                O_RDWR | O_CREAT | O_APPEND, O_WRONLY};
    int mode = luaL_checkoption(L, 2, NULL, names);
    const char *path = check_text(L, 1);
    int *fd = push_descriptor(L);

    /* Non-blocking, in case a pipe has been left where a file was. */
    *fd = open_to_see(L, path, flags[mode] | O_NONBLOCK | O_NOCTTY,
                      flags[mode] & O_DIRECTORY ? LOOK_AT : LOOK_INTO);
    if (*fd < 0 && (flags[mode] & O_ACCMODE) == O_RDONLY)
        check_conclusive(L, "open", path);
    return *fd < 0 ? push_errno(L, "open", path) : 1;
}

static void add_entries(lua_State *L, const char *entries, ssize_t size, bool inodes)
{
    for (ssize_t offset = 0; offset < size;) {
        const struct dirent64 *entry = (const struct dirent64 *)(entries + offset);
        offset += entry->d_reclen;
        if (strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0)
            continue;
        if (inodes)
            set_integer(L, entry->d_name, (lua_Integer)entry->d_ino);
        else if (entry->d_type == DT_UNKNOWN)
            set_text(L, entry->d_name, "unknown");
        else
            set_text(L, entry->d_name, type_name((mode_t)DTTOIF(entry->d_type)));
    }
}

int push_entries(lua_State *L, int *folder, bool inodes)
{
    alignas(struct dirent64) char entries[16384];
    ssize_t size = -1;

    lua_newtable(L);
    while (*folder >= 0 && (size = getdents64(*folder, entries, sizeof entries)) > 0) {
        add_entries(L, entries, size, inodes);
        if (lua_isfunction(L, 2)) {
            lua_pushvalue(L, 2);
            lua_call(L, 0, 0);
        }
    }
    fd_close(folder);
    return size < 0 ? -1 : 0;
}

static int file_list(lua_State *L)
{
    const char *path = check_text(L, 1);
    int *fd = push_descriptor(L);

    *fd = open_to_see(L, path, O_RDONLY | O_DIRECTORY, LOOK_INTO);
    return push_entries(L, fd, false) < 0 ? push_failed_look(L, "list", path) : 1;
}

static int file_read_link(lua_State *L)
{
    const char *path = check_text(L, 1);
    char target[PATH_MAX];
    int fd = open_to_see(L, path, O_PATH, LOOK_INTO);
    ssize_t size = fd < 0 ? -1 : readlinkat(fd, "", target, sizeof target);

    fd_close(&fd);
    if (size < 0)
        return push_failed_look(L, "read the link", path);
    lua_pushlstring(L, target, (size_t)size);
    return 1;
}

/* Makes a symbolic link if there is a target, and otherwise a private folder. */
static int make_at(const char *path, const char *target)
{
    const char *name;
    SCOPED int parent = open_parent(path, &name);

    if (parent < 0)
        return -1;
    return target ? symlinkat(target, parent, name) : mkdirat(parent, name, 0700);
}

static int file_make_folder(lua_State *L)
{
    const char *path = check_path_to_change(L);

    return push_outcome(L, make_at(path, NULL), "make", path);
}

static int file_make_link(lua_State *L)
{
    const char *path = check_path_to_change(L);

    return push_outcome(L, make_at(path, check_text(L, 2)), "make", path);
}

static int make_pipe_at(const char *path)
{
    const char *name;
    SCOPED int parent = open_parent(path, &name);

    return parent < 0 ? -1 : mkfifoat(parent, name, 0600);
}

static int file_make_pipe(lua_State *L)
{
    const char *path = check_path_to_change(L);

    return push_outcome(L, make_pipe_at(path), "make", path);
}

static int remove_at(const char *path)
{
    const char *name;
    SCOPED int parent = open_parent(path, &name);

    if (parent < 0)
        return -1;
    if (unlinkat(parent, name, 0) == 0)
        return 0;
    return errno == EISDIR ? unlinkat(parent, name, AT_REMOVEDIR) : -1;
}

static int file_remove(lua_State *L)
{
    const char *path = check_path_to_change(L);

    return push_outcome(L, remove_at(path), "remove", path);
}

static int rename_at(const char *from, const char *to, unsigned flags)
{
    const char *old_name;
    const char *new_name;
    SCOPED int old_parent = open_parent(from, &old_name);
    SCOPED int new_parent = old_parent < 0 ? -1 : open_parent(to, &new_name);

    return new_parent < 0 ? -1 : renameat2(old_parent, old_name, new_parent, new_name, flags);
}

static int file_rename(lua_State *L)
{
    static const char *const names[] = {"replace", "new", "exchange", NULL};
    static const unsigned flags[] = {0, RENAME_NOREPLACE, RENAME_EXCHANGE};
    const char *from = check_path_to_change(L);
    int how = luaL_checkoption(L, 3, "replace", names);

    return push_outcome(L, rename_at(from, check_text(L, 2), flags[how]), "move", from);
}

/* Through /proc, since the file may be one that its owner cannot open. */
static int change_mode(const char *path, mode_t mode)
{
    SCOPED int fd = open_direct(AT_FDCWD, path, O_PATH, 0);
    char handle[32];

    (void)snprintf(handle, sizeof handle, "/proc/self/fd/%d", fd);
    return fd < 0 ? -1 : chmod(handle, mode);
}

static int file_set_mode(lua_State *L)
{
    const char *path = check_path_to_change(L);

    return push_outcome(L, change_mode(path, (mode_t)luaL_checkinteger(L, 2)), "change", path);
}

static int change_time(const char *path, int64_t time)
{
    int64_t fraction = (time % SECOND + SECOND) % SECOND; /* also before 1970 */
    const struct timespec times[] = {{.tv_nsec = UTIME_OMIT},
                                     {(time - fraction) / SECOND, fraction}};
    const char *name;
    SCOPED int parent = open_parent(path, &name);

    return parent < 0 ? -1 : utimensat(parent, name, times, AT_SYMLINK_NOFOLLOW);
}

static int file_set_time(lua_State *L)
{
    const char *path = check_text(L, 1);

    return push_outcome(L, change_time(path, luaL_checkinteger(L, 2)), "date", path);
}

void bind_files(lua_State *L)
{
    static const luaL_Reg functions[] = {
        {"type", file_type},
        {"stat", file_stat},
        {"birth", file_birth},
        {"open", file_open},
        {"list", file_list},
        {"read_link", file_read_link},
        {"make_folder", file_make_folder},
        {"make_link", file_make_link},
        {"make_pipe", file_make_pipe},
        {"remove", file_remove},
        {"rename", file_rename},
        {"set_mode", file_set_mode},
        {"set_time", file_set_time},
        {NULL, NULL},
    };

    luaL_newlib(L, functions);
    lua_setfield(L, -2, "files");
}
