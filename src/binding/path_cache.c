#include "binding/path_cache.h"

#include "base/fd.h"
#include "base/records.h"
#include "base/util.h"
#include "binding/binding.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <poll.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statfs.h>

#define SNAPSHOT "luaexec.snapshot"

/* Within one tick of its file system's clock, a file can change again and keep its change time. */
#define COARSEST_TICK (2 * SECOND)
#define KERNEL_TICK   (100 * MILLISECOND) /* ten times the longest */

enum { MOST_LOOKS = 1000, LOOK_TAG = 0 };

/* An inode's number can be used again, but not with the same time of birth. */
struct stamp {
    uint64_t error;
    uint64_t mount;
    uint64_t inode;
    int64_t time; /* of birth, or of the last change */
    uint32_t mode;
    uint32_t owner;
};

struct look {
    struct stamp stamp;
    enum look_depth depth;
    char path[];
};

struct snapshot {
    struct records looks;
    size_t count;
    bool spoilt; /* it misses a look, or has one that a change could get past */
};

/* The registry's key for the snapshot that is being recorded. */
static const char RECORDING;

/* Of what open() returned, with errno as it left it. */
static struct stamp stamp_of(int fd, enum look_depth depth)
{
    const unsigned wanted = STATX_BASIC_STATS | STATX_MNT_ID | STATX_BTIME;
    struct statx status;

    if (fd < 0 || statx(fd, "", AT_EMPTY_PATH, wanted, &status) < 0)
        return (struct stamp){.error = (uint64_t)errno};
    bool by_birth = depth == LOOK_AT && status.stx_mask & STATX_BTIME;
    struct statx_timestamp time = by_birth ? status.stx_btime : status.stx_ctime;
    return (struct stamp){
        .mount = status.stx_mnt_id,
        .inode = status.stx_ino,
        .time = file_time(time.tv_sec, time.tv_nsec),
        .mode = status.stx_mode,
        .owner = status.stx_uid,
    };
}

static struct snapshot *being_recorded(lua_State *L)
{
    lua_rawgetp(L, LUA_REGISTRYINDEX, &RECORDING);
    struct snapshot *snapshot = lua_touserdata(L, -1);
    lua_pop(L, 1);
    return snapshot;
}

static bool same_stamp(struct stamp a, struct stamp b)
{
    return memcmp(&a, &b, sizeof a) == 0;
}

static bool is_settled(int64_t changed)
{
    int64_t tick = changed % SECOND == 0 ? COARSEST_TICK : KERNEL_TICK;

    return changed < clock_ns(CLOCK_REALTIME) - tick;
}

/* On others, a change from another machine or with another key may leave the times as they were. */
static bool shows_every_change(int fd)
{
    static const uint32_t local[] = {BTRFS_SUPER_MAGIC,     EXT4_SUPER_MAGIC, F2FS_SUPER_MAGIC,
                                     OVERLAYFS_SUPER_MAGIC, TMPFS_MAGIC,      XFS_SUPER_MAGIC};
    struct statfs system;
    struct statx status;
    bool is_local = false;

    if (fstatfs(fd, &system) < 0 || statx(fd, "", AT_EMPTY_PATH, 0, &status) < 0)
        return false;
    for (size_t i = 0; i < LENGTH(local); i++)
        is_local |= (uint32_t)system.f_type == local[i];
    return is_local && !(status.stx_attributes & STATX_ATTR_ENCRYPTED);
}

static bool is_telling(struct stamp stamp, int fd, enum look_depth depth)
{
    uint64_t error = stamp.error;

    if (error != 0)
        return error == ENOENT || error == ENOTDIR || error == ELOOP || error == EACCES;
    return depth == LOOK_AT || (is_settled(stamp.time) && shows_every_change(fd));
}

/* Returns whether the snapshot is still sound. Two looks at one path have to agree. */
static bool add_look(struct snapshot *snapshot, const char *path, int fd, enum look_depth depth)
{
    struct stamp stamp = stamp_of(fd, depth);

    FOR_EACH_RECORD (const struct look, earlier, &snapshot->looks, LOOK_TAG) {
        if (earlier->depth == depth && strcmp(earlier->path, path) == 0)
            return same_stamp(earlier->stamp, stamp);
    }
    struct look *look = records_add(&snapshot->looks, LOOK_TAG, sizeof *look + strlen(path) + 1);
    if (!look)
        return false;
    look->stamp = stamp;
    look->depth = depth;
    stpcpy(look->path, path);
    return is_telling(stamp, fd, depth) && ++snapshot->count <= MOST_LOOKS;
}

void path_cache_note(lua_State *L, const char *path, int fd, enum look_depth depth)
{
    struct snapshot *snapshot = being_recorded(L);
    int saved = errno;

    if (snapshot && !snapshot->spoilt)
        snapshot->spoilt = !add_look(snapshot, path, fd, depth);
    errno = saved;
}

void path_cache_spoil(lua_State *L)
{
    struct snapshot *snapshot = being_recorded(L);

    if (snapshot)
        snapshot->spoilt = true;
}

/* Whoever is recording already gets the looks, and this snapshot is then spoilt from the start. */
static int record(lua_State *L)
{
    struct snapshot *snapshot = push_object(L, SNAPSHOT, sizeof *snapshot);

    snapshot->spoilt = being_recorded(L) != NULL;
    if (!snapshot->spoilt) {
        lua_pushvalue(L, -1);
        lua_rawsetp(L, LUA_REGISTRYINDEX, &RECORDING);
    }
    return 1;
}

static struct snapshot *check_snapshot(lua_State *L)
{
    return luaL_checkudata(L, 1, SNAPSHOT);
}

static int snapshot_close(lua_State *L)
{
    if (being_recorded(L) == check_snapshot(L)) {
        lua_pushnil(L);
        lua_rawsetp(L, LUA_REGISTRYINDEX, &RECORDING);
    }
    return 0;
}

static int snapshot_is_sound(lua_State *L)
{
    lua_pushboolean(L, !check_snapshot(L)->spoilt);
    return 1;
}

static bool is_unchanged(const struct look *look)
{
    SCOPED int fd = open_direct(AT_FDCWD, look->path, O_PATH, 0);

    return same_stamp(stamp_of(fd, look->depth), look->stamp);
}

static bool all_unchanged(const struct records *looks)
{
    FOR_EACH_RECORD (const struct look, look, looks, LOOK_TAG) {
        if (!is_unchanged(look))
            return false;
    }
    return true;
}

/* Never while somebody is recording, who needs the looks that this stands for. */
static int snapshot_is_current(lua_State *L)
{
    const struct snapshot *snapshot = check_snapshot(L);
    bool usable = !snapshot->spoilt && !being_recorded(L);

    lua_pushboolean(L, usable && all_unchanged(&snapshot->looks));
    return 1;
}

static int snapshot_collect(lua_State *L)
{
    struct snapshot *snapshot = check_snapshot(L);

    records_free(&snapshot->looks);
    snapshot->spoilt = true;
    return 0;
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

int open_path_cache(lua_State *L)
{
    static const luaL_Reg methods[] = {
        {"is_sound", snapshot_is_sound},
        {"is_current", snapshot_is_current},
        {"__close", snapshot_close},
        {"__gc", snapshot_collect},
        {NULL, NULL},
    };
    static const luaL_Reg functions[] = {
        {"record", record},
        {"open_mount_table", open_mount_table},
        {"mounts_changed", mounts_changed},
        {NULL, NULL},
    };

    define_class(L, SNAPSHOT, methods);
    luaL_newlib(L, functions);
    return 1;
}
