#include "library/lifelines.h"

#include <errno.h>
#include <pthread.h>

/* Held across fork(), so a child sees every server whole or not at all. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, lifeline) lifelines = LIST_HEAD_INITIALIZER(lifelines);

static pthread_once_t registration = PTHREAD_ONCE_INIT;
static int registration_error;

static void hold(void)
{
    pthread_mutex_lock(&lock);
}

static void release(void)
{
    pthread_mutex_unlock(&lock);
}

static void drop_in_child(void)
{
    for (struct lifeline *each = LIST_FIRST(&lifelines); each; each = LIST_NEXT(each, link)) {
        server_forget(&each->server);
        each->inherited = true;
    }
    release();
}

static void watch_forks(void)
{
    registration_error = pthread_atfork(hold, release, drop_in_child);
}

int lifeline_open(struct lifeline *lifeline, const char *policy, struct error *err)
{
    pthread_once(&registration, watch_forks);
    errno = registration_error;
    if (registration_error)
        return fail(err, "watch for forks");
    hold();
    int status = server_start(&lifeline->server, policy, err);
    if (status == 0)
        LIST_INSERT_HEAD(&lifelines, lifeline, link);
    release();
    return status;
}

void lifeline_close(struct lifeline *lifeline)
{
    hold();
    LIST_REMOVE(lifeline, link);
    server_forget(&lifeline->server);
    release();
}
