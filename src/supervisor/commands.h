/*
 * Tells apart the commands that a wrapped agent starts, so that each is judged and recorded by
 * itself. Every call has an owner: the nearest process above it that luaexec has had followed.
 */
#ifndef LUAEXEC_SUPERVISOR_COMMANDS_H
#define LUAEXEC_SUPERVISOR_COMMANDS_H

#include "supervisor/host.h"

/* Owners that are no command. Those count up from here. */
enum { BY_AGENT, BY_ORPHAN };

/* Without this, the rest does nothing. */
void commands_start(pid_t agent);

/* Readable when a command has ended; or -1. */
int commands_descriptor(void);

/* Tells luaexec of those that have. */
void commands_report(void);

/* The functions below are about this call, which may be NULL. */
void commands_attend(const struct call *call);

bool commands_is_agents_call(void);

/* Adds the call's `owner`, and the number that the `next` command gets. */
void commands_add_owner(struct question *question);

/* Whether the call's change belongs in another entry of the history than the last one's. */
bool commands_change_hands(void);

/* Makes the caller the first process of that next command. */
void commands_follow(void);

/* Writes to the caller's stderr, where a model will read it. */
void commands_say(struct span text);

/* Says the text and kills the caller. */
int commands_dismiss(struct span text);

#endif
