#include "sandbox/watch.h"

#include "base/fd.h"
#include "base/util.h"
#include "sandbox/mounts.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/resource.h>

/* Covering a path takes descriptors too, so the watch leaves half of them. */
static size_t capacity_of(const struct watch *watch)
{
    struct rlimit limit = {0};

    getrlimit(RLIMIT_NOFILE, &limit);
    return min_size(LENGTH(watch->folders), limit.rlim_cur / 2);
}

/* dnotify, because a user may have only 128 inotify instances and every sandbox would take one. */
static void watch_folder(struct watch *watch, const char *path, size_t length)
{
    char folder[PATH_MAX];

    *(char *)mempcpy(folder, path, min_size(length, sizeof folder - 1)) = '\0';
    SCOPED int fd = open_direct(AT_FDCWD, folder, O_RDONLY | O_DIRECTORY, 0);
    if (fd < 0 && (errno == ENOENT || errno == ENOTDIR || errno == ELOOP))
        return;
    if (fd < 0 || watch->count == watch->capacity || fcntl(fd, F_NOTIFY, DN_CREATE) < 0)
        watch->blind = true;
    else
        watch->folders[watch->count++] = fd_take(&fd);
}

/* Steps are mostly sorted, and a folder that `previous` shares is watched already. */
static void watch_ancestors(struct watch *watch, const char *path, const char *previous)
{
    for (const char *slash = path; slash; slash = strchr(slash + 1, '/')) {
        size_t length = (size_t)(slash - path) + 1;
        if (strncmp(path, previous, length) != 0)
            watch_folder(watch, path, length);
    }
}

int watch_refresh(struct watch *watch, const struct stage *stage, const struct records *layout,
                  struct error *err)
{
    const char *previous = "";

    while (watch->count > 0)
        fd_close(&watch->folders[--watch->count]);
    watch->capacity = capacity_of(watch);
    watch->blind = false;
    FOR_EACH_RECORD (struct mount_step, step, layout, LAYOUT_MOUNT) {
        if (!mount_is_mask(step) && !step->hides)
            continue;
        /* Watch first and look second, so that no change falls between the two. */
        watch_ancestors(watch, step->target, previous);
        previous = step->target;
        if (mounts_mask(stage, step, err) < 0)
            return -1;
    }
    return 0;
}
