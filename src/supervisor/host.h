/*
 * Puts the rare call to luaexec, where lua/luaexec/supervisor/ judges it.
 *
 *     question:  its size; then pairs of a name and a value, each behind its own size
 *     answer:    a verdict; then a text behind its size
 *
 * Numbers have 32 bits.
 */
#ifndef LUAEXEC_SUPERVISOR_HOST_H
#define LUAEXEC_SUPERVISOR_HOST_H

#include "base/fd.h"
#include "base/util.h"
#include "supervisor/call.h"

enum { MOST_FIELDS = 12, LONGEST_ANSWER = 1 << 20 };

/* A verdict is one of these, or a negated errno. */
enum {
    ALLOW,
    REVIEW,
    END,       /* the keeper has been told to end the command; host_ask() makes it a refusal */
    LAY_WIRE,  /* send luaexec one, and ask again */
    HAND_OVER, /* the other end of this connection */
    FOLLOW,    /* this exec begins a command of a wrapped agent's */
    DEFUSE,    /* this exec is of a shell, whose last word is a line that may not run */
    DISMISS,   /* the caller gets the text, and is killed; host_ask() makes it a refusal */
};

struct question {
    bool is_news; /* which luaexec has to get before it hears that the command has ended */
    size_t count;
    struct span parts[2 * MOST_FIELDS];
};

/* The value is not copied. */
void question_add(struct question *question, const char *name, const void *value, size_t size);
void question_add_text(struct question *question, const char *name, const char *value);

/* Adds the caller's argv and owner, which are valid until this is called again. */
void question_add_caller(struct question *question, const struct call *call);

/* Returns the verdict. The text is valid until the next question; `text` may be NULL. */
int host_ask(const struct question *question, struct span *text);

/* Counts the questions so far. Any of them may have taken long. */
uint64_t host_question_count(void);

/* As host_ask(), for an answer that brings descriptors. */
int host_ask_for_fds(const struct question *question, struct span *text, struct fd_list *fds);

#endif
