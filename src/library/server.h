/* The `luaexec serve` process behind an engine. One thread at a time may receive, and one send. */
#ifndef LUAEXEC_LIBRARY_SERVER_H
#define LUAEXEC_LIBRARY_SERVER_H

#include "base/error.h"

#include <stddef.h>
#include <sys/types.h>

struct server {
    int socket;      /* its stdin and stdout, and its lifeline */
    int diagnostics; /* its stderr */
    int pidfd;
    char last_words[2048]; /* the end of its stderr */
};

int server_start(struct server *server, const char *policy, struct error *err);

/* Waits for some of its stdout. Returns 0 at the end. */
size_t server_receive(struct server *server, char *data, size_t capacity);

/* Ends its stdin: it cancels everything, sends the last replies and exits. */
void server_dismiss(const struct server *server);

/* Hangs up and waits until it is gone. Says how it ended, as in "exited with 1". */
void server_reap(struct server *server, char *ending, size_t capacity);

/* Closes its descriptors and no more, so a forked child may call it. */
void server_forget(struct server *server);

#endif
