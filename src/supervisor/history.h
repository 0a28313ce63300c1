/* Has the recorder keep what a change in the workspace is about to destroy. */
#ifndef LUAEXEC_SUPERVISOR_HISTORY_H
#define LUAEXEC_SUPERVISOR_HISTORY_H

#include "supervisor/change.h"

/* Without a workspace in the terms, nothing is recorded. */
void history_start(const struct terms *terms);

/* One of the first three comes before a change is made, and the last after it. */
void history_before(const struct change *change);
void history_before_creating(const struct place *place);
void history_before_replacing(const char *path, bool arrives);
void history_after(bool is_made);

/* A file that was opened to be appended to can still be shortened. */
long handle_shortening(const struct call *call);

/* What becomes readable when luaexec ends a recording, or -1. */
int history_tether(void);

/* The next change begins another recording. */
void history_end(void);

/* For the main loop. Returns the milliseconds until it has to be called again, or -1. */
int history_tend(void);

#endif
