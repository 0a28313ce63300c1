#ifndef LUAEXEC_SANDBOX_LANDLOCK_H
#define LUAEXEC_SANDBOX_LANDLOCK_H

#include "base/error.h"
#include "base/records.h"
#include "sandbox/layout.h"

/* The first ABI in which a sandbox cannot signal the processes outside it. */
#define LANDLOCK_ABI_SCOPES 6

/* The kernel's ABI version, or 0 without Landlock. */
int landlock_abi(void);

/* A ruleset that allows the layout's grants. */
int landlock_ruleset(const struct layout_options *options, const struct records *layout,
                     struct error *err);

/* Also allows what `fd` is open for. */
void landlock_allow_stream(int ruleset, int abi, int fd);

int landlock_restrict(int ruleset, struct error *err);

#endif
