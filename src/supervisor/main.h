/* The supervisor: a process between the keeper and the command, which gets the command's calls. */
#ifndef LUAEXEC_SUPERVISOR_MAIN_H
#define LUAEXEC_SUPERVISOR_MAIN_H

#include "base/records.h"

#include <stdbool.h>
#include <sys/types.h>

struct supervisor_ends {
    int listener;
    int keeper; /* gets the news */
    int host;
    int proc;
};

/* That the first process has ended. */
struct news {
    int wait_status;
    bool is_childless; /* no other is left */
};

/* Closes every other descriptor, and exits when the last of the command's processes has. */
_Noreturn void supervisor_main(struct supervisor_ends ends, const struct records *layout,
                               pid_t first);

struct supervisor_support {
    bool can_listen; /* there is no listener above, and a child's memory can be read */
    bool can_borrow; /* and its descriptors can be had */
};

/* Of a kernel with Landlock ABI 2, which has all the rest. */
struct supervisor_support supervisor_probe(void);

#endif
