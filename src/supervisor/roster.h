/*
 * What the commands of a world have made, in memory that their supervisors share. It tells a
 * neighbour's socket or process from one of the host's. Outside a world it is one command's own.
 */
#ifndef LUAEXEC_SUPERVISOR_ROSTER_H
#define LUAEXEC_SUPERVISOR_ROSTER_H

#include <stdbool.h>
#include <stdint.h>

/* Beside the numbers of devices, which stand for the sockets' files on them. */
#define ROSTER_LISTENER   UINT64_MAX
#define ROSTER_SUPERVISOR (UINT64_MAX - 1)

struct roster_entry {
    uint64_t kind;
    uint64_t number; /* an inode's, or a pid */
    uint64_t birth;  /* since both are used again */
};

/* For the holder. Returns a descriptor. */
int roster_create(void);

/* For the keeper, whose supervisor inherits it. */
int roster_open(int file);

void roster_add(struct roster_entry entry);
bool roster_has(struct roster_entry entry);

#endif
