/* A call that changes a file, with all its arguments copied and its paths resolved. */
#ifndef LUAEXEC_SUPERVISOR_CHANGE_H
#define LUAEXEC_SUPERVISOR_CHANGE_H

#include "supervisor/place.h"

#include <linux/limits.h>

enum action {
    OPEN,         /* values: the mode */
    OPEN_HOW,     /* the address and size of a struct open_how; it becomes OPEN */
    MAKE_FOLDER,  /* the mode */
    MAKE_NODE,    /* the mode and the device */
    MAKE_SYMLINK, /* the address of its text */
    MAKE_LINK,
    REMOVE,
    RENAME,
    TRUNCATE,     /* the length */
    SET_MODE,     /* the mode */
    SET_OWNER,    /* the user and the group */
    SET_TIMES,    /* the address of the times */
    SET_XATTR,    /* the addresses of the name and the value, its size, and flags */
    REMOVE_XATTR, /* the address of the name */
};

/* How a system call spells a change. */
struct spelling {
    enum action action;
    /*
     * A letter for each argument: `d` and `p` for the descriptor and the path of the place, `D` and
     * `P` for those of the source, `f` for the flags, and `v` for the next value.
     */
    const char *arguments;
    int flags; /* that it implies */
};

struct change {
    enum action action;
    int flags;
    uint64_t values[4];
    struct place place;
    struct place source; /* of a link or a rename */
    struct timespec times[2];
    char text[PATH_MAX];
    char data[XATTR_SIZE_MAX];
};

/* Close both places afterwards, whatever it returns. */
int change_read(struct change *change, const struct call *call, const struct spelling *spelling);

/* Whether it makes, removes or renames a name, rather than changes what a name leads to. */
bool change_is_of_entry(const struct change *change);

/* Whether an open can change anything. */
bool change_writes(const struct change *change);

/* Makes the change, as work for a helper. */
long change_make(const struct call *call, void *change);

long handle_change(const struct call *call, const struct spelling *spelling);

#endif
