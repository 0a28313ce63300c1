/* The supervisor is the parent of all the command's processes, since Yama lets only those look. */
#ifndef LUAEXEC_SUPERVISOR_CHILDREN_H
#define LUAEXEC_SUPERVISOR_CHILDREN_H

#include <stdbool.h>
#include <sys/types.h>

/* Returns a descriptor that is readable when there is a child to reap. */
int children_watch(pid_t first);

/* Returns whether the first process has ended, and the keeper has yet to hear of it. */
bool children_reap(void);

/* Sends the keeper that process's wait status. Exits if no process is left. */
void children_report(void);

/*
 * Before the command starts. Without a pid namespace, nobody else would end a command whose keeper
 * has been killed, so there the supervisor outlives the keeper for that.
 */
int children_adopt(bool has_namespaces);

/* Kills every process below the supervisor, which it finds in that /proc, and exits. */
_Noreturn void children_end(int proc);

#endif
