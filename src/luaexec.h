/*
 * libluaexec: runs commands under a Lua policy. docs/embedding.md is the manual.
 *
 * Text is UTF-8. The library copies what it is given, and any thread may call it.
 */
#ifndef LUAEXEC_H
#define LUAEXEC_H

#include <stdbool.h>
#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

/* A loaded policy, and the process that serves it. Many threads may use one at once. */
typedef struct luaexec luaexec;

/*
 * `policy` is a file or a shipped policy's name. The host's environment and current folder are
 * read now, and never again. On failure returns NULL and, unless `error` is NULL, leaves a message
 * there for luaexec_free(); the message is NULL if memory ran out.
 */
luaexec *luaexec_open(const char *policy, char **error);

/*
 * Calls a method of `luaexec serve`; `params_json` is an object, or NULL. Returns {"result":...} or
 * {"error":{"code":...,"message":...}} for luaexec_free(), or NULL if memory ran out.
 */
char *luaexec_call(luaexec *engine, const char *method, const char *params_json);

void luaexec_free(void *text);

/* Cancels the calls that are under way, and waits for them to return. None may start later. */
void luaexec_close(luaexec *engine);

/*
 * What to run. Building one cannot fail: a mistake, or a NULL for want of memory, becomes a result
 * of LUAEXEC_ERROR. It belongs to one thread at a time, but for luaexec_request_cancel().
 */
typedef struct luaexec_request luaexec_request;

/* A line for the policy's shell. */
luaexec_request *luaexec_request_command(const char *line);

/* A program and its arguments, ended by NULL, to run with no shell. */
luaexec_request *luaexec_request_argv(const char *const *argv);

/* "workspace", "cwd", "stdin", "kind", "shell", or "timeout" as in "30s" and "250ms". */
void luaexec_request_set(luaexec_request *request, const char *field, const char *text);

/*
 * "approved", "required", "restart", "tty", "login" or "dry_run". A "timeout" of false asks for
 * none.
 */
void luaexec_request_set_flag(luaexec_request *request, const char *field, bool value);

void luaexec_request_set_env(luaexec_request *request, const char *name, const char *text);
void luaexec_request_set_meta(luaexec_request *request, const char *name, const char *text);

/* "write:PATH", "read:PATH" or "connect:HOST:PORT". A grant always needs approval. */
void luaexec_request_add_grant(luaexec_request *request, const char *grant);

/*
 * Gets output as it comes, on the thread that called luaexec_run(). `stream` is 1 for stdout and 2
 * for stderr. It must return, and its only call to the engine may be luaexec_request_cancel().
 */
typedef void luaexec_output_fn(void *context, int stream, const char *text, size_t size);

void luaexec_request_on_output(luaexec_request *request, luaexec_output_fn *output, void *context);

typedef enum luaexec_answer {
    LUAEXEC_UNANSWERED = 0,
    LUAEXEC_NO = 1,
    LUAEXEC_YES = 2,
    LUAEXEC_ALWAYS = 3
} luaexec_answer;

/*
 * Asks a person while the command waits, under the same terms as luaexec_output_fn. `kind` is
 * "request", "exec", "write" or "connect". `target` comes from a command, so escape it before it is
 * shown. LUAEXEC_ALWAYS counts as LUAEXEC_YES unless it is on offer.
 */
typedef luaexec_answer luaexec_question_fn(void *context, const char *kind, const char *target,
                                           const char *reason, bool offers_always);

void luaexec_request_on_question(luaexec_request *request, luaexec_question_fn *ask, void *context);

/* Ends the request's run, and any later one, with LUAEXEC_CANCELLED. Not for signal handlers. */
void luaexec_request_cancel(luaexec_request *request);

void luaexec_request_free(luaexec_request *request);

/* What happened. It owns its strings. NULL is a result too: an error for want of memory. */
typedef struct luaexec_result luaexec_result;

typedef enum luaexec_status {
    LUAEXEC_OK = 0,
    LUAEXEC_FAILED = 1,
    LUAEXEC_TIMEOUT = 2,
    LUAEXEC_DENIED = 3,
    LUAEXEC_ASK = 4,
    LUAEXEC_SKIPPED = 5,
    LUAEXEC_CANCELLED = 6,
    LUAEXEC_ERROR = 7
} luaexec_status;

/* Returns when the command and all that it started are gone. */
luaexec_result *luaexec_run(luaexec *engine, luaexec_request *request);

luaexec_status luaexec_result_status(const luaexec_result *result);

/* Why the status is not LUAEXEC_OK, or "". */
const char *luaexec_result_message(const luaexec_result *result);

/* -1 if the command did not exit. */
int luaexec_result_exit_code(const luaexec_result *result);

/* 0 if no signal ended the command. */
int luaexec_result_signal(const luaexec_result *result);

/* Output ends in a NUL and may hold others. `size` may be NULL. */
const char *luaexec_result_stdout(const luaexec_result *result, size_t *size);
const char *luaexec_result_stderr(const luaexec_result *result, size_t *size);

/* The request's, for the methods "diff" and "undo"; or "" if it never reached the server. */
const char *luaexec_result_id(const luaexec_result *result);

/* What a dry run would have changed, or "". */
const char *luaexec_result_diff(const luaexec_result *result);

/* Every field, for luaexec_free(). NULL if memory ran out. */
char *luaexec_result_json(const luaexec_result *result);

void luaexec_result_free(luaexec_result *result);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
