#include "sandbox/tree.h"

#include "base/fd.h"

#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

int tree_open(const char *type)
{
    return (int)syscall(SYS_fsopen, type, FSOPEN_CLOEXEC);
}

int tree_create(int context, const char *const *options, unsigned attributes)
{
    for (; options[0]; options += 2) {
        int command = options[1] ? FSCONFIG_SET_STRING : FSCONFIG_SET_FLAG;
        if (options[1] && options[1][0] == '\0')
            continue;
        if (syscall(SYS_fsconfig, context, command, options[0], options[1], 0) < 0)
            return -1;
    }
    if (syscall(SYS_fsconfig, context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) < 0)
        return -1;
    return (int)syscall(SYS_fsmount, context, FSMOUNT_CLOEXEC, attributes);
}

int tree_new(const char *type, const char *const *options, unsigned attributes)
{
    SCOPED int context = tree_open(type);

    return context < 0 ? -1 : tree_create(context, options, attributes);
}

int tree_clone(int place)
{
    return (int)syscall(SYS_open_tree, place, "",
                        OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_EMPTY_PATH | AT_RECURSIVE);
}

int tree_attach(int tree, int place)
{
    return (int)syscall(SYS_move_mount, tree, "", place, "",
                        MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH);
}

int tree_bind(int source, int place)
{
    SCOPED int tree = tree_clone(source);

    return tree < 0 ? -1 : tree_attach(tree, place);
}

static int set_attributes(int tree, struct mount_attr attributes, bool recursive)
{
    return (int)syscall(SYS_mount_setattr, tree, "", AT_EMPTY_PATH | (recursive ? AT_RECURSIVE : 0),
                        &attributes, sizeof attributes);
}

int tree_change(int tree, uint64_t set, uint64_t clear, bool recursive)
{
    return set_attributes(tree, (struct mount_attr){.attr_set = set, .attr_clr = clear}, recursive);
}

int tree_make_private(int tree)
{
    return set_attributes(tree, (struct mount_attr){.propagation = MS_PRIVATE}, true);
}
