#include "supervisor/host.h"

#include "base/fd.h"
#include "supervisor/children.h"
#include "supervisor/commands.h"
#include "supervisor/review.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

static uint64_t question_count;

uint64_t host_question_count(void)
{
    return question_count;
}

void question_add(struct question *question, const char *name, const void *value, size_t size)
{
    question->parts[question->count++] = (struct span){name, strlen(name)};
    question->parts[question->count++] = (struct span){value, size};
}

void question_add_text(struct question *question, const char *name, const char *value)
{
    question_add(question, name, value, strlen(value));
}

void question_add_caller(struct question *question, const struct call *call)
{
    static char line[8192];
    char path[32];

    (void)snprintf(path, sizeof path, "%d/cmdline", call->thread);
    ssize_t size = read_control(AT_FDCWD, path, line, sizeof line);
    question_add(question, "caller", line, size < 0 ? 0 : (size_t)size);
    commands_add_owner(question);
}

static int send_question(const struct question *question)
{
    uint32_t total = 0;
    uint32_t sizes[2 * MOST_FIELDS];
    struct iovec parts[1 + 4 * MOST_FIELDS] = {{&total, sizeof total}};

    for (size_t i = 0; i < question->count; i++) {
        sizes[i] = (uint32_t)question->parts[i].size;
        total += (uint32_t)sizeof sizes[i] + sizes[i];
        parts[1 + 2 * i] = (struct iovec){&sizes[i], sizeof sizes[i]};
        parts[2 + 2 * i] = (struct iovec){(void *)question->parts[i].data, sizes[i]};
    }
    return send_parts(HOST_FD, parts, 1 + 2 * question->count, NULL);
}

/* A person may take long, and the command may end meanwhile. That news waits for its drafts. */
static void await_answer(bool is_news)
{
    int children = is_news || review_has_drafts() ? -1 : CHILDREN_FD;
    struct pollfd sources[] = {{HOST_FD, POLLIN, 0}, {children, POLLIN, 0}};

    while (poll(sources, LENGTH(sources), -1) >= 0 && !sources[0].revents) {
        children_reap();
        children_report();
    }
}

/* A command must not get past its refusal. The keeper sends SIGCONT once all have had SIGTERM. */
static int await_ending(void)
{
    static const int signals[] = {SIGTERM, SIGCONT};
    sigset_t wanted;

    for (size_t i = 0; i < LENGTH(signals); i++) {
        sigemptyset(&wanted);
        sigaddset(&wanted, signals[i]);
        sigtimedwait(&wanted, NULL, &(struct timespec){.tv_sec = 2});
    }
    return -EACCES;
}

/* What is left of an answer would pass for the next, and changes would go unrecorded. */
static _Noreturn void lose_host(void)
{
    _exit(1); /* upon which the keeper ends the command */
}

int host_ask_for_fds(const struct question *question, struct span *text, struct fd_list *fds)
{
    static char room[LONGEST_ANSWER];
    struct {
        int32_t verdict;
        uint32_t size;
    } head;

    question_count++;
    if (send_question(question) < 0)
        lose_host();
    await_answer(question->is_news);
    if (receive_message(HOST_FD, &head, sizeof head, fds) < 0 || head.size > sizeof room ||
        receive_message(HOST_FD, room, head.size, NULL) < 0)
        lose_host();
    if (head.verdict == DISMISS)
        return commands_dismiss((struct span){room, head.size});
    if (text)
        *text = (struct span){room, head.size};
    return head.verdict == END ? await_ending() : head.verdict;
}

int host_ask(const struct question *question, struct span *text)
{
    return host_ask_for_fds(question, text, NULL);
}
