/* A sandbox's life: prepared without a plan, built from one, entered, and kept up. */
#ifndef LUAEXEC_SANDBOX_SANDBOX_H
#define LUAEXEC_SANDBOX_SANDBOX_H

#include "base/error.h"
#include "base/records.h"
#include "sandbox/landlock.h"
#include "sandbox/layout.h"
#include "sandbox/namespaces.h"
#include "sandbox/stage.h"
#include "sandbox/watch.h"

struct sandbox {
    bool namespaces;
    const struct records *layout;
    const struct layout_options *options;  /* NULL: nothing is confined */
    const struct supervision *supervision; /* NULL: there is no supervisor */
    struct ruleset ruleset;
    struct ruleset inner_ruleset; /* the command's, where the other is the supervisor's too */
    pid_t keeper;
    struct fd_list handles; /* for the host; see namespaces_enter() */
    struct stage stage;
    struct watch watch;
};

/* These two run in the keeper, which stays outside Landlock and the filter. */
int sandbox_prepare(struct sandbox *box, const struct isolation *isolation,
                    const struct identity *outside, int shared_proc, struct error *err);
int sandbox_build(struct sandbox *box, const struct records *layout, struct error *err);

/* Lets the command reopen one of its streams, as /dev/stdin and its kin do. Before it enters. */
void sandbox_grant_stream(const struct sandbox *box, int fd);

/* Runs in the supervisor, before it starts the command. */
int sandbox_enter_outer(const struct sandbox *box, struct error *err);

/* Runs in the command's first process, last before exec. */
int sandbox_enter(const struct sandbox *box, struct error *err);

/* Runs in the keeper on SIGIO, and at the time that it leaves in *next. */
int sandbox_maintain(struct sandbox *box, int64_t *next, struct error *err);

#endif
