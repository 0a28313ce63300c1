#ifndef LUAEXEC_SANDBOX_LANDLOCK_H
#define LUAEXEC_SANDBOX_LANDLOCK_H

#include "base/error.h"
#include "base/records.h"
#include "sandbox/layout.h"

/* The first ABI in which a sandbox cannot signal the processes outside it. */
#define LANDLOCK_ABI_SCOPES 6

/* The kernel's ABI version, or 0 without Landlock. */
int landlock_abi(void);

struct ruleset {
    int fd;
    uint64_t handled;
};

/* A ruleset that allows the layout's grants. */
int landlock_ruleset(struct ruleset *ruleset, const struct records *layout, struct error *err);

/* The command's own layer below a supervisor: it can change no file, and connect no lent socket. */
int landlock_inner_ruleset(struct ruleset *ruleset, const struct records *layout,
                           bool has_namespaces, struct error *err);

/* Also allows the files of a mount that is attached nowhere. */
void landlock_allow_folder(struct ruleset ruleset, int folder, enum access access);

/* Also allows what `fd` is open for. */
void landlock_allow_stream(struct ruleset ruleset, int fd);

/* Leaves this process only these paths to read, up to a NULL, and one TCP port to connect to. */
int landlock_keep_to(const char *const readable[], uint16_t port, struct error *err);

int landlock_restrict(int ruleset, struct error *err);

#endif
