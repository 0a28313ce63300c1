/* Whether a change may be made. Most lie in a writable tree and touch no guard. */
#ifndef LUAEXEC_SUPERVISOR_JUDGE_H
#define LUAEXEC_SUPERVISOR_JUDGE_H

#include "supervisor/change.h"
#include "supervisor/host.h"

/* Begins the names that a reviewed file has for a moment, which no command may use. */
#define FRESH_PREFIX ".luaexec-fresh-"

/* The innermost that the path lies in, or NULL. */
const struct tree *tree_of(const struct terms *terms, const char *path);

/* These return the host's verdict, or ALLOW if it was not needed. */
int judge_change(const struct call *call, const struct change *change);
int judge_socket(const struct call *call, const struct place *place);

bool is_hidden(const struct terms *terms, const char *path);

/* A mount has refused a change that was allowed. */
void judge_note_read_only(const struct call *call, const struct place *place);

/* Ends every call that may have been judged. */
void judge_finish(const struct call *call, const struct place *place);

#endif
