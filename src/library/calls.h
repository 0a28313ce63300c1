/*
 * Many threads' calls on one server. The library has no thread of its own: one of the callers that
 * wait reads for all of them, and hands the job on when something has come for itself.
 */
#ifndef LUAEXEC_LIBRARY_CALLS_H
#define LUAEXEC_LIBRARY_CALLS_H

#include "library/lifelines.h"
#include "library/wire.h"
#include "luaexec.h"

#include <pthread.h>
#include <stdatomic.h>

/* The host's callbacks. Either may be NULL. */
struct listener {
    luaexec_output_fn *output;
    void *output_context;
    luaexec_question_fn *ask;
    void *ask_context;
};

/* Lives on its caller's stack. The caller sets `listener`, and leaves the rest zero. */
struct call {
    struct listener listener;
    luaexec *engine; /* NULL if the call was never sent */
    json_int_t id;
    int cancel_state;
    pthread_cond_t news;
    bool idle; /* it waits for news, and so is free to read */
    bool answered;
    json_t *reply;
    json_t *backlog; /* output and questions that it has yet to take */
    size_t backlog_size;
    LIST_ENTRY(call) link;
};

struct luaexec {
    struct lifeline lifeline;
    struct inbox inbox; /* the reader's */
    _Atomic json_int_t last_id;
    pthread_mutex_t sending;
    pthread_mutex_t lock;    /* guards what follows, and the listed calls */
    pthread_cond_t relieved; /* a backlog was taken, or a call has left */
    LIST_HEAD(, call) calls;
    bool reading;
    bool gone; /* the server is reaped, and nothing below changes any more */
    char ending[160];
};

/* Sends a call. `params` may be NULL, and stays the caller's. */
void call_begin(struct call *call, luaexec *engine, const char *method, json_t *params);

/* Delivers output and questions until the call is answered. */
void call_wait(struct call *call);

/* Asks the server to cancel it. Any thread may, between call_begin() and call_end(). */
void call_cancel(const struct call *call);

/* Returns an object with "result" or "error", or NULL if memory ran out. */
json_t *call_end(struct call *call);

/* Dismisses the server, and waits until every call has left and it is reaped. */
void calls_finish(luaexec *engine);

/* The end of a dead server's stderr, without the program's name. */
const char *calls_last_words(const luaexec *engine);

#endif
