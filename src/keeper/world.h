/*
 * A world is what the commands of one workspace and policy have in common, whichever luaexec runs
 * them: user, network and pid namespaces, and two files in memory. Its holder is a process that
 * keeps those, and hands them to each keeper that connects to its socket.
 *
 * The holder is pid 1 in there, and each command's supervisor is the parent of its tree. Keepers
 * stay outside, where no command can signal one. So a command that kills a supervisor gains
 * nothing: the holder inherits that tree, and kills whatever it inherits.
 */
#ifndef LUAEXEC_KEEPER_WORLD_H
#define LUAEXEC_KEEPER_WORLD_H

#include "base/error.h"
#include "base/fd.h"
#include "sandbox/namespaces.h"

/* The descriptors that come with a holder's welcome. With no namespaces there is only the first. */
enum world_part {
    WORLD_ROSTER, /* see supervisor/roster.h */
    WORLD_NAMES,  /* those that commands have looked up */
    WORLD_NAME_SERVER,
    WORLD_USER,
    WORLD_NETWORK,
    WORLD_PIDS,
    WORLD_PROC, /* a file system to be mounted, which only a process inside can open */
};

struct welcome {
    bool has_failed;
    struct error error;
};

struct world_address {
    int listener;
    int folder;
    char name[64]; /* of the socket, which the holder removes when it goes */
};

/* Starts a holder that is nobody's child. It ends by itself once it has been idle for a while. */
int world_found(const struct world_address *address, const struct isolation *isolation,
                struct error *err);

/* A keeper's place in a world. */
struct membership {
    int line; /* to the holder, which stays while any is open; -1 outside a world */
    struct fd_list parts;
};

/* Takes the line from `channel`. A failure of the kind ERROR_GONE is worth another try. */
int world_join(struct membership *member, int channel, const struct isolation *isolation,
               struct error *err);

/* Returns once the holder has killed what it has inherited. */
void world_leave(struct membership *member);

#endif
