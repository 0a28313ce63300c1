#include "supervisor/place.h"

#include "base/fd.h"
#include "supervisor/real_path.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <stdio.h>
#include <sys/vfs.h>
#include <unistd.h>

enum { MOST_LINKS = 40, MORE = 1 };

struct walk {
    const struct call *call;
    struct place *place; /* its folder is where the walk stands */
    unsigned lookup;
    int root;
    int links;
    char *rest; /* the end of `room`, which leaves space for links before it */
    char room[(MOST_LINKS + 2) * PATH_MAX];
};

struct own_link own_link(int fd)
{
    struct own_link link;

    (void)snprintf(link.path, sizeof link.path, "self/fd/%d", fd);
    return link;
}

static struct own_link start_link(const struct call *call, int start)
{
    struct own_link link;

    if (start == AT_FDCWD)
        (void)snprintf(link.path, sizeof link.path, "%d/cwd", call->thread);
    else
        (void)snprintf(link.path, sizeof link.path, "%d/fd/%d", call->thread, start);
    return link;
}

int place_open_start(const struct call *call, int start)
{
    int fd = open(start_link(call, start).path, O_PATH | O_CLOEXEC);

    return fd >= 0 ? fd : errno == ENOENT ? -EBADF : -errno;
}

static int look_at_name(struct place *place)
{
    if (fstatat(place->folder, place->name, &place->status, AT_SYMLINK_NOFOLLOW) == 0)
        return 0;
    place->status = (struct stat){0};
    return errno == ENOENT ? 0 : -errno;
}

static bool follows_last(const struct place *place, unsigned lookup)
{
    if (place->has_slash)
        return lookup & (LOOKUP_FILE | LOOKUP_FOLLOW) && !(lookup & LOOKUP_CREATE);
    return lookup & LOOKUP_FOLLOW;
}

/* Appends a path's names. Fails unless there is no `..` among them, and the last is a real one. */
static bool append_plain(char *end, const char *path)
{
    bool ends_in_name = false;

    for (size_t length; *(path += strspn(path, "/")); path += length) {
        length = strcspn(path, "/");
        ends_in_name = !is_dots(path, length);
        if (length > NAME_MAX || (!ends_in_name && length == 2))
            return false;
        if (ends_in_name)
            end = mempcpy(stpcpy(end, "/"), path, length);
    }
    *end = '\0';
    return ends_in_name;
}

/* Most paths pass through no link, so that their text is their real path. */
static bool find_plain(struct place *place, const struct call *call, int start, const char *path,
                       unsigned lookup)
{
    ssize_t size = *path == '/' ? 0 : readlink(start_link(call, start).path, place->path, PATH_MAX);

    if (size < 0 || (size > 0 && (place->path[0] != '/' || place->path[size - 1] == ')')))
        return false; /* it is no folder, or it may be "(deleted)" */
    if (!append_plain(place->path + (size == 1 ? 0 : size), path))
        return false;
    const char *name;
    place->folder = open_parent(place->path, &name);
    if (place->folder < 0)
        return false;
    stpcpy(place->name, name);
    return look_at_name(place) == 0 &&
           !(S_ISLNK(place->status.st_mode) && follows_last(place, lookup));
}

static int step_to(struct walk *walk, int fd)
{
    if (fd < 0)
        return -errno;
    fd_close(&walk->place->folder);
    walk->place->folder = fd;
    return MORE;
}

static int prepend(struct walk *walk, const char *text, size_t length)
{
    walk->rest = memcpy(walk->rest - length, text, length);
    return *text == '/' ? step_to(walk, fcntl(walk->root, F_DUPFD_CLOEXEC, 0)) : MORE;
}

static bool is_in_proc(int fd)
{
    struct statfs system;

    return fstatfs(fd, &system) < 0 || system.f_type == PROC_SUPER_MAGIC;
}

bool place_is_in_proc(const struct place *place)
{
    return is_in_proc(place->file >= 0 ? place->file : place->folder);
}

/* Another mount of /proc may know the supervisor by another number. */
bool place_may_be_own(const struct place *place)
{
    struct stat proc;
    char own[16];

    (void)snprintf(own, sizeof own, "/%d/", getpid());
    return stat(".", &proc) < 0 || proc.st_dev != place->status.st_dev || strstr(place->path, own);
}

static int name_entry(struct place *place)
{
    long length = real_path_of(place->folder, place->path, sizeof place->path - NAME_MAX - 2);

    if (length >= 0)
        stpcpy(stpcpy(place->path + (length == 1 ? 0 : length), "/"), place->name);
    return length < 0 ? (int)length : 0;
}

