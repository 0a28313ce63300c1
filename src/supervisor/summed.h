/* Finds the folders that tools make again, of which the history notes only that they changed. */
#ifndef LUAEXEC_SUPERVISOR_SUMMED_H
#define LUAEXEC_SUPERVISOR_SUMMED_H

#include "history/recorder.h"

/* Whether the path, relative to the workspace, lies below one. Notes a folder that is new to it. */
bool summed_holds(struct recorder *recorder, const char *path);

/* What has been moved to this path may be anything, so nothing in it is summed up. */
void summed_exempt(const char *path);

/* The folder has gone from this path, with all that was in it. */
void summed_forget(const char *path);
void summed_forget_all(void);

#endif
