/* "luaexec.witness": tells whether what a sandbox was built from is still what it was. */
#include "base/fd.h"
#include "binding/binding.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>

/* An inode's number can be used again, but not with the same time of birth. */
struct identity {
    uint64_t error;
    uint64_t mount;
    uint64_t inode;
    uint64_t birth[2];
};

static struct identity identify_path(const char *path)
{
    SCOPED int fd = open_direct(AT_FDCWD, path, O_PATH, 0);
    const unsigned wanted = STATX_INO | STATX_MNT_ID | STATX_BTIME | STATX_CTIME;
    struct statx status;

    if (fd < 0 || statx(fd, "", AT_EMPTY_PATH, wanted, &status) < 0)
        return (struct identity){.error = (uint64_t)errno};
    struct statx_timestamp born =
        status.stx_mask & STATX_BTIME ? status.stx_btime : status.stx_ctime;
    return (struct identity){.mount = status.stx_mnt_id,
                             .inode = status.stx_ino,
                             .birth = {(uint64_t)born.tv_sec, born.tv_nsec}};
}

static int identify(lua_State *L)
{
    size_t count = (size_t)luaL_len(L, 1);
    struct identity *list = lua_newuserdatauv(L, count * sizeof *list, 0);

    for (size_t i = 0; i < count; i++) {
        lua_geti(L, 1, (lua_Integer)i + 1);
        list[i] = identify_path(check_text(L, -1));
        lua_pop(L, 1);
    }
    lua_pushlstring(L, (const char *)list, count * sizeof *list);
    return 1;
}

static int open_mount_table(lua_State *L)
{
    int *fd = push_descriptor(L);

    *fd = open("/proc/self/mounts", O_RDONLY | O_CLOEXEC);
    return *fd < 0 ? push_errno(L, "open", "the mount table") : 1;
}

static int mounts_changed(lua_State *L)
{
    struct pollfd table = {.fd = check_descriptor(L, 1), .events = POLLPRI};

    lua_pushboolean(L, poll(&table, 1, 0) != 0);
    return 1;
}

int open_witness(lua_State *L)
{
    static const luaL_Reg functions[] = {
        {"identify", identify},
        {"open_mount_table", open_mount_table},
        {"mounts_changed", mounts_changed},
        {NULL, NULL},
    };

    luaL_newlib(L, functions);
    return 1;
}
