#include "library/calls.h"

#include "base/fd.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Past this much undelivered output the reader waits, which in turn holds the command back. */
enum { MAX_BACKLOG = 1 << 20 };

const char *calls_last_words(const luaexec *engine)
{
    static const char PREFIX[] = "luaexec: ";
    const char *words = engine->lifeline.server.last_words;

    return strncmp(words, PREFIX, strlen(PREFIX)) == 0 ? words + strlen(PREFIX) : words;
}

static json_t *obituary(const luaexec *engine)
{
    const char *words = calls_last_words(engine);

    return wire_error(WIRE_NO_SERVER, "the luaexec server %s%s%s", engine->ending,
                      words[0] ? ": " : "", words);
}

static void answer(struct call *call, json_t *reply)
{
    call->answered = true;
    call->reply = reply;
    pthread_cond_signal(&call->news);
}

static struct call *find(luaexec *engine, const json_t *id)
{
    struct call *call = LIST_FIRST(&engine->calls);

    while (call && (call->answered || call->id != json_integer_value(id)))
        call = LIST_NEXT(call, link);
    return call;
}

static void queue_news(luaexec *engine, json_t *message)
{
    const json_t *params = json_object_get(message, "params");
    struct call *call = find(engine, json_object_get(params, "id"));

    if (!call)
        return;
    while (call->backlog_size > MAX_BACKLOG)
        pthread_cond_wait(&engine->relieved, &engine->lock);
    if (!call->backlog)
        call->backlog = json_array();
    if (json_array_append(call->backlog, message) == 0)
        call->backlog_size += json_string_length(json_object_get(params, "text"));
    pthread_cond_signal(&call->news);
}

/* Consumes the message. One that nobody waits for, such as the reply to a cancel, is dropped. */
static void route(luaexec *engine, json_t *message)
{
    struct call *call = find(engine, json_object_get(message, "id"));

    if (json_object_get(message, "method")) { /* its id is the server's own, and no call's */
        queue_news(engine, message);
    } else if (call) {
        json_object_del(message, "jsonrpc");
        json_object_del(message, "id");
        answer(call, json_incref(message));
    }
    json_decref(message);
}

/* Only the reader may bury the server. `problem` is why it is given up on, if it still runs. */
static void bury(luaexec *engine, const char *problem)
{
    struct server *server = &engine->lifeline.server;

    server_reap(server, engine->ending, sizeof engine->ending);
    if (problem)
        (void)snprintf(engine->ending, sizeof engine->ending, "was stopped, as %s", problem);
    size_t size = strlen(server->last_words);
    if (size > 0 && server->last_words[size - 1] == '\n')
        server->last_words[size - 1] = '\0';
}

/* Waits with the lock released. NULL means that the server is gone. */
static json_t *next_message(luaexec *engine)
{
    const char *problem = NULL;

    pthread_mutex_unlock(&engine->lock);
    json_t *message = wire_receive(&engine->inbox, &engine->lifeline.server, &problem);
    if (!message)
        bury(engine, problem);
    pthread_mutex_lock(&engine->lock);
    return message;
}

static void fail_all(luaexec *engine)
{
    engine->gone = true;
    for (struct call *call = LIST_FIRST(&engine->calls); call; call = LIST_NEXT(call, link)) {
        if (!call->answered)
            answer(call, obituary(engine));
    }
}

static void read_for_all(luaexec *engine)
{
    engine->reading = true;
    json_t *message = next_message(engine);
    if (message)
        route(engine, message);
    else
        fail_all(engine);
    engine->reading = false;
}

/* Every thread that stops waiting calls this, so one that is woken in vain passes the job on. */
static void find_a_reader(luaexec *engine)
{
    struct call *call = LIST_FIRST(&engine->calls);

    while (call && !call->idle)
        call = LIST_NEXT(call, link);
    if (call && !engine->reading)
        pthread_cond_signal(&call->news);
}

/* Waits for output and returns it, or NULL once the call is answered and all is delivered. */
static json_t *take_output(struct call *call)
{
    luaexec *engine = call->engine;

    pthread_mutex_lock(&engine->lock);
    while (!call->answered && !call->backlog) {
        call->idle = engine->reading;
        if (call->idle)
            pthread_cond_wait(&call->news, &engine->lock);
        else
            read_for_all(engine);
        call->idle = false;
    }
    json_t *backlog = call->backlog;
    call->backlog = NULL;
    call->backlog_size = 0;
    pthread_cond_broadcast(&engine->relieved);
    find_a_reader(engine);
    pthread_mutex_unlock(&engine->lock);
    return backlog;
}

