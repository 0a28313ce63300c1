/*
 * Starts and forgets servers so that no forked child of the host holds their descriptors. A child
 * that did would keep a server alive after its host, or hide a server's death.
 */
#ifndef LUAEXEC_LIBRARY_LIFELINES_H
#define LUAEXEC_LIBRARY_LIFELINES_H

#include "library/server.h"

#include <stdbool.h>
#include <sys/queue.h>

struct lifeline {
    struct server server;
    bool inherited; /* this is a forked child's copy, whose descriptors are closed */
    LIST_ENTRY(lifeline) link;
};

int lifeline_open(struct lifeline *lifeline, const char *policy, struct error *err);
void lifeline_close(struct lifeline *lifeline);

#endif
