#include "keeper/cgroups.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdalign.h>
#include <unistd.h>

enum {
    MAX_NESTING = 16,
    REMOVAL_ATTEMPTS = 100,
    REMOVAL_PAUSE_MS = 10,
};

/* Only v1 has `tasks`. Moving one thread spares the kernel a lock that costs milliseconds. */
static int join(int parent, const char *name)
{
    SCOPED int group = openat(parent, name, O_PATH | O_DIRECTORY | O_CLOEXEC);

    if (group < 0)
        return -1;
    if (write_control(group, "tasks", "0") == 0)
        return 0;
    return errno == ENOENT ? write_control(group, "cgroup.procs", "0") : -1;
}

int cgroups_join(const struct cgroups *groups, struct error *err)
{
    for (size_t i = 0; i < groups->parents.count; i++) {
        if (join(groups->parents.fds[i], groups->name) < 0)
            return fail(err, "join the cgroup %s", groups->name);
    }
    return 0;
}

/* A command that is not confined may have made groups of its own. */
static int remove_nested(int parent, const char *name, int depth) /* NOLINT(misc-no-recursion) */
{
    SCOPED int group = openat(parent, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    alignas(struct dirent64) char entries[1024];
    ssize_t size;

    while (depth < MAX_NESTING && (size = getdents64(group, entries, sizeof entries)) > 0) {
        for (ssize_t offset = 0; offset < size;) {
            const struct dirent64 *entry = (const struct dirent64 *)(entries + offset);
            if (entry->d_type == DT_DIR && entry->d_name[0] != '.')
                remove_nested(group, entry->d_name, depth + 1);
            offset += entry->d_reclen;
        }
    }
    return unlinkat(parent, name, AT_REMOVEDIR);
}

/* A process that has been reaped can count as a member for a moment longer. */
static void remove_patiently(int parent, const char *name)
{
    for (int attempt = 0; attempt < REMOVAL_ATTEMPTS; attempt++) {
        if (remove_nested(parent, name, 0) == 0 || errno != EBUSY)
            return;
        poll(NULL, 0, REMOVAL_PAUSE_MS);
    }
}

void cgroups_remove(const struct cgroups *groups)
{
    for (size_t i = 0; i < groups->parents.count; i++)
        remove_patiently(groups->parents.fds[i], groups->name);
}