/* `self` has to be the caller, and a process's links lead to files, whatever their text says. */
static int follow_in_proc(struct walk *walk, const char *text, size_t length)
{
    struct place *place = walk->place;
    char own[48];

    if (name_entry(place) < 0 || place_may_be_own(place))
        return -EACCES;
    bool is_thread = strcmp(place->name, "thread-self") == 0;
    if (is_thread || strcmp(place->name, "self") == 0) {
        int size = snprintf(own, sizeof own, is_thread ? "%d/task/%d" : "%d",
                            call_status(walk->call).process, walk->call->thread);
        return prepend(walk, own, (size_t)size);
    }
    if (strncmp(text, "self/", 5) == 0)
        return prepend(walk, text, length);
    place->through_proc = true;
    return step_to(walk, openat(place->folder, place->name, O_PATH | O_CLOEXEC));
}

/* As fs.protected_symlinks has it. */
static bool is_untrusted_link(const struct place *place)
{
    const mode_t shared = S_ISVTX | S_IWOTH;
    struct stat folder;

    if (place->status.st_uid == geteuid() || fstat(place->folder, &folder) < 0)
        return false;
    return (folder.st_mode & shared) == shared && folder.st_uid != place->status.st_uid;
}

static int follow(struct walk *walk)
{
    char text[PATH_MAX] = "";
    ssize_t length = readlinkat(walk->place->folder, walk->place->name, text, sizeof text - 1);

    if (++walk->links > MOST_LINKS)
        return -ELOOP;
    if (is_in_proc(walk->place->folder))
        return follow_in_proc(walk, text, length < 0 ? 0 : (size_t)length);
    if (length <= 0)
        return -ENOENT;
    return is_untrusted_link(walk->place) ? -EACCES : prepend(walk, text, (size_t)length);
}

static bool is_at_root(const struct walk *walk)
{
    struct stat root;
    struct stat here;

    return fstat(walk->root, &root) == 0 && fstat(walk->place->folder, &here) == 0 &&
           root.st_dev == here.st_dev && root.st_ino == here.st_ino;
}

/* The path has ended where the walk stands. */
static int end_here(struct place *place)
{
    place->file = fd_take(&place->folder);
    if (fstat(place->file, &place->status) < 0)
        return -errno;
    long length = real_path_of(place->file, place->path, sizeof place->path);
    return length < 0 ? (int)length : 0;
}

static int take_next_name(struct walk *walk)
{
    struct place *place = walk->place;
    const char *name = walk->rest + strspn(walk->rest, "/");
    size_t length = strcspn(name, "/");

    if (length == 0)
        return walk->lookup & (LOOKUP_FILE | LOOKUP_FOLLOW) ? end_here(place) : GO_ON;
    if (length > NAME_MAX)
        return -ENAMETOOLONG;
    *(char *)mempcpy(place->name, name, length) = '\0';
    walk->rest += name + length - walk->rest;
    bool is_last = walk->rest[strspn(walk->rest, "/")] == '\0';
    place->has_slash |= is_last && *walk->rest;
    if (is_dots(name, length) && walk->lookup & LOOKUP_IN_ROOT && is_at_root(walk))
        return MORE;
    int status = look_at_name(place);
    if (status < 0)
        return status;
    if (S_ISLNK(place->status.st_mode) && (!is_last || follows_last(place, walk->lookup)))
        return follow(walk);
    if (is_last && !is_dots(name, length))
        return name_entry(place);
    const int flags = O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC;
    return step_to(walk, openat(place->folder, place->name, flags));
}

static int find_by_walking(struct place *place, const struct call *call, int start,
                           const char *path, unsigned lookup)
{
    static struct walk walk;
    bool needs_start = *path != '/' || lookup & LOOKUP_IN_ROOT;

    place->folder = needs_start ? place_open_start(call, start) : -1;
    if (needs_start && place->folder < 0)
        return fd_take(&place->folder);
    if (*path == '\0')
        return end_here(place);
    SCOPED int root = lookup & LOOKUP_IN_ROOT ? fcntl(place->folder, F_DUPFD_CLOEXEC, 0)
                                              : open("/", O_PATH | O_CLOEXEC);
    walk.call = call;
    walk.place = place;
    walk.lookup = lookup;
    walk.root = root;
    walk.links = 0;
    walk.rest = walk.room + sizeof walk.room - 1;
    int status = root < 0 ? -errno : prepend(&walk, path, strlen(path));
    while (status == MORE)
        status = take_next_name(&walk);
    return status;
}

int place_find(struct place *place, const struct call *call, int start, const char *path,
               unsigned lookup)
{
    place->folder = place->file = -1;
    place->has_slash = *path && path[strlen(path) - 1] == '/';
    place->through_proc = false;
    if (*path && !(lookup & LOOKUP_IN_ROOT) && find_plain(place, call, start, path, lookup))
        return 0;
    fd_close(&place->folder);
    return find_by_walking(place, call, start, path, lookup);
}

int place_open(struct place *place)
{
    if (!place->status.st_mode)
        return -ENOENT;
    if (place->has_slash && !S_ISDIR(place->status.st_mode))
        return -ENOTDIR;
    if (place->file < 0)
        place->file = openat(place->folder, place->name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    return place->file < 0 ? -errno : 0;
}

void place_close(struct place *place)
{
    fd_close(&place->folder);
    fd_close(&place->file);
}
