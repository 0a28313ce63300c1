/* What the caller's descendants use, as /proc tells it. */
#ifndef LUAEXEC_KEEPER_TREE_USAGE_H
#define LUAEXEC_KEEPER_TREE_USAGE_H

#include <stdint.h>
#include <sys/types.h>

struct tree_usage {
    uint64_t tasks;    /* processes and threads, as a cgroup counts them */
    uint64_t resident; /* bytes; too many, since a page counts for each process that maps it */
    int64_t cpu_time;  /* nanoseconds, with those of the descendants that have been reaped */
};

/* Of the supervisor, if there is one, only the time counts. */
struct tree_usage tree_usage_take(pid_t supervisor);

/* The bytes that no file on a disk backs, each counted once. This walks the page tables. */
uint64_t tree_usage_memory(pid_t supervisor);

#endif
