/* The calls, from many threads at once. */
#include "host.h"

#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <sys/file.h>
#include <unistd.h>

/* A command on a thread of its own. */
struct worker {
    luaexec *engine;
    luaexec_request *request;
    luaexec_result *result;
    pthread_t thread;
    sem_t spoke;
    sem_t *leave; /* if set, the first callback waits for it */
    size_t heard;
};

static void hear(void *context, int stream, const char *text, size_t size)
{
    struct worker *worker = context;

    CHECK(stream == 1 && text[0]);
    if (worker->heard == 0) {
        sem_post(&worker->spoke);
        CHECK(!worker->leave || sem_wait(worker->leave) == 0);
    }
    worker->heard += size;
}

static void *work(void *context)
{
    struct worker *worker = context;

    worker->result = luaexec_run(worker->engine, worker->request);
    return NULL;
}

static void start(struct worker *worker, luaexec *engine, const char *line)
{
    worker->engine = engine;
    worker->request = luaexec_request_command(line);
    luaexec_request_on_output(worker->request, hear, worker);
    CHECK(sem_init(&worker->spoke, 0, 0) == 0);
    CHECK(pthread_create(&worker->thread, NULL, work, worker) == 0);
}

static void start_and_hear(struct worker *worker, luaexec *engine, const char *line)
{
    start(worker, engine, line);
    CHECK(sem_wait(&worker->spoke) == 0);
}

static void finish(struct worker *worker, luaexec_status status, const char *part)
{
    CHECK(pthread_join(worker->thread, NULL) == 0);
    expect(worker->result, status, part);
    luaexec_request_free(worker->request);
}

/* Until it is closed, `flock -s gate` waits. */
static int shut_gate(void)
{
    int gate = open("gate", O_RDWR | O_CREAT | O_CLOEXEC, 0600);

    CHECK(flock(gate, LOCK_EX) == 0);
    return gate;
}

/* No command can end before all have begun. */
static void requests_are_really_concurrent(void)
{
    enum { COUNT = 100 };
    static struct worker workers[COUNT];
    luaexec *engine = open_engine();
    int gate = shut_gate();
    char text[64];

    for (int i = 0; i < COUNT; i++) {
        (void)snprintf(text, sizeof text, "echo here; exec flock -s gate echo %d", i);
        start(&workers[i], engine, text);
    }
    for (int i = 0; i < COUNT; i++)
        CHECK(sem_wait(&workers[i].spoke) == 0);
    close(gate);
    for (int i = 0; i < COUNT; i++) {
        (void)snprintf(text, sizeof text, "\"stdout\":\"here\\n%d\\n\"", i);
        finish(&workers[i], LUAEXEC_OK, text);
    }
    luaexec_close(engine);
}

static void cancel_ends_one_request_alone(void)
{
    struct worker doomed = {0};
    struct worker spared = {0};
    luaexec *engine = open_engine();
    int gate = shut_gate();

    start_and_hear(&doomed, engine, "echo here; flock -s gate echo through");
    start_and_hear(&spared, engine, "echo here; flock -s gate echo through");
    luaexec_request_cancel(doomed.request);
    finish(&doomed, LUAEXEC_CANCELLED, "\"stdout\":\"here\\n\"");
    close(gate);
    finish(&spared, LUAEXEC_OK, "through");
    luaexec_close(engine);
}

static void cancel_is_never_lost_in_a_race_with_the_start(void)
{
    luaexec *engine = open_engine();

    for (unsigned i = 0; i < 60; i++) {
        struct worker worker = {0};
        start(&worker, engine, "sleep 999");
        usleep(i * i);
        luaexec_request_cancel(worker.request);
        finish(&worker, LUAEXEC_CANCELLED, "cancelled");
    }
    luaexec_close(engine);
}

static void the_json_cancel_ends_every_request(void)
{
    struct worker workers[2] = {0};
    luaexec *engine = open_engine();

    start_and_hear(&workers[0], engine, "echo here; sleep 999");
    start_and_hear(&workers[1], engine, "echo here; sleep 999");
    expect_call(engine, "cancel", NULL, "{\"result\":{}}");
    finish(&workers[0], LUAEXEC_CANCELLED, "here");
    finish(&workers[1], LUAEXEC_CANCELLED, "here");
    luaexec_close(engine);
}