/* Half a line would spoil the next, so a failure ends the server, and the reader reports that. */
static void send_line(luaexec *engine, const char *line)
{
    const struct server *server = &engine->lifeline.server;
    int cancel_state;

    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    pthread_mutex_lock(&engine->sending);
    if (send_message(server->socket, line, strlen(line), NULL) < 0)
        server_dismiss(server);
    pthread_mutex_unlock(&engine->sending);
    pthread_setcancelstate(cancel_state, NULL);
}

static void deliver_output(const struct listener *listener, const json_t *output)
{
    const char *stream = json_string_value(json_object_get(output, "stream"));
    const json_t *text = json_object_get(output, "text");

    listener->output(listener->output_context, stream && strcmp(stream, "stderr") == 0 ? 2 : 1,
                     json_string_value(text), json_string_length(text));
}

static const char *text_of(const json_t *object, const char *name)
{
    const char *text = json_string_value(json_object_get(object, name));

    return text ? text : "";
}

/* With nobody to ask there still has to be a reply, or the command would wait for ever. */
static void deliver_question(const struct call *call, const json_t *id, const json_t *question)
{
    const struct listener *listener = &call->listener;
    luaexec_answer given = LUAEXEC_UNANSWERED;
    char line[128];

    if (listener->ask)
        given = listener->ask(listener->ask_context, text_of(question, "kind"),
                              text_of(question, "target"), text_of(question, "reason"),
                              json_object_get(question, "always") != NULL);
    const char *word = given == LUAEXEC_ALWAYS ? "always"
                       : given == LUAEXEC_YES  ? "yes"
                       : given == LUAEXEC_NO   ? "no"
                                               : "";
    (void)snprintf(line, sizeof line,
                   "{\"jsonrpc\":\"2.0\",\"id\":%lld,\"result\":{\"answer\":\"%s\"}}\n",
                   (long long)json_integer_value(id), word);
    send_line(call->engine, line);
}

static void deliver(const struct call *call, const json_t *message)
{
    const char *method = text_of(message, "method");
    const json_t *params = json_object_get(message, "params");

    if (strcmp(method, "ask") == 0)
        deliver_question(call, json_object_get(message, "id"), params);
    else if (strcmp(method, "output") == 0 && call->listener.output)
        deliver_output(&call->listener, params);
}

void call_wait(struct call *call)
{
    json_t *backlog;

    while (call->engine && (backlog = take_output(call))) {
        for (size_t i = 0; i < json_array_size(backlog); i++)
            deliver(call, json_array_get(backlog, i));
        json_decref(backlog);
    }
}

/* The list points into this thread's stack, so pthread_cancel() must wait until it has left. */
static void enlist(struct call *call, luaexec *engine)
{
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &call->cancel_state);
    pthread_cond_init(&call->news, NULL);
    call->engine = engine;
    pthread_mutex_lock(&engine->lock);
    LIST_INSERT_HEAD(&engine->calls, call, link);
    if (engine->gone)
        answer(call, obituary(engine));
    pthread_mutex_unlock(&engine->lock);
}

static json_t *refusal(const luaexec *engine)
{
    if (!engine)
        return wire_error(WIRE_NO_SERVER, "there is no engine");
    return wire_error(WIRE_NO_SERVER, "an engine does not cross fork(): open another");
}

void call_begin(struct call *call, luaexec *engine, const char *method, json_t *params)
{
    if (!engine || engine->lifeline.inherited) {
        call->reply = refusal(engine);
        return;
    }
    call->id = ++engine->last_id;
    char *line = wire_request(call->id, method, params);
    if (!line) {
        call->reply = wire_error(WIRE_INVALID, "the method has no valid name, or memory ran out");
        return;
    }
    enlist(call, engine);
    send_line(engine, line);
    free(line);
}

void call_cancel(const struct call *call)
{
    char line[128];

    if (!call->engine || call->engine->lifeline.inherited)
        return;
    /* Written by hand, because cancelling must work when memory has run out. */
    (void)snprintf(
        line, sizeof line,
        "{\"jsonrpc\":\"2.0\",\"id\":0,\"method\":\"cancel\",\"params\":{\"id\":%lld}}\n",
        (long long)call->id);
    send_line(call->engine, line);
}

json_t *call_end(struct call *call)
{
    luaexec *engine = call->engine;

    if (!engine)
        return call->reply;
    pthread_mutex_lock(&engine->lock);
    LIST_REMOVE(call, link);
    pthread_cond_broadcast(&engine->relieved);
    pthread_mutex_unlock(&engine->lock);
    pthread_cond_destroy(&call->news);
    pthread_setcancelstate(call->cancel_state, NULL);
    return call->reply;
}

void calls_finish(luaexec *engine)
{
    server_dismiss(&engine->lifeline.server);
    pthread_mutex_lock(&engine->lock);
    while (!LIST_EMPTY(&engine->calls))
        pthread_cond_wait(&engine->relieved, &engine->lock);
    pthread_mutex_unlock(&engine->lock);
    if (!engine->gone)
        bury(engine, NULL);
}
