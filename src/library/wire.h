/* JSON-RPC messages, one a line. */
#ifndef LUAEXEC_LIBRARY_WIRE_H
#define LUAEXEC_LIBRARY_WIRE_H

#include "library/server.h"

#include <jansson.h>

enum wire_code { WIRE_PARSE_ERROR = -32700, WIRE_INVALID = -32600, WIRE_NO_SERVER = -32099 };

/* What has been received and not yet parsed: data[start..end). */
struct inbox {
    char *data;
    size_t start;
    size_t end;
    size_t capacity;
};

/* Compact text, for free(). NULL if memory ran out. */
char *wire_text(const json_t *value);

/* The line that makes a call, for free(). NULL if `method` is not text, or memory ran out. */
char *wire_request(json_int_t id, const char *method, json_t *params);

/* Waits for a message. NULL at the end, or with a `problem` if it cannot be read. */
json_t *wire_receive(struct inbox *inbox, struct server *server, const char **problem);

/* A reply that is an error. NULL if memory ran out. */
__attribute__((format(printf, 2, 3))) json_t *wire_error(enum wire_code code, const char *format,
                                                         ...);

/* A reply's error message, or NULL if it has a result. */
const char *wire_problem(const json_t *reply);

#define OUT_OF_MEMORY "not enough memory"

#endif
