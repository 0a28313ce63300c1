#include "capture/redactor.h"

#include <stdlib.h>
#include <string.h>

char *redactor_space(struct redactor *redactor, size_t size)
{
    if (size > redactor->room) {
        size_t most_held = redactor->secrets ? secrets_longest(redactor->secrets) : 0;
        char *window = realloc(redactor->window, most_held + size);
        if (!window)
            return NULL;
        redactor->window = window;
        redactor->room = size;
    }
    return redactor->window + redactor->held;
}

static void write_up_to(struct redactor *redactor, size_t end, const struct redactor_output *out)
{
    if (end <= redactor->done)
        return;
    out->write(out->context, redactor->window + redactor->done, end - redactor->done);
    redactor->done = end;
    redactor->in_secret = false;
}

/* Secrets that overlap share one marker, so that no part of either shows. */
static void replace(struct redactor *redactor, size_t start, size_t end,
                    const struct redactor_output *out)
{
    if (end <= redactor->done)
        return;
    write_up_to(redactor, start, out);
    if (start == redactor->done || !redactor->in_secret) {
        out->write(out->context, REDACTOR_MARKER, strlen(REDACTOR_MARKER));
        redactor->count++;
    }
    redactor->done = end;
    redactor->in_secret = true;
}

/* Settles the first `certain` of the window's `size` bytes, and holds the rest back. */
static void settle(struct redactor *redactor, size_t certain, size_t size,
                   const struct redactor_output *out)
{
    for (size_t from = 0; redactor->secrets && from < certain;) {
        struct span rest = {redactor->window + from, size - from};
        struct secret found = secrets_find(redactor->secrets, rest);
        size_t start = (size_t)(found.text.data - redactor->window);
        if (start >= certain)
            break;
        replace(redactor, start + found.before, start + found.text.size - found.after, out);
        from = start + 1;
    }
    write_up_to(redactor, certain, out);
    memmove(redactor->window, redactor->window + certain, size - certain);
    redactor->held = size - certain;
    redactor->done -= certain;
}

void redactor_commit(struct redactor *redactor, size_t size, const struct redactor_output *out)
{
    struct span window = {redactor->window, redactor->held + size};
    size_t pending = redactor->secrets ? secrets_pending(redactor->secrets, window) : 0;

    settle(redactor, window.size - pending, window.size, out);
}

void redactor_relent(struct redactor *redactor, const struct redactor_output *out)
{
    if (redactor->held < SECRET_MIN_SIZE)
        write_up_to(redactor, redactor->held, out);
}

void redactor_finish(struct redactor *redactor, const struct redactor_output *out)
{
    if (redactor->window)
        settle(redactor, redactor->held, redactor->held, out);
    redactor_free(redactor);
}

void redactor_free(struct redactor *redactor)
{
    free(redactor->window);
    *redactor = (struct redactor){.secrets = redactor->secrets, .count = redactor->count};
}
