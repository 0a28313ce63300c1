/*
 * A second line to luaexec, for what the supervisor must not wait for: connections out of the
 * sandbox and into it. It is laid when luaexec first asks for it, and carries notes both ways.
 * lua/luaexec/routes/wire.lua is the other end.
 */
#ifndef LUAEXEC_SUPERVISOR_WIRE_H
#define LUAEXEC_SUPERVISOR_WIRE_H

#include "supervisor/host.h"

enum note_kind {
    NOTE_REPLY,  /* to luaexec: an outcome for the id, and with it perhaps a socket */
    NOTE_ANSWER, /* the outcome for the call with the id */
    NOTE_PROBE,  /* whether the command still listens on the port */
    NOTE_DIAL,   /* a connection to that server */
};

struct note {
    uint64_t id;
    int32_t kind;
    int32_t value;
};

/* -1 until there is one. */
int wire_descriptor(void);

/* As host_ask(), for a question whose answer may need the wire. */
int wire_ask(const struct question *question);

/* `socket` may be -1. */
void wire_reply(uint64_t id, long outcome, int socket);

/* Returns false, and closes the wire, if luaexec has. */
bool wire_receive(struct note *note);

#endif
