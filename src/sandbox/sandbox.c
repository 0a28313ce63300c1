#include "sandbox/sandbox.h"

#include "base/util.h"
#include "sandbox/filter.h"
#include "sandbox/landlock.h"
#include "sandbox/mounts.h"
#include "sandbox/tree.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define BLIND_WATCH_INTERVAL (50 * MILLISECOND)

/* Only a privileged process can do this, and under no_new_privs nobody depends on it. */
static void empty_bounding_set(void)
{
    for (int capability = 0; prctl(PR_CAPBSET_DROP, capability) == 0;)
        capability++;
}

static int drop_privileges(struct error *err)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {{0}};

    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
        return fail(err, "set no_new_privs");
    return syscall(SYS_capset, &header, none) < 0 ? fail(err, "drop capabilities") : 0;
}

int sandbox_prepare(struct sandbox *box, const struct isolation *isolation,
                    const struct identity *outside, int shared_proc, struct error *err)
{
    *box = (struct sandbox){.namespaces = isolation->namespaces, .keeper = getpid()};
    box->ruleset.fd = box->inner_ruleset.fd = -1;
    if (!box->namespaces)
        return 0;
    /* Some systems allow the clone and refuse the mounts, so only this tells the truth. */
    if (namespaces_enter(isolation, outside, &box->handles, err) < 0 ||
        stage_build(&box->stage, shared_proc, err) < 0) {
        err->kind = ERROR_UNAVAILABLE;
        return -1;
    }
    empty_bounding_set();
    return 0;
}

/* Landlock takes message queues for files, in a mount that no path leads to. */
static void allow_queues(const struct sandbox *box)
{
    SCOPED int queues = tree_new("mqueue", (const char *[]){NULL}, 0);

    landlock_allow_folder(box->ruleset, queues, ACCESS_WRITE);
    landlock_allow_folder(box->inner_ruleset, queues, ACCESS_WRITE);
}

int sandbox_build(struct sandbox *box, const struct records *layout, struct error *err)
{
    box->layout = layout;
    box->options = records_next(layout, LAYOUT_OPTIONS, NULL);
    if (!box->options)
        return 0;
    const char *kept_path = records_next(layout, LAYOUT_KEPT, NULL);
    SCOPED int kept = kept_path ? open_direct(AT_FDCWD, kept_path, O_PATH, 0) : -1;
    if (!box->namespaces)
        empty_bounding_set();
    else if (mounts_build(&box->stage, layout, err) < 0)
        return -1;
    box->supervision = records_next(layout, LAYOUT_SUPERVISION, NULL);
    if (box->options->landlock_abi == 0 && !box->supervision)
        return 0;
    if (landlock_ruleset(&box->ruleset, layout, err) < 0)
        return -1;
    if (box->supervision &&
        landlock_inner_ruleset(&box->inner_ruleset, layout, box->namespaces, err) < 0)
        return -1;
    if (kept >= 0)
        landlock_allow_folder(box->ruleset, kept, ACCESS_CHANGE);
    if (box->namespaces)
        allow_queues(box);
    return 0;
}

void sandbox_grant_stream(const struct sandbox *box, int fd)
{
    landlock_allow_stream(box->ruleset, fd);
    landlock_allow_stream(box->inner_ruleset, fd);
}

int sandbox_enter_outer(const struct sandbox *box, struct error *err)
{
    if (drop_privileges(err) < 0)
        return -1;
    return box->ruleset.fd < 0 ? 0 : landlock_restrict(box->ruleset.fd, err);
}

/* Landlock and seccomp need no_new_privs, and a filter may refuse any later call. */
int sandbox_enter(const struct sandbox *box, struct error *err)
{
    if (!box->options)
        return 0;
    if (!box->supervision && sandbox_enter_outer(box, err) < 0)
        return -1;
    bool keeper_exposed = !box->namespaces && box->options->landlock_abi < LANDLOCK_ABI_SCOPES;
    if (keeper_exposed && filter_shield(box->keeper, err) < 0)
        return -1;
    if (keeper_exposed && box->supervision && filter_shield(getppid(), err) < 0)
        return -1;
    FOR_EACH_RECORD (const void, program, box->layout, LAYOUT_FILTER) {
        if (filter_install(program, record_size(program), err) < 0)
            return -1;
    }
    return 0;
}

int sandbox_maintain(struct sandbox *box, int64_t *next, struct error *err)
{
    *next = NEVER;
    if (!box->namespaces)
        return 0;
    if (watch_refresh(&box->watch, &box->stage, box->layout, err) < 0)
        return -1;
    if (box->watch.blind)
        *next = now_ns() + BLIND_WATCH_INTERVAL;
    return 0;
}
