/* Building, running and cancelling a request. The server checks the fields' names and types. */
#include "library/calls.h"
#include "library/result.h"

#include <stdlib.h>

struct luaexec_request {
    json_t *fields;
    bool spoiled; /* some part could not be stored */
    struct listener listener;
    pthread_mutex_t lock; /* guards what follows */
    bool cancelled;
    const struct call *running;
};

static luaexec_request *new_request(void)
{
    luaexec_request *request = malloc(sizeof *request);

    if (request)
        *request = (luaexec_request){.fields = json_object(), .lock = PTHREAD_MUTEX_INITIALIZER};
    return request;
}

/* Consumes `value`. Jansson takes NULL anywhere, so an earlier failure surfaces here. */
static void store(luaexec_request *request, json_t *object, const char *name, json_t *value)
{
    request->spoiled |= json_object_set_new(object, name, value) < 0;
}

static void store_in_map(luaexec_request *request, const char *map, const char *name,
                         const char *text)
{
    if (!request)
        return;
    if (!json_object_get(request->fields, map))
        store(request, request->fields, map, json_object());
    store(request, json_object_get(request->fields, map), name, json_string(text));
}

luaexec_request *luaexec_request_command(const char *line)
{
    luaexec_request *request = new_request();

    luaexec_request_set(request, "command", line);
    return request;
}

luaexec_request *luaexec_request_argv(const char *const *argv)
{
    luaexec_request *request = new_request();

    if (!request)
        return NULL;
    json_t *words = json_array();
    for (; argv && *argv; argv++)
        request->spoiled |= json_array_append_new(words, json_string(*argv)) < 0;
    store(request, request->fields, "argv", words);
    return request;
}

void luaexec_request_set(luaexec_request *request, const char *field, const char *text)
{
    if (request)
        store(request, request->fields, field, json_string(text));
}

void luaexec_request_set_flag(luaexec_request *request, const char *field, bool value)
{
    if (request)
        store(request, request->fields, field, json_boolean(value));
}

void luaexec_request_set_env(luaexec_request *request, const char *name, const char *text)
{
    store_in_map(request, "env", name, text);
}

void luaexec_request_set_meta(luaexec_request *request, const char *name, const char *text)
{
    store_in_map(request, "meta", name, text);
}

void luaexec_request_add_grant(luaexec_request *request, const char *grant)
{
    if (!request)
        return;
    if (!json_object_get(request->fields, "grants"))
        store(request, request->fields, "grants", json_array());
    json_t *grants = json_object_get(request->fields, "grants");
    request->spoiled |= json_array_append_new(grants, json_string(grant)) < 0;
}

void luaexec_request_on_output(luaexec_request *request, luaexec_output_fn *output, void *context)
{
    if (!request)
        return;
    request->listener.output = output;
    request->listener.output_context = context;
    luaexec_request_set_flag(request, "stream", output != NULL);
}

void luaexec_request_on_question(luaexec_request *request, luaexec_question_fn *ask, void *context)
{
    if (!request)
        return;
    request->listener.ask = ask;
    request->listener.ask_context = context;
    luaexec_request_set_flag(request, "ask", ask != NULL);
}

void luaexec_request_cancel(luaexec_request *request)
{
    if (!request)
        return;
    pthread_mutex_lock(&request->lock);
    if (request->running && !request->cancelled)
        call_cancel(request->running);
    request->cancelled = true;
    pthread_mutex_unlock(&request->lock);
}

void luaexec_request_free(luaexec_request *request)
{
    if (!request)
        return;
    pthread_mutex_destroy(&request->lock);
    json_decref(request->fields);
    free(request);
}

/* Sends under the lock, so that a cancel cannot overtake the request that it names. */
static bool begin_unless_cancelled(luaexec_request *request, luaexec *engine, struct call *call)
{
    pthread_mutex_lock(&request->lock);
    bool wanted = !request->cancelled;
    if (wanted) {
        call_begin(call, engine, "run", request->fields);
        request->running = call;
    }
    pthread_mutex_unlock(&request->lock);
    return wanted;
}

luaexec_result *luaexec_run(luaexec *engine, luaexec_request *request)
{
    if (!request)
        return NULL;
    if (request->spoiled)
        return result_new(LUAEXEC_ERROR,
                          "some text in the request is NULL or not UTF-8, or memory ran out");

    struct call call = {.listener = request->listener};
    if (!begin_unless_cancelled(request, engine, &call))
        return result_new(LUAEXEC_CANCELLED, "the request was cancelled before it started");
    call_wait(&call);
    pthread_mutex_lock(&request->lock);
    request->running = NULL;
    pthread_mutex_unlock(&request->lock);
    return result_from_reply(call_end(&call));
}
