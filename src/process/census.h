/* What the caller's descendants use, as /proc tells it. */
#ifndef LUAEXEC_PROCESS_CENSUS_H
#define LUAEXEC_PROCESS_CENSUS_H

#include <stdint.h>

struct census {
    uint64_t tasks;    /* processes and threads, as a cgroup counts them */
    uint64_t resident; /* bytes; too many, since a page counts for each process that maps it */
    int64_t cpu_time;  /* nanoseconds, with those of the descendants that have been reaped */
};

struct census census_take(void);

/* The bytes that no file on a disk backs, each counted once. This walks the page tables. */
uint64_t census_memory(void);

#endif
