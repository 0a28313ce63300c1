#include "sandbox/mounts.h"

#include "base/fd.h"
#include "sandbox/tree.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

static int describe(int fd, struct statx *status)
{
    return statx(fd, "", AT_EMPTY_PATH, STATX_TYPE | STATX_MNT_ID, status);
}

/* S_IFDIR and so on, or 0. */
static mode_t type_of(int fd)
{
    struct statx status;

    return describe(fd, &status) < 0 ? 0 : status.stx_mode & S_IFMT;
}

static int clone_with(int place, uint64_t attributes)
{
    SCOPED int tree = tree_clone(place);

    return tree < 0 || tree_change(tree, attributes, 0, true) < 0 ? -1 : fd_take(&tree);
}

/* A device works only where the policy names the device itself, or its folder in /dev. */
static int clone_source(const struct mount_step *step)
{
    const char *source = mount_source(step);
    SCOPED int place = open_direct(AT_FDCWD, source, O_PATH, 0);

    if (place < 0)
        return -1;
    if (step->kind != MOUNT_WRITE)
        return clone_with(place, TREE_READ_ONLY);
    return clone_with(place, strncmp(source, "/dev/", 5) == 0 ? MOUNT_ATTR_NOSUID : TREE_WRITABLE);
}

static int new_tmpfs(const char *mode, const char *size)
{
    const char *const options[] = {"mode", mode, "size", size, NULL};

    return tree_new("tmpfs", options, TREE_WRITABLE);
}

/* The layers are named by descriptor, so no path needs escaping and none can be swapped. */
static int new_overlay(const struct stage *stage, const struct mount_step *step)
{
    SCOPED int lower = open_direct(AT_FDCWD, mount_source(step), O_PATH | O_DIRECTORY, 0);
    SCOPED int held = open_direct(AT_FDCWD, mount_layer(step), O_PATH | O_DIRECTORY, 0);
    char paths[3][40];
    const char *const options[] = {
        "lowerdir", paths[0], "upperdir", paths[1], "workdir", paths[2], "userxattr", NULL, NULL,
    };

    if (lower < 0 || held < 0 || fchdir(stage->keepers_proc) < 0)
        return -1;
    (void)snprintf(paths[0], sizeof paths[0], "self/fd/%d", lower);
    (void)snprintf(paths[1], sizeof paths[1], "self/fd/%d/upper", held);
    (void)snprintf(paths[2], sizeof paths[2], "self/fd/%d/work", held);
    return tree_new("overlay", options, TREE_WRITABLE);
}

/* Takes hold of what the step will attach, while the host's tree is still in sight. */
static int prepare(const struct stage *stage, struct mount_step *step, struct error *err)
{
    switch (step->kind) {
    case MOUNT_READ:
    case MOUNT_WRITE:
        step->tree = clone_source(step);
        break;
    case MOUNT_OVERLAY:
        step->tree = new_overlay(stage, step);
        if (step->tree < 0 && step->or_read_only)
            step->tree = clone_source(step);
        break;
    case MOUNT_TMPFS:
        step->tree = new_tmpfs("1777", mount_source(step));
        break;
    case MOUNT_FRAME:
        step->tree = new_tmpfs("0755", "");
        break;
    case MOUNT_DEV:
        step->tree = stage->dev;
        break;
    case MOUNT_PROC:
        step->tree = stage->proc;
        break;
    default:
        return 0;
    }
    return step->tree < 0 ? fail(err, "prepare the mount for %s", step->target) : 0;
}

static int blank_for(const struct stage *stage, mode_t type)
{
    return type == S_IFDIR ? stage->blank_folder : stage->blank_file;
}

/*
 * The kernel refuses to rename or remove a mount point, even one that is out of sight. So the pin
 * goes into the host's tree, which the writable copy then lies over: files still move across it.
 */
static int pin(const struct stage *stage, const struct mount_step *step, struct error *err)
{
    SCOPED int place = open_direct(AT_FDCWD, step->target, O_PATH, 0);

    if (place < 0 || tree_bind(blank_for(stage, type_of(place)), place) < 0)
        return fail(err, "pin %s", step->target);
    return 0;
}

/* The keeper could pass all the same, but the command could not. */
static void keep_passable(int folder)
{
    struct stat status;

    if (fstat(folder, &status) == 0 && !(status.st_mode & S_IXUSR))
        fchmodat(folder, ".", status.st_mode | S_IRWXU, 0);
}

/* In a tmp that lasts, an earlier command may have left something else under this name. */
static int make_entry(int folder, const char *name, mode_t type, const char *link)
{
    SCOPED int old = open_direct(folder, name, O_PATH, 0);
    mode_t found = old < 0 ? 0 : type_of(old);

    if (found == S_IFDIR && type == S_IFDIR)
        keep_passable(old);
    if (found == type && type != S_IFLNK)
        return fd_take(&old);
    if (found)
        unlinkat(folder, name, found == S_IFDIR ? AT_REMOVEDIR : 0);
    int made = type == S_IFDIR   ? mkdirat(folder, name, 0755)
               : type == S_IFLNK ? symlinkat(link, folder, name)
                                 : mknodat(folder, name, S_IFREG | 0444, 0);
    return made < 0 && errno != EEXIST ? -1 : open_direct(folder, name, O_PATH, 0);
}

