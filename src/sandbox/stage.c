#include "sandbox/stage.h"

#include "base/fd.h"
#include "base/util.h"
#include "sandbox/tree.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

static const char *const DEVICES[] = {"/dev/null",   "/dev/zero",    "/dev/full",
                                      "/dev/random", "/dev/urandom", "/dev/tty"};

static const char *const LINKS[][2] = {
    {"fd", "/proc/self/fd"},       {"stdin", "/proc/self/fd/0"}, {"stdout", "/proc/self/fd/1"},
    {"stderr", "/proc/self/fd/2"}, {"ptmx", "pts/ptmx"},
};

/* Makes an entry that nobody may use, and opens it as a place to mount on or from. */
static int make_place(int folder, const char *name, mode_t type)
{
    int made = type == S_IFDIR ? mkdirat(folder, name, 0) : mknodat(folder, name, type, 0);

    return made < 0 ? -1 : open_direct(folder, name, O_PATH, 0);
}

static int add_devices(int dev, struct error *err)
{
    if (fchdir(dev) < 0)
        return fail(err, "enter /dev");
    /* No command can race these paths, and mount() takes half the time of tree_bind(). */
    for (size_t i = 0; i < LENGTH(DEVICES); i++) {
        const char *name = DEVICES[i] + strlen("/dev/");
        if (mknod(name, S_IFREG, 0) < 0 ||
            syscall(SYS_mount, DEVICES[i], name, NULL, MS_BIND, NULL) < 0)
            return fail(err, "bind %s", DEVICES[i]);
    }
    for (size_t i = 0; i < LENGTH(LINKS); i++) {
        if (symlinkat(LINKS[i][1], dev, LINKS[i][0]) < 0)
            return fail(err, "link /dev/%s", LINKS[i][0]);
    }
    return mkdirat(dev, "shm", 0) < 0 ? fail(err, "make /dev/shm") : 0;
}

/* With no dots needed, a name is asked for as it was given, and in no search domain. */
static int make_resolver(int folder)
{
    static const char text[] = "nameserver 127.0.0.1\noptions ndots:0\n";
    SCOPED int fd = openat(folder, "resolv.conf", O_WRONLY | O_CREAT | O_CLOEXEC, 0444);

    if (fd < 0 || write_all(fd, text, sizeof text - 1) < 0)
        return -1;
    return open_direct(folder, "resolv.conf", O_PATH, 0);
}

/* The stand-ins lie under the terminals' mount, where no path leads to them. */
static int add_terminals(struct stage *stage, struct error *err)
{
    static const char *const options[] = {"ptmxmode", "0666", "mode", "0620", NULL};
    SCOPED int place = make_place(stage->dev, "pts", S_IFDIR);

    if (place < 0)
        return fail(err, "make /dev/pts");
    stage->blank_folder = make_place(place, "folder", S_IFDIR);
    stage->blank_file = make_place(place, "file", S_IFREG);
    if (stage->blank_folder < 0 || stage->blank_file < 0)
        return fail(err, "make the stand-ins for hidden paths");
    stage->resolver = make_resolver(place);
    if (stage->resolver < 0)
        return fail(err, "make the sandbox's resolv.conf");
    SCOPED int terminals = tree_new("devpts", options, MOUNT_ATTR_NOSUID | MOUNT_ATTR_NOEXEC);
    if (terminals < 0 || tree_attach(terminals, place) < 0)
        return fail(err, "mount /dev/pts");
    return 0;
}

/* Read-only, or a root caller could chmod the host's device nodes. Writing to them still works. */
static int build_dev(struct stage *stage, struct error *err)
{
    static const char *const options[] = {"mode", "0755", NULL};
    SCOPED int parking = open("/proc", O_PATH | O_CLOEXEC);

    stage->dev = tree_new("tmpfs", options, MOUNT_ATTR_NOSUID);
    if (stage->dev < 0 || tree_attach(stage->dev, parking) < 0)
        return fail(err, "mount /dev");
    if (add_devices(stage->dev, err) < 0 || add_terminals(stage, err) < 0)
        return -1;
    if (tree_change(stage->dev, MOUNT_ATTR_RDONLY, 0, true) < 0)
        return fail(err, "make /dev read-only");
    return 0;
}

/* Read-only, because a root caller may write /proc/sys with no capability at all. */
static int build_proc(struct stage *stage, int shared, struct error *err)
{
    /* This hides the keeper, whose command line is luaexec's. It would hide a neighbour too. */
    static const char *const private[] = {"hidepid", "ptraceable", NULL};
    const unsigned attributes = TREE_READ_ONLY | MOUNT_ATTR_NOEXEC;

    stage->proc = shared < 0 ? tree_new("proc", private, attributes)
                             : tree_create(shared, (const char *[]){NULL}, attributes);
    if (stage->proc < 0)
        return fail(err, "mount /proc");
    stage->keepers_proc = shared < 0 ? stage->proc : open("/proc", O_PATH | O_CLOEXEC);
    return stage->keepers_proc < 0 ? fail(err, "open /proc") : 0;
}

int stage_build(struct stage *stage, int shared_proc, struct error *err)
{
    stage->root = open("/", O_PATH | O_CLOEXEC);
    if (stage->root < 0 || tree_make_private(stage->root) < 0)
        return fail(err, "make the mounts private");
    return build_proc(stage, shared_proc, err) < 0 ? -1 : build_dev(stage, err);
}
