/* "luaexec.storage": what changing files safely needs beyond files.c, by the same kind of path. */
#include "base/copy.h"
#include "base/fd.h"
#include "binding/binding.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>
#include <unistd.h>

#define OVERLAY_ORIGIN "user.overlay.origin"

static int open_to_read(const char *path, int flags)
{
    return open_direct(AT_FDCWD, path, O_RDONLY | O_NONBLOCK | O_NOCTTY | flags, 0);
}

static int link_at(const char *from, const char *to)
{
    const char *old_name;
    const char *new_name;
    SCOPED int old_parent = open_parent(from, &old_name);
    SCOPED int new_parent = old_parent < 0 ? -1 : open_parent(to, &new_name);

    return new_parent < 0 ? -1 : linkat(old_parent, old_name, new_parent, new_name, 0);
}

static int make_hard_link(lua_State *L)
{
    const char *to = check_text(L, 2);

    return push_outcome(L, link_at(check_text(L, 1), to), "link", to);
}

static int make_node(const char *path, mode_t type)
{
    const char *name;
    SCOPED int parent = open_parent(path, &name);

    return parent < 0 ? -1 : mknodat(parent, name, type | 0600, 0);
}

static int make_special(lua_State *L)
{
    static const char *const types[] = {"pipe", "socket", NULL};
    const char *path = check_text(L, 1);
    mode_t type = luaL_checkoption(L, 2, NULL, types) == 0 ? S_IFIFO : S_IFSOCK;

    return push_outcome(L, make_node(path, type), "make", path);
}

static int may_write(lua_State *L)
{
    const char *path = check_text(L, 1);

    return push_outcome(L, access(path, W_OK), "write", path);
}

static int sync_file(lua_State *L)
{
    return push_outcome(L, fsync(check_descriptor(L, 1)), "sync", "a file");
}

static int sync_file_system(lua_State *L)
{
    return push_outcome(L, syncfs(check_descriptor(L, 1)), "sync", "a file system");
}

static int truncate_file(lua_State *L)
{
    int status = ftruncate(check_descriptor(L, 1), luaL_checkinteger(L, 2));

    return push_outcome(L, status, "shorten", "a file");
}

static int copy_start(lua_State *L)
{
    int status =
        copy_contents(check_descriptor(L, 1), check_descriptor(L, 2), luaL_checkinteger(L, 3));

    return push_outcome(L, status, "copy", "a file");
}

static int free_space(lua_State *L)
{
    const char *path = check_text(L, 1);
    struct statvfs space;

    if (statvfs(path, &space) < 0)
        return push_errno(L, "examine", path);
    bool is_bounded = space.f_blocks > 0;
    lua_pushinteger(L, is_bounded ? (lua_Integer)(space.f_bavail * space.f_frsize) : INT64_MAX / 2);
    return 1;
}

static int allocate_after_end(int fd, off_t size)
{
    struct stat status;
    struct statvfs space;
    struct rlimit limit;

    if (fstat(fd, &status) < 0 || getrlimit(RLIMIT_FSIZE, &limit) < 0)
        return -1;
    errno = EFBIG;
    if ((rlim_t)(status.st_size + size) > limit.rlim_cur)
        return -1;
    if (fallocate(fd, FALLOC_FL_KEEP_SIZE, status.st_size, size) == 0)
        return 0;
    if (errno != EOPNOTSUPP || fstatvfs(fd, &space) < 0)
        return -1;
    errno = ENOSPC;
    return space.f_blocks == 0 || space.f_bavail * space.f_frsize >= (size_t)size ? 0 : -1;
}

static int reserve(lua_State *L)
{
    int status = allocate_after_end(check_descriptor(L, 1), luaL_checkinteger(L, 2));

    return push_outcome(L, status, "reserve", "room");
}

/* The kernel refuses a lease on such a file. The caller has SIGIO blocked. */
static int is_open_for_writing(lua_State *L)
{
    int fd = open_to_read(check_text(L, 1), 0);
    bool refused = fd >= 0 && fcntl(fd, F_SETLEASE, F_RDLCK) < 0 && errno == EAGAIN;

    fd_close(&fd);
    lua_pushboolean(L, refused);
    return 1;
}

