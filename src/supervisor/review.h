/*
 * Files that may change, but only to what the host has read. Such a file is always replaced by a
 * fresh one, which no descriptor or link of the command's leads to.
 */
#ifndef LUAEXEC_SUPERVISOR_REVIEW_H
#define LUAEXEC_SUPERVISOR_REVIEW_H

#include "supervisor/change.h"

/* An open gets a draft in memory, under this number if it can, so that its close is seen. */
enum { DRAFT_FD = 1023 };

/* For a change whose verdict was REVIEW. */
long review_change(const struct call *call, struct change *change);

/* Reviews the drafts that no process has open any more, or all. Returns whether any is left. */
bool review_drafts(bool all);
bool review_has_drafts(void);

long handle_close(const struct call *call);

#endif