/* Opens the step's target, making it and the folders above it as needed. */
static int make_target(const struct mount_step *step, mode_t type)
{
    SCOPED int place = open("/", O_PATH | O_CLOEXEC);
    char name[NAME_MAX + 1];

    for (const char *rest = step->target; place >= 0 && *rest == '/';) {
        size_t length = strcspn(++rest, "/");
        if (length > NAME_MAX) {
            errno = ENAMETOOLONG;
            return -1;
        }
        *(char *)mempcpy(name, rest, length) = '\0';
        rest += length;
        SCOPED int folder = fd_take(&place);
        place = make_entry(folder, name, *rest ? S_IFDIR : type, mount_source(step));
    }
    return fd_take(&place);
}

static int open_target(const struct mount_step *step)
{
    if (!step->create)
        return open_direct(AT_FDCWD, step->target, O_PATH, 0);
    if (step->kind == MOUNT_LINK)
        return make_target(step, S_IFLNK);
    return make_target(step, type_of(step->tree) == S_IFDIR ? S_IFDIR : S_IFREG);
}

static int note_mask(struct mount_step *step, int tree)
{
    struct statx status;

    if (describe(tree, &status) < 0)
        return -1;
    step->mount_id = status.stx_mnt_id;
    return 0;
}

/* The id of a mask that was lost goes to the next mount, which the target may lie in. */
static bool is_masked(const struct mount_step *step, const struct statx *target)
{
    return target->stx_mnt_id == step->mount_id && target->stx_attributes & STATX_ATTR_MOUNT_ROOT;
}

/* Whether errno says that the step's target needs no mask. A shortage says nothing of it. */
static bool may_go_unmasked(const struct mount_step *step)
{
    bool shortage = errno == EMFILE || errno == ENFILE || errno == ENOMEM;

    return errno == ENOENT || (!shortage && (step->optional || step->watch_only));
}

static int attach(struct mount_step *step, struct error *err)
{
    SCOPED int place = open_target(step);

    if (place < 0)
        return fail(err, "open the mount point %s", step->target);
    if (step->kind == MOUNT_LINK)
        return 0;
    if (tree_attach(step->tree, place) < 0 || (step->hides && note_mask(step, step->tree) < 0))
        return fail(err, "mount %s", step->target);
    /* The old root stays, masked: unmounting it would cost more than all the rest. */
    if (strcmp(step->target, "/") == 0 && (fchdir(step->tree) < 0 || chroot(".") < 0))
        return fail(err, "enter the new root");
    return 0;
}

static int stand_in_for(const struct stage *stage, const struct mount_step *step, mode_t type)
{
    return step->kind == MOUNT_RESOLVER && type == S_IFREG ? stage->resolver
                                                           : blank_for(stage, type);
}

int mounts_mask(const struct stage *stage, struct mount_step *step, struct error *err)
{
    bool protects = step->kind == MOUNT_PROTECT;
    const char *verb = protects ? "protect" : "hide";
    SCOPED int place = open_direct(AT_FDCWD, step->target, O_PATH, 0);
    struct statx status;

    if (place < 0 && may_go_unmasked(step))
        return 0;
    if (place < 0 || describe(place, &status) < 0)
        return fail(err, "%s %s", verb, step->target);
    if (is_masked(step, &status))
        return 0;
    int source = protects ? place : stand_in_for(stage, step, status.stx_mode & S_IFMT);
    SCOPED int tree = clone_with(source, TREE_READ_ONLY);
    if (tree < 0 || tree_attach(tree, place) < 0 || note_mask(step, tree) < 0)
        return errno == ENOENT ? 0 : fail(err, "%s %s", verb, step->target);
    return 0;
}

static int freeze_host(const struct stage *stage, struct error *err)
{
    if (tree_change(stage->root, TREE_READ_ONLY, 0, true) < 0)
        return fail(err, "make the host's files read-only");
    if (tree_change(stage->dev, 0, MOUNT_ATTR_NODEV, true) < 0 ||
        tree_change(stage->dev, 0, MOUNT_ATTR_RDONLY, false) < 0)
        return fail(err, "enable the devices in /dev");
    return 0;
}

/* A folder of luaexec's own stays writable only until its mount points have been made. */
static int seal(const struct mount_step *step, struct error *err)
{
    bool holds_steps = step->kind == MOUNT_FRAME || step->kind == MOUNT_DEV;

    if (holds_steps && tree_change(step->tree, MOUNT_ATTR_RDONLY, 0, false) < 0)
        return fail(err, "make %s read-only", step->target);
    return 0;
}

static int apply(const struct stage *stage, struct mount_step *step, struct error *err)
{
    if (step->kind == MOUNT_PIN || step->watch_only)
        return 0;
    return mount_is_mask(step) ? mounts_mask(stage, step, err) : attach(step, err);
}

int mounts_build(const struct stage *stage, const struct records *layout, struct error *err)
{
    FOR_EACH_RECORD (struct mount_step, step, layout, LAYOUT_MOUNT) {
        if (prepare(stage, step, err) < 0)
            return -1;
    }
    FOR_EACH_RECORD (struct mount_step, step, layout, LAYOUT_MOUNT) {
        if (step->kind == MOUNT_PIN && pin(stage, step, err) < 0)
            return -1;
    }
    if (freeze_host(stage, err) < 0)
        return -1;
    FOR_EACH_RECORD (struct mount_step, step, layout, LAYOUT_MOUNT) {
        if (apply(stage, step, err) < 0)
            return -1;
    }
    FOR_EACH_RECORD (struct mount_step, step, layout, LAYOUT_MOUNT) {
        if (seal(step, err) < 0)
            return -1;
    }
    return 0;
}
