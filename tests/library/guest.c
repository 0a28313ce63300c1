/* Hosts with habits of their own. */
#include "host.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static void a_host_may_ignore_sigchld(void)
{
    CHECK(signal(SIGCHLD, SIG_IGN) != SIG_ERR);
    luaexec *engine = open_engine();
    expect_run(engine, "exit 7", LUAEXEC_FAILED, "\"exit_code\":7");
    CHECK(child() > 0 && kill(child(), SIGKILL) == 0);
    expect_run(engine, "true", LUAEXEC_ERROR, "the luaexec server has ended");
    luaexec_close(engine);

    char *error;
    CHECK(luaexec_open("./absent.lua", &error) == NULL);
    CHECK_HAS(error, "absent.lua");
    luaexec_free(error);
}

static void ignored_and_blocked_signals_do_not_reach_commands(void)
{
    sigset_t all;

    sigfillset(&all);
    CHECK(signal(SIGPIPE, SIG_IGN) != SIG_ERR && sigprocmask(SIG_SETMASK, &all, NULL) == 0);
    luaexec *engine = open_engine();
    expect_run(engine, "yes | head -1", LUAEXEC_OK, "\"stderr\":\"\"");
    expect_run(engine, "kill -USR1 $$; echo survived", LUAEXEC_FAILED, "SIGUSR1");
    luaexec_close(engine);
}

static void writing_to_a_dead_server_raises_no_sigpipe(void)
{
    luaexec *engine = open_engine();
    pid_t server = child();

    CHECK(server > 0 && kill(server, SIGKILL) == 0 && waitpid(server, NULL, 0) == server);
    expect_run(engine, "true", LUAEXEC_ERROR, "the luaexec server has ended");
    luaexec_close(engine);
}

static void signal_settings(char *text, size_t capacity)
{
    FILE *status = fopen("/proc/self/status", "re");
    char line[256];

    for (size_t size = 0; fgets(line, sizeof line, status);) {
        if (strncmp(line, "Sig", 3) == 0 && line[3] != 'Q')
            size += (size_t)snprintf(text + size, capacity - size, "%s", line);
    }
    CHECK(fclose(status) == 0);
}

static void the_hosts_signals_and_children_are_left_alone(void)
{
    char before[256];
    char during[256];
    int status;
    pid_t own = fork();

    if (own == 0)
        _exit(42);
    signal_settings(before, sizeof before);
    luaexec *engine = open_engine();
    expect_run(engine, "echo hi", LUAEXEC_OK, "hi");
    signal_settings(during, sizeof during);
    luaexec_close(engine);
    CHECK_HAS(before, "SigCgt");
    CHECK_IS(during, before);
    CHECK(wait(&status) == own && WEXITSTATUS(status) == 42);
}

static void the_hosts_descriptors_are_not_held_open(void)
{
    int ends[2];
    char byte;

    CHECK(pipe2(ends, O_NONBLOCK) == 0);
    luaexec *engine = open_engine();
    close(ends[1]);
    CHECK(read(ends[0], &byte, 1) == 0);
    luaexec_close(engine);
}

static void a_host_may_close_its_standard_streams(void)
{
    for (int fd = 0; fd < 3; fd++)
        close(fd);
    luaexec *engine = open_engine();
    for (int fd = 0; fd < 3; fd++)
        CHECK(fcntl(fd, F_GETFD) < 0);
    expect_run(engine, "echo hi", LUAEXEC_OK, "hi");
    luaexec_close(engine);
}

static void running_out_of_descriptors_is_an_error(void)
{
    struct rlimit limit;
    int before = count_entries("/proc/self/fd");
    char *error;

    CHECK(getrlimit(RLIMIT_NOFILE, &limit) == 0);
    for (rlim_t most = 3; most < 8; most++) {
        CHECK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){most, limit.rlim_max}) == 0);
        CHECK(luaexec_open(policy, &error) == NULL && setrlimit(RLIMIT_NOFILE, &limit) == 0);
        CHECK_HAS(error, "Too many open files");
        luaexec_free(error);
    }
    CHECK(count_entries("/proc/self/fd") == before && child() == 0);
}

static volatile sig_atomic_t interrupted;

static void note_interruption(int number)
{
    interrupted = number;
}

static void interrupt_group(void *gate, int stream, const char *text, size_t size)
{
    CHECK(stream == 1 && text[0] && size > 0 && getpgrp() == getpid());
    CHECK(kill(0, SIGINT) == 0);
    unlink(gate);
}

static void ctrl_c_reaches_the_host_alone(void)
{
    luaexec_request *request =
        luaexec_request_command("touch gate; echo here; while [ -e gate ]; do sleep 0.01; done");

    CHECK(getpgrp() == getpid() || setpgid(0, 0) == 0);
    CHECK(signal(SIGINT, note_interruption) != SIG_ERR);
    luaexec *engine = open_engine();
    luaexec_request_on_output(request, interrupt_group, "gate");
    expect(run_request(engine, request), LUAEXEC_OK, "here");
    expect_run(engine, "echo alive", LUAEXEC_OK, "alive");
    CHECK(interrupted == SIGINT);
    luaexec_close(engine);
}

static void a_forked_child_needs_an_engine_of_its_own(void)
{
    luaexec *engine = open_engine();
    pid_t forked = fork();
    int status;

    if (forked == 0) {
        expect_run(engine, "true", LUAEXEC_ERROR, "does not cross fork()");
        luaexec_close(engine);
        engine = open_engine();
        expect_run(engine, "echo child", LUAEXEC_OK, "child");
        luaexec_close(engine);
        _exit(0);
    }
    CHECK(waitpid(forked, &status, 0) == forked && status == 0);
    expect_run(engine, "echo parent", LUAEXEC_OK, "parent");
    luaexec_close(engine);
}

/* The watcher outlives the host, and is a fork of it: it must not keep the server alive. */
static void fork_a_watcher_and_die(void *ends, int stream, const char *text, size_t size)
{
    CHECK(stream == 1 && text[0] && size > 0);
    if (fork() != 0)
        (void)raise(SIGKILL);
    char byte;
    close(((int *)ends)[1]);
    _exit((int)read(((int *)ends)[0], &byte, 1));
}

static void commands_die_with_the_host_though_its_fork_lives(void)
{
    int ends[2];
    int status;

    CHECK(pipe(ends) == 0);
    if (fork() == 0) {
        luaexec_request *request =
            luaexec_request_command("flock held sh -c 'echo here; sleep 999'");
        luaexec_request_on_output(request, fork_a_watcher_and_die, ends);
        luaexec_run(open_engine(), request);
        _exit(1);
    }
    CHECK(wait(&status) > 0 && WIFSIGNALED(status));
    luaexec *engine = open_engine();
    expect_run(engine, "flock held echo released", LUAEXEC_OK, "released");
    luaexec_close(engine);
}

const struct scenario SCENARIOS[] = {
    SCENARIO(a_host_may_ignore_sigchld),
    SCENARIO(ignored_and_blocked_signals_do_not_reach_commands),
    SCENARIO(writing_to_a_dead_server_raises_no_sigpipe),
    SCENARIO(the_hosts_signals_and_children_are_left_alone),
    SCENARIO(the_hosts_descriptors_are_not_held_open),
    SCENARIO(a_host_may_close_its_standard_streams),
    SCENARIO(running_out_of_descriptors_is_an_error),
    SCENARIO(ctrl_c_reaches_the_host_alone),
    SCENARIO(a_forked_child_needs_an_engine_of_its_own),
    SCENARIO(commands_die_with_the_host_though_its_fork_lives),
    {NULL, NULL},
};
