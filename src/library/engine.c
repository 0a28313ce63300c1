/* The four JSON calls. */
#include "library/calls.h"

#include <stdlib.h>
#include <string.h>

static json_t *call_and_wait(luaexec *engine, const char *method, json_t *params)
{
    struct call call = {0};

    call_begin(&call, engine, method, params);
    call_wait(&call);
    return call_end(&call);
}

static char *explain(const struct error *err)
{
    char buffer[128];
    char *message;
    const char *cause = strerror_r(err->number, buffer, sizeof buffer);

    return asprintf(&message, "cannot %s: %s", err->action, cause) < 0 ? NULL : message;
}

static luaexec *start(const char *policy, char **message)
{
    luaexec *engine = malloc(sizeof *engine);
    struct error err;

    if (!engine)
        return NULL;
    *engine = (luaexec){
        .sending = PTHREAD_MUTEX_INITIALIZER,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .relieved = PTHREAD_COND_INITIALIZER,
    };
    if (lifeline_open(&engine->lifeline, policy, &err) == 0)
        return engine;
    *message = explain(&err);
    free(engine);
    return NULL;
}

/* A server answers once its policy has loaded, and a new one has nothing to cancel. */
static bool is_ready(luaexec *engine, char **message)
{
    json_auto_t *reply = call_and_wait(engine, "cancel", NULL);
    const char *problem = wire_problem(reply);

    if (!problem)
        return true;
    const char *words = calls_last_words(engine);
    *message = strdup(words[0] ? words : problem);
    return false;
}

luaexec *luaexec_open(const char *policy, char **error)
{
    char *message = policy ? NULL : strdup("there is no policy");
    int cancel_state;

    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    luaexec *engine = policy ? start(policy, &message) : NULL;
    if (engine && !is_ready(engine, &message)) {
        luaexec_close(engine);
        engine = NULL;
    }
    if (error)
        *error = message;
    else
        free(message);
    pthread_setcancelstate(cancel_state, NULL);
    return engine;
}

static json_t *call_with_text(luaexec *engine, const char *method, const char *params_json)
{
    json_error_t error;
    json_auto_t *params = params_json ? json_loads(params_json, JSON_ALLOW_NUL, &error) : NULL;

    if (params_json && !params)
        return wire_error(WIRE_PARSE_ERROR, "invalid JSON at line %d, column %d: %s", error.line,
                          error.column, error.text);
    return call_and_wait(engine, method, params);
}

char *luaexec_call(luaexec *engine, const char *method, const char *params_json)
{
    json_auto_t *reply = call_with_text(engine, method, params_json);

    return wire_text(reply);
}

void luaexec_free(void *text)
{
    free(text);
}

void luaexec_close(luaexec *engine)
{
    int cancel_state;

    if (!engine)
        return;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    /* In a forked child, the locks and the inbox are as the parent's other threads left them. */
    if (!engine->lifeline.inherited) {
        calls_finish(engine);
        pthread_cond_destroy(&engine->relieved);
        pthread_mutex_destroy(&engine->lock);
        pthread_mutex_destroy(&engine->sending);
        free(engine->inbox.data);
    }
    lifeline_close(&engine->lifeline);
    free(engine);
    pthread_setcancelstate(cancel_state, NULL);
}
