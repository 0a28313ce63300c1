#include "supervisor/real_path.h"

#include "base/fd.h"
#include "supervisor/place.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdalign.h>
#include <unistd.h>

/* Asking /proc for a path that is too long costs more than reading a small folder. */
enum { CLIMBS_BETWEEN_TRIES = 16 };

static bool is_entry_for(int parent, const char *name, const struct stat *child)
{
    struct stat found;

    return fstatat(parent, name, &found, AT_SYMLINK_NOFOLLOW) == 0 &&
           found.st_ino == child->st_ino && found.st_dev == child->st_dev;
}

/* Puts a slash and the child's name before `tail`, and returns where they start. */
static char *prepend_name(int parent, const struct stat *child, char *tail)
{
    alignas(struct dirent64) char entries[4096];

    for (ssize_t size; (size = getdents64(parent, entries, sizeof entries)) > 0;) {
        for (ssize_t offset = 0; offset < size;) {
            const struct dirent64 *entry = (const struct dirent64 *)(entries + offset);
            size_t length = strlen(entry->d_name);
            if (!is_dots(entry->d_name, length) && is_entry_for(parent, entry->d_name, child)) {
                tail = memcpy(tail - length, entry->d_name, length);
                *--tail = '/';
                return tail;
            }
            offset += entry->d_reclen;
        }
    }
    return NULL;
}

/* As getcwd() once did, but only up to a folder that /proc can name. */
static long climb(int fd, char *path, size_t capacity)
{
    SCOPED int folder = fcntl(fd, F_DUPFD_CLOEXEC, 0);
    char *tail = path + capacity - 1;
    struct stat child;

    *tail = '\0';
    for (unsigned climbs = 1; tail - path > PATH_MAX + NAME_MAX; climbs++) {
        SCOPED int below = fd_take(&folder);
        folder = openat(below, "..", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        if (folder < 0 || fstat(below, &child) < 0 || !(tail = prepend_name(folder, &child, tail)))
            break;
        bool is_due = climbs % CLIMBS_BETWEEN_TRIES == 0 || strcspn(tail + 1, "/") > 16;
        ssize_t size = is_due ? readlink(own_link(folder).path, path, PATH_MAX) : -1;
        if (size > 0)
            return (long)strlen(memmove(path + size, tail, strlen(tail) + 1)) + size;
    }
    return -ENAMETOOLONG;
}

long real_path_of(int fd, char *path, size_t capacity)
{
    ssize_t size = readlink(own_link(fd).path, path, PATH_MAX);

    if (size < 0)
        return errno == ENAMETOOLONG ? climb(fd, path, capacity) : -errno;
    path[size] = '\0';
    return size;
}