static void a_waiting_callback_lets_others_through(void)
{
    sem_t leave;
    struct worker slow = {.leave = &leave};
    luaexec *engine = open_engine();

    CHECK(sem_init(&leave, 0, 0) == 0);
    start_and_hear(&slow, engine, "echo here");
    expect_run(engine, "echo past", LUAEXEC_OK, "past");
    sem_post(&leave);
    finish(&slow, LUAEXEC_OK, "here");
    luaexec_close(engine);
}

/* The other thread reads on, and would take in all of the flood if nothing held it. */
static void a_waiting_callback_holds_a_flood_back(void)
{
    sem_t leave;
    struct worker flood = {.leave = &leave};
    struct worker other = {0};
    luaexec *engine = open_engine();

    CHECK(sem_init(&leave, 0, 0) == 0);
    start_and_hear(&other, engine, "echo here; sleep 999");
    start_and_hear(&flood, engine, "yes | head -c 8000000; touch poured");
    sleep(1);
    CHECK(access("poured", F_OK) < 0);
    sem_post(&leave);
    finish(&flood, LUAEXEC_OK, "y\\n");
    CHECK(flood.heard == 8000000 && access("poured", F_OK) == 0);
    luaexec_request_cancel(other.request);
    finish(&other, LUAEXEC_CANCELLED, "here");
    luaexec_close(engine);
}

static void a_dead_server_fails_pending_and_later_calls(void)
{
    const char *obituary = "the luaexec server was killed by signal 9";
    struct worker workers[3] = {0};
    luaexec *engine = open_engine();

    for (int i = 0; i < 3; i++)
        start_and_hear(&workers[i], engine, "echo here; sleep 999");
    CHECK(child() > 0 && kill(child(), SIGKILL) == 0);
    for (int i = 0; i < 3; i++)
        finish(&workers[i], LUAEXEC_ERROR, obituary);
    CHECK(child() == 0);
    expect_run(engine, "true", LUAEXEC_ERROR, obituary);
    expect_call(engine, "reload", NULL, "{\"error\":{\"code\":-32099");
    luaexec_close(engine);
}

static void close_ends_calls_that_are_under_way(void)
{
    struct worker workers[3] = {0};
    luaexec *engine = open_engine();

    for (int i = 0; i < 3; i++)
        start_and_hear(&workers[i], engine, "echo here; sleep 999");
    luaexec_close(engine);
    CHECK(child() == 0);
    for (int i = 0; i < 3; i++)
        finish(&workers[i], LUAEXEC_CANCELLED, "here");
}

static void a_cancelled_thread_finishes_its_call(void)
{
    struct worker worker = {0};
    luaexec *engine = open_engine();
    int gate = shut_gate();

    start_and_hear(&worker, engine, "echo here; flock -s gate echo through");
    CHECK(pthread_cancel(worker.thread) == 0);
    close(gate);
    finish(&worker, LUAEXEC_OK, "through");
    luaexec_close(engine);
}

static void *open_into(void *engine)
{
    *(luaexec **)engine = open_engine();
    return NULL;
}

static void engines_open_at_once_and_outlive_their_threads(void)
{
    pthread_t threads[4];
    luaexec *engines[4];

    for (int i = 0; i < 4; i++)
        CHECK(pthread_create(&threads[i], NULL, open_into, &engines[i]) == 0);
    for (int i = 0; i < 4; i++) {
        CHECK(pthread_join(threads[i], NULL) == 0);
        expect_run(engines[i], "echo hi", LUAEXEC_OK, "hi");
        luaexec_close(engines[i]);
    }
}

const struct scenario SCENARIOS[] = {
    SCENARIO(requests_are_really_concurrent),
    SCENARIO(cancel_ends_one_request_alone),
    SCENARIO(cancel_is_never_lost_in_a_race_with_the_start),
    SCENARIO(the_json_cancel_ends_every_request),
    SCENARIO(a_waiting_callback_lets_others_through),
    SCENARIO(a_waiting_callback_holds_a_flood_back),
    SCENARIO(a_dead_server_fails_pending_and_later_calls),
    SCENARIO(close_ends_calls_that_are_under_way),
    SCENARIO(a_cancelled_thread_finishes_its_call),
    SCENARIO(engines_open_at_once_and_outlive_their_threads),
    {NULL, NULL},
};
