/*
 * The host's handle on a keeper: the process that builds one sandbox, starts one command in it,
 * holds its deadline and ends its whole tree. In a pid namespace the keeper is pid 1.
 */
#ifndef LUAEXEC_KEEPER_CLIENT_H
#define LUAEXEC_KEEPER_CLIENT_H

#include "base/fd.h"
#include "base/records.h"
#include "keeper/protocol.h"
#include "sandbox/namespaces.h"

struct keeper {
    int channel; /* readable when a report is there */
    int pidfd;   /* readable when it can be reaped */
    pid_t pid;
};

/* Returns at once: the keeper makes its namespaces while the host gets on with the plan. */
int keeper_start(struct keeper *keeper, const struct isolation *isolation, struct error *err);

/* A namespace holder is held and released as a keeper is, but takes no orders. */
int keeper_start_ns_holder(struct keeper *ns_holder, struct shared_namespaces shared,
                           struct error *err);

/* As keeper_start(), in the namespaces that the namespace holder has joined. */
int keeper_start_through(struct keeper *keeper, const struct keeper *ns_holder, struct error *err);

/* A keeper that has already given up is no error here: its report says why. */
int keeper_set_up(const struct keeper *keeper, const struct setup *setup,
                  const struct records *layout, struct error *err);
int keeper_launch(const struct keeper *keeper, const struct launch *launch,
                  const struct records *records, const struct fd_list *fds, struct error *err);

void keeper_order(const struct keeper *keeper, struct order order);

/* For a keeper that cannot hear an order, because its child is stuck short of exec. Both die. */
void keeper_kill(const struct keeper *keeper);

/* Waits for the next report. A keeper that has vanished yields REPORT_FAILED. */
void keeper_report(const struct keeper *keeper, struct report *report, struct fd_list *fds);

/* Cuts the lifeline, and returns whether the keeper is gone and reaped. May be repeated. */
bool keeper_release(struct keeper *keeper, bool wait);

#endif
