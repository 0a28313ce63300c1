/*
 * The host's handle on a keeper: the process that builds one sandbox, starts one command in it,
 * holds its deadline and ends its whole tree. It is pid 1 of a pid namespace that is not shared.
 */
#ifndef LUAEXEC_KEEPER_CLIENT_H
#define LUAEXEC_KEEPER_CLIENT_H

#include "base/fd.h"
#include "base/records.h"
#include "keeper/leftovers.h"
#include "keeper/protocol.h"
#include "sandbox/namespaces.h"

struct keeper {
    int channel; /* readable when a report is there */
    int pidfd;   /* readable when it can be reaped */
    pid_t pid;
};

/*
 * Returns at once: the keeper makes its namespaces while the host gets on with the plan. `world` is
 * a connection to the holder of the one that it joins, or -1.
 */
int keeper_start(struct keeper *keeper, const struct isolation *isolation, int world,
                 struct error *err);

/* A keeper that has already given up is no error here: its report says why. */
int keeper_set_up(const struct keeper *keeper, const struct setup *setup,
                  const struct records *layout, struct error *err);
int keeper_launch(const struct keeper *keeper, const struct launch *launch,
                  const struct records *records, const struct fd_list *fds, struct error *err);

void keeper_order(const struct keeper *keeper, struct order order);

/* For a keeper that cannot hear an order, because its child is stuck short of exec. Both die. */
void keeper_kill(const struct keeper *keeper);

/* Waits for the next report. A keeper that has vanished yields REPORT_FAILED. */
void keeper_report(const struct keeper *keeper, struct report *report, struct leftovers *left,
                   struct fd_list *fds);

/* Cuts the lifeline, and returns whether the keeper is gone and reaped. May be repeated. */
bool keeper_release(struct keeper *keeper, bool wait);

#endif
