#include "library/wire.h"

#include "capture/utf8.h"

#include <stdarg.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

enum { READ_SIZE = 64 << 10 };

/* Not json_dumps(): a host that uses Jansson may have given it another allocator. */
static char *dump(const json_t *value, const char *ending)
{
    /* As the server prints them, so that its 0.1 stays 0.1. */
    const size_t flags = JSON_COMPACT | JSON_REAL_PRECISION(15);
    size_t size = json_dumpb(value, NULL, 0, flags);
    char *text = size ? malloc(size + strlen(ending) + 1) : NULL;

    if (!text || json_dumpb(value, text, size, flags) != size) {
        free(text);
        return NULL;
    }
    memcpy(text + size, ending, strlen(ending) + 1);
    return text;
}

char *wire_text(const json_t *value)
{
    return dump(value, "");
}

char *wire_request(json_int_t id, const char *method, json_t *params)
{
    /* In this order, the server finds the id even in a line that it refuses to parse. */
    json_auto_t *message =
        json_pack("{ss sI ss sO*}", "jsonrpc", "2.0", "id", id, "method", method, "params", params);

    return dump(message, "\n");
}

/* Moves the unparsed part to the front, and sizes the buffer to it: a large reply is not kept. */
static bool make_room(struct inbox *inbox)
{
    if (inbox->start > 0)
        memmove(inbox->data, inbox->data + inbox->start, inbox->end - inbox->start);
    inbox->end -= inbox->start;
    inbox->start = 0;

    size_t needed = inbox->end + READ_SIZE;
    if (inbox->capacity >= needed && inbox->capacity <= 4 * needed)
        return true;
    char *data = realloc(inbox->data, 2 * needed);
    if (data)
        *inbox = (struct inbox){.data = data, .end = inbox->end, .capacity = 2 * needed};
    return data != NULL;
}

/* Receives until a line is whole, and returns its newline. */
static const char *complete_line(struct inbox *inbox, struct server *server, const char **problem)
{
    size_t fresh = inbox->end - inbox->start;

    for (;;) {
        const char *newline = fresh ? memchr(inbox->data + inbox->end - fresh, '\n', fresh) : NULL;
        if (newline)
            return newline;
        if (!make_room(inbox)) {
            *problem = OUT_OF_MEMORY;
            return NULL;
        }
        fresh = server_receive(server, inbox->data + inbox->end, inbox->capacity - inbox->end);
        if (fresh == 0)
            return NULL;
        inbox->end += fresh;
    }
}

json_t *wire_receive(struct inbox *inbox, struct server *server, const char **problem)
{
    const char *newline = complete_line(inbox, server, problem);

    if (!newline)
        return NULL;
    const char *line = inbox->data + inbox->start;
    json_t *message = json_loadb(line, (size_t)(newline - line), JSON_ALLOW_NUL, NULL);
    inbox->start += (size_t)(newline - line) + 1;
    if (!message)
        *problem = "one of its messages could not be parsed";
    return message;
}

/* A path in a message may be in any encoding, and a cut may have split a character. */
static void make_valid(char *text)
{
    for (size_t left = strlen(text); left > 0;) {
        size_t length = utf8_character(text, left);
        if (length == 0)
            text[length++] = '?';
        text += length;
        left -= length;
    }
}

json_t *wire_error(enum wire_code code, const char *format, ...)
{
    char message[4096];
    va_list arguments;

    va_start(arguments, format);
    (void)vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    make_valid(message);
    return json_pack("{s{si ss}}", "error", "code", code, "message", message);
}

const char *wire_problem(const json_t *reply)
{
    const json_t *message = json_object_get(json_object_get(reply, "error"), "message");

    if (json_object_get(reply, "result"))
        return NULL;
    return json_is_string(message) ? json_string_value(message) : OUT_OF_MEMORY;
}