/* It takes the owner or root, and a file that nobody else has open. It ends with the descriptor. */
static int lease(lua_State *L)
{
    return push_outcome(L, fcntl(check_descriptor(L, 1), F_SETLEASE, F_WRLCK), "lease", "a file");
}

static int mount_of(lua_State *L)
{
    const char *path = check_text(L, 1);
    int fd = open_direct(AT_FDCWD, path, O_PATH, 0);
    struct statx status = {0};
    int found = fd < 0 ? -1 : statx(fd, "", AT_EMPTY_PATH, STATX_MNT_ID, &status);

    fd_close(&fd);
    if (found < 0)
        return push_errno(L, "examine", path);
    lua_pushinteger(L, (lua_Integer)status.stx_mnt_id);
    return 1;
}

static void add_attribute(luaL_Buffer *text, int fd, const char *name)
{
    char value[1024];
    ssize_t size = fgetxattr(fd, name, value, sizeof value);

    luaL_addlstring(text, value, size > 0 ? (size_t)size : 0);
}

/* A rename gives a file none of this, and across a quota or a key it fails. */
static int inheritance(lua_State *L)
{
    int *fd = push_descriptor(L);
    struct statx status = {0};
    struct fsxattr quota = {0};
    luaL_Buffer text;

    *fd = open_to_read(check_text(L, 1), O_DIRECTORY);
    statx(*fd, "", AT_EMPTY_PATH, STATX_MODE | STATX_GID, &status);
    ioctl(*fd, FS_IOC_FSGETXATTR, &quota);
    const uint32_t numbers[] = {
        status.stx_dev_major,
        status.stx_dev_minor,
        status.stx_mode & S_ISGID ? status.stx_gid : UINT32_MAX,
        status.stx_attributes & STATX_ATTR_ENCRYPTED,
        quota.fsx_projid,
    };
    luaL_buffinit(L, &text);
    luaL_addlstring(&text, (const char *)numbers, sizeof numbers);
    add_attribute(&text, *fd, "system.posix_acl_default");
    add_attribute(&text, *fd, "security.selinux");
    fd_close(fd);
    luaL_pushresult(&text);
    return 1;
}

static int list_inodes(lua_State *L)
{
    const char *path = check_text(L, 1);
    int *fd = push_descriptor(L);

    *fd = open_to_read(path, O_DIRECTORY);
    return push_entries(L, fd, true) < 0 ? push_errno(L, "list", path) : 1;
}

/* These two take paths in an overlay's upper layer, where no command can swap anything any more. */
static int overlay_marks(lua_State *L)
{
    const char *path = check_text(L, 1);
    char opaque = 0;

    lua_pushboolean(L, lgetxattr(path, "user.overlay.opaque", &opaque, 1) == 1 && opaque == 'y');
    lua_pushboolean(L, lgetxattr(path, OVERLAY_ORIGIN, NULL, 0) >= 0);
    return 2;
}

static int remove_overlay_mark(lua_State *L)
{
    lremovexattr(check_text(L, 1), OVERLAY_ORIGIN);
    return 0;
}

int open_storage(lua_State *L)
{
    static const luaL_Reg functions[] = {
        {"make_hard_link", make_hard_link},
        {"make_special", make_special},
        {"may_write", may_write},
        {"sync", sync_file},
        {"sync_file_system", sync_file_system},
        {"truncate", truncate_file},
        {"copy", copy_start},
        {"free_space", free_space},
        {"reserve", reserve},
        {"is_open_for_writing", is_open_for_writing},
        {"lease", lease},
        {"mount_of", mount_of},
        {"inheritance", inheritance},
        {"list_inodes", list_inodes},
        {"overlay_marks", overlay_marks},
        {"remove_overlay_mark", remove_overlay_mark},
        {NULL, NULL},
    };

    luaL_newlib(L, functions);
    return 1;
}
