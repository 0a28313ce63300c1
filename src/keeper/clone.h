/* How keepers and the holders of worlds come to be. */
#ifndef LUAEXEC_KEEPER_CLONE_H
#define LUAEXEC_KEEPER_CLONE_H

#include "base/error.h"

#include <stdbool.h>
#include <sys/types.h>

/* Where such a child has its socket to the host. */
enum { CHANNEL = 0 };

/*
 * As fork(), with more flags. The host's SIGCHLD handling and wait() never see the child, and the
 * child has every signal blocked, so it runs none of the host's handlers.
 */
pid_t clone_quietly(unsigned long flags);

/* Describes the errno of a clone that has failed. Returns -1. */
int clone_failure(bool makes_namespaces, struct error *err);

/* In the child: moves its socket to CHANNEL, and closes all that it has of the host's. */
void keep_only_channel(int channel);

#endif
