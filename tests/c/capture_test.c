/*
 * Capture against a model that sees the whole stream at once:  capture_test [ROUNDS [SEED]]
 * A tiny alphabet makes secrets overlap, repeat and nearly match.
 */
#include "base/util.h"
#include "capture/redactor.h"
#include "capture/utf8.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_TEXT = 600, MAX_SECRETS = 4, MAX_SECRET = 48 };

struct text {
    size_t size;
    char data[4 * MAX_TEXT];
};

struct sample {
    struct text stream;
    size_t count;
    struct secret secrets[MAX_SECRETS];
    char storage[MAX_SECRETS][MAX_SECRET];
};

static size_t below(uint64_t *state, size_t bound)
{
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    return bound ? (size_t)(*state >> 33) % bound : 0;
}

static void append(void *context, const char *data, size_t size)
{
    struct text *text = context;

    memcpy(text->data + text->size, data, size);
    text->size += size;
}

static void invent(uint64_t *random, struct sample *sample)
{
    size_t letters = 1 + below(random, 3);

    sample->count = 1 + below(random, MAX_SECRETS);
    for (size_t i = 0; i < sample->count; i++) {
        size_t size =
            SECRET_MIN_SIZE + below(random, 1 + below(random, MAX_SECRET - SECRET_MIN_SIZE));
        for (size_t at = 0; at < size; at++)
            sample->storage[i][at] = (char)('a' + below(random, letters));
        sample->secrets[i] = (struct secret){.text = {sample->storage[i], size}};
    }
    for (sample->stream.size = 0; sample->stream.size < MAX_TEXT - MAX_SECRET;) {
        struct span piece = sample->secrets[below(random, sample->count)].text;
        if (below(random, 3) == 0)
            piece = (struct span){&"abc \n"[below(random, 5)], 1};
        append(&sample->stream, piece.data,
               below(random, 2) ? piece.size : below(random, piece.size));
    }
}

static void redact_by_model(const struct sample *sample, struct text *out)
{
    const struct text *stream = &sample->stream;
    size_t covered = 0;

    for (size_t at = 0; at < stream->size; at++) {
        size_t end = 0;
        for (size_t i = 0; i < sample->count; i++) {
            struct span secret = sample->secrets[i].text;
            if (at + secret.size <= stream->size && at + secret.size > end &&
                memcmp(stream->data + at, secret.data, secret.size) == 0)
                end = at + secret.size;
        }
        if (at >= covered)
            append(out, end ? REDACTOR_MARKER : stream->data + at,
                   end ? strlen(REDACTOR_MARKER) : 1);
        covered = end > covered ? end : covered;
    }
}

static bool same(struct span a, struct span b)
{
    return a.size == b.size && memcmp(a.data, b.data, a.size) == 0;
}

static bool redaction_ignores_where_reads_split_the_stream(uint64_t *random)
{
    struct sample sample;
    struct text expected = {0};
    struct text actual = {0};
    struct redactor_output out = {append, &actual};

    invent(random, &sample);
    redact_by_model(&sample, &expected);
    struct secrets *secrets = secrets_new(sample.secrets, sample.count);
    struct redactor redactor = {.secrets = secrets};
    size_t largest_read = 1 + below(random, 200);
    for (size_t at = 0, size; at < sample.stream.size; at += size) {
        size = min_size(1 + below(random, largest_read), sample.stream.size - at);
        memcpy(redactor_space(&redactor, size), sample.stream.data + at, size);
        redactor_commit(&redactor, size, &out);
    }
    redactor_finish(&redactor, &out);
    secrets_free(secrets);
    return same((struct span){expected.data, expected.size},
                (struct span){actual.data, actual.size});
}

static bool is_whole_characters(struct span text)
{
    for (size_t at = 0, length; at < text.size; at += length) {
        length = utf8_character(text.data + at, text.size - at);
        if (length == 0)
            return false;
    }
    return true;
}

static bool parts_are_right(struct excerpt *excerpt, const struct text *stream)
{
    struct span head;
    struct span tail;
    uint64_t missing = excerpt_parts(excerpt, &head, &tail);
    size_t room = excerpt->head.limit + excerpt->tail.limit;

    if (head.size + missing + tail.size != stream->size || (missing == 0) != (stream->size <= room))
        return false;
    if (!same(head, (struct span){stream->data, head.size}) ||
        !same(tail, (struct span){stream->data + stream->size - tail.size, tail.size}))
        return false;
    return missing == 0 || (is_whole_characters(head) && is_whole_characters(tail) &&
                            head.size + tail.size <= room && head.size + tail.size + 6 >= room);
}

static bool an_excerpt_is_the_two_ends_cut_between_characters(uint64_t *random)
{
    static const char *const characters[] = {"a", "\xC3\xA9", "\xE2\x82\xAC", "\xF0\x9F\x98\x80"};
    struct excerpt excerpt = {.head.limit = below(random, 60), .tail.limit = below(random, 60)};
    struct text stream = {0};

    for (size_t count = below(random, 120); count > 0; count--) {
        const char *character = characters[below(random, LENGTH(characters))];
        append(&stream, character, strlen(character));
    }
    for (size_t at = 0, size; at < stream.size; at += size) {
        size = min_size(1 + below(random, 90), stream.size - at);
        excerpt_add(&excerpt, stream.data + at, size);
    }
    bool right = parts_are_right(&excerpt, &stream);
    excerpt_clear(&excerpt);
    return right;
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        bool (*holds)(uint64_t *random);
    } properties[] = {
        {"redaction", redaction_ignores_where_reads_split_the_stream},
        {"excerpt", an_excerpt_is_the_two_ends_cut_between_characters},
    };
    unsigned long rounds = argc > 1 ? strtoul(argv[1], NULL, 10) : 20000;
    unsigned long first = argc > 2 ? strtoul(argv[2], NULL, 10) : 1;
    size_t failed = 0;

    for (size_t i = 0; i < LENGTH(properties); i++) {
        for (unsigned long seed = first; seed < first + rounds; seed++) {
            if (!properties[i].holds(&(uint64_t){seed})) {
                printf("%s differs from its model with seed %lu\n", properties[i].name, seed);
                failed++;
                break;
            }
        }
    }
    printf("%zu passed, %zu failed\n", LENGTH(properties) - failed, failed);
    return failed > 0;
}
