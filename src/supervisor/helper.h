/* Calls that the supervisor cannot make in its own process. */
#ifndef LUAEXEC_SUPERVISOR_HELPER_H
#define LUAEXEC_SUPERVISOR_HELPER_H

#include "supervisor/call.h"

/* It needs nothing more of the caller's memory or descriptors. */
typedef long work(const struct call *call, void *data);

/* Does the work with no more rights than the caller has: it may have confined itself further. */
long helper_run(const struct call *call, work *task, void *data);

/* As that, for work that may wait for another process. It answers the call, later. */
long helper_start(const struct call *call, work *task, void *data);

/* What such work returns if it was interrupted, and is to be tried again. */
enum { TRY_AGAIN = -5002 };

/* Such work calls this before it answers by itself, since a signal would spoil that. */
void helper_stop_timer(void);

/* Whether the caller has Landlock rules or a root of its own. */
bool helper_is_needed(const struct call *call);

long handle_restriction(const struct call *call);
long handle_chroot(const struct call *call);

#endif
