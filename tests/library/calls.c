/* The calls, from one thread. */
#include "host.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static void results_have_typed_fields(void)
{
    luaexec *engine = open_engine();
    luaexec_result *result =
        run_request(engine, luaexec_request_command("printf 'a\\0b'; echo oops >&2; exit 3"));
    size_t size;

    luaexec_close(engine);
    CHECK(memcmp(luaexec_result_stdout(result, &size), "a\0b", 4) == 0 && size == 3);
    CHECK_IS(luaexec_result_stderr(result, NULL), "oops\n");
    CHECK_HAS(luaexec_result_message(result), "exited with 3");
    CHECK(luaexec_result_exit_code(result) == 3 && luaexec_result_signal(result) == 0);
    expect(result, LUAEXEC_FAILED, "\"stdout_bytes\":3");
}

static luaexec_request *with(const char *line, const char *field, const char *text)
{
    luaexec_request *request = luaexec_request_command(line);

    luaexec_request_set(request, field, text);
    return request;
}

static void every_status_is_told_apart(void)
{
    luaexec *engine = open_engine();
    luaexec_request *asking = luaexec_request_command("uname");
    luaexec_result *late = run_request(engine, with("exec sleep 99", "timeout", "50ms"));

    CHECK(luaexec_result_exit_code(late) == -1 && luaexec_result_signal(late) == SIGTERM);
    expect(late, LUAEXEC_TIMEOUT, "timeout");
    expect_run(engine, "sudo true", LUAEXEC_DENIED, "denied");
    expect(run_request(engine, with("true", "kind", "seed")), LUAEXEC_SKIPPED, "skipped");
    expect(luaexec_run(engine, asking), LUAEXEC_ASK, "ask");
    luaexec_request_set_flag(asking, "approved", true);
    expect(luaexec_run(engine, asking), LUAEXEC_OK, "Linux");
    luaexec_request_cancel(asking);
    expect(run_request(engine, asking), LUAEXEC_CANCELLED, "before it started");
    luaexec_close(engine);
}

static void every_part_of_a_request_arrives(void)
{
    const char *const argv[] = {"sh", "-c", "echo \"$0 $A $B ${PWD##*/} $(cat)\"", "$x;", NULL};
    luaexec *engine = open_engine();
    luaexec_request *request = luaexec_request_argv(argv);

    CHECK(mkdir("inner", 0700) == 0);
    luaexec_request_set(request, "cwd", "inner");
    luaexec_request_set(request, "stdin", "fed");
    luaexec_request_set_env(request, "A", "é");
    luaexec_request_set_env(request, "B", "2");
    luaexec_request_set_meta(request, "tag", "seven");
    expect(luaexec_run(engine, request), LUAEXEC_OK, "\"stdout\":\"$x; é 2 inner fed\\n\"");
    expect(run_request(engine, request), LUAEXEC_OK, "\"data\":\"seven\"");
    luaexec_close(engine);
}

static void a_request_is_previewed_run_and_undone(void)
{
    luaexec *engine = open_engine();
    luaexec_request *request = luaexec_request_command("echo x >made");
    char params[64];

    luaexec_request_set_meta(request, "keeps", "yes");
    luaexec_request_set_flag(request, "dry_run", true);
    luaexec_result *result = luaexec_run(engine, request);
    CHECK_HAS(luaexec_result_diff(result), "+++ b/made\n");
    CHECK(access("made", F_OK) < 0);
    luaexec_result_free(result);

    luaexec_request_set_flag(request, "dry_run", false);
    result = run_request(engine, request);
    CHECK_IS(luaexec_result_diff(result), "");
    CHECK(snprintf(params, sizeof params, "{\"id\":\"%s\",\"approved\":true}",
                   luaexec_result_id(result)) > 0);
    expect_call(engine, "log", NULL, luaexec_result_id(result));
    luaexec_result_free(result);
    expect_call(engine, "diff", NULL, "+x");
    expect_call(engine, "undo", params, "\"status\":\"ok\"");
    CHECK(access("made", F_OK) < 0);
    luaexec_close(engine);
}

static luaexec_answer give_answer(void *context, const char *kind, const char *target,
                                  const char *reason, bool offers_always)
{
    CHECK_IS(kind, "request");
    CHECK_IS(target, "echo made > ../outside/note");
    CHECK_HAS(reason, "/outside needs approval");
    CHECK(offers_always);
    return *(luaexec_answer *)context;
}

static void a_grant_is_put_to_the_host(void)
{
    luaexec *engine = open_engine();
    luaexec_request *request = luaexec_request_command("echo made > ../outside/note");
    luaexec_answer answer = LUAEXEC_UNANSWERED;

    luaexec_request_add_grant(request, "write:../outside");
    luaexec_request_on_question(request, give_answer, &answer);
    expect(luaexec_run(engine, request), LUAEXEC_ASK, "needs approval");
    answer = LUAEXEC_NO;
    expect(luaexec_run(engine, request), LUAEXEC_ASK, "the user said no");
    CHECK(access("../outside/note", F_OK) < 0);
    answer = LUAEXEC_ALWAYS;
    expect(run_request(engine, request), LUAEXEC_OK, "ok");
    expect_run(engine, "rm ../outside/note", LUAEXEC_OK, "ok");
    expect_call(engine, "run", "{\"command\":\"uname\",\"ask\":true}", "\"status\":\"ask\"");
    luaexec_close(engine);
}

static void mistakes_become_results(void)
{
    const char *const argv[] = {"touch", "ran", "\xff", NULL};
    luaexec *engine = open_engine();

    expect(run_request(engine, with("touch ran", "cdw", ".")), LUAEXEC_ERROR, "did you mean cwd");
    expect(run_request(engine, with("touch ran", "cwd", NULL)), LUAEXEC_ERROR, "is NULL");
    expect(run_request(engine, with("touch ran", NULL, ".")), LUAEXEC_ERROR, "is NULL");
    expect(run_request(engine, luaexec_request_argv(argv)), LUAEXEC_ERROR, "not UTF-8");
    expect_run(NULL, "touch ran", LUAEXEC_ERROR, "there is no engine");
    CHECK(access("ran", F_OK) < 0);
    expect_run(engine, "touch ran && ls", LUAEXEC_OK, "ran");
    luaexec_close(engine);
}

static void null_is_accepted_everywhere(void)
{
    size_t size = 1;

    luaexec_request_set(NULL, "cwd", ".");
    luaexec_request_set_flag(NULL, "tty", true);
    luaexec_request_set_env(NULL, "A", "1");
    luaexec_request_on_output(NULL, NULL, NULL);
    luaexec_request_cancel(NULL);
    CHECK(run_request(NULL, NULL) == NULL && luaexec_open(NULL, NULL) == NULL);
    CHECK(luaexec_result_status(NULL) == LUAEXEC_ERROR && luaexec_result_exit_code(NULL) == -1);
    CHECK_IS(luaexec_result_message(NULL), "not enough memory");
    CHECK(luaexec_result_stdout(NULL, &size)[0] == '\0' && size == 0);
    luaexec_result_free(NULL);
    luaexec_close(NULL);
}

static void json_calls_reach_every_method(void)
{
    luaexec *engine = open_engine();

    expect_call(engine, "run", "{\n\"argv\": [\"echo\", \"hi\"]\n}", "\"stdout\":\"hi\\n\"");
    expect_call(engine, "run", "{\"command\":\"echo hi\",\"stream\":true}", "{\"result\":{");
    expect_call(engine, "check", "{\"command\":\"sudo true\"}", "\"decision\":\"deny\"");
    expect_call(engine, "reload", NULL, "{\"result\":{}}");
    expect_call(engine, "cancel", "{}", "{\"result\":{}}");
    luaexec_close(engine);
}

static void tools_work_from_the_embedded_program(void)
{
    luaexec *engine = open_engine();

    expect_call(engine, "tool",
                "{\"name\":\"apply_patch\",\"arguments\":{\"patch\":"
                "\"*** Begin Patch\\n*** Add File: new\\n+patched\\n*** End Patch\"}}",
                "\"ok\":true");
    expect_call(engine, "tool", "{\"name\":\"exec_command\",\"arguments\":{\"cmd\":\"cat new\"}}",
                "\"output\":\"patched\\n\"");
    luaexec_close(engine);
}

static void bad_json_calls_get_errors(void)
{
    luaexec *engine = open_engine();
    char deep[601] = "";

    memset(deep, '[', 300);
    memset(deep + 300, ']', 300);
    expect_call(engine, "run", deep, "nested more than");
    expect_call(engine, "run", "{", "{\"error\":{\"code\":-32700");
    expect_call(engine, "run", "\"\xff", "{\"error\":{\"code\":-32700");
    expect_call(engine, "run", "[1]", "must be an object");
    expect_call(engine, "dance", NULL, "{\"error\":{\"code\":-32601");
    expect_call(engine, NULL, NULL, "{\"error\":{\"code\":-32600");
    expect_run(engine, "echo alive", LUAEXEC_OK, "alive");
    luaexec_close(engine);
}

static void an_oversized_request_is_an_error(void)
{
    enum { LIMIT = 64 << 20 };
    static char text[LIMIT + 1];
    luaexec *engine = open_engine();

    memset(text, 'x', LIMIT);
    expect(run_request(engine, with("wc -c", "stdin", text)), LUAEXEC_ERROR, "64 MiB");
    text[3000000] = '\0';
    expect(run_request(engine, with("wc -c", "stdin", text)), LUAEXEC_OK, "3000000");
    luaexec_close(engine);
}

static void append(void *context, int stream, const char *text, size_t size)
{
    FILE **streams = context;

    CHECK(fwrite(text, 1, size, streams[stream]) == size);
}

static void output_streams_whole_and_in_order(void)
{
    luaexec *engine = open_engine();
    luaexec_request *request = luaexec_request_command("seq 300000; echo aside >&2");
    FILE *streams[] = {NULL, fopen("out", "we"), fopen("err", "we")};

    luaexec_request_on_output(request, append, streams);
    expect(run_request(engine, request), LUAEXEC_OK, "\"truncated\":true");
    CHECK(fclose(streams[1]) == 0 && fclose(streams[2]) == 0);
    expect_run(engine, "seq 300000 | cmp - out && cat err", LUAEXEC_OK, "\"stdout\":\"aside\\n\"");
    luaexec_close(engine);
}

static void cancel_self(void *context, int stream, const char *text, size_t size)
{
    CHECK(stream == 1 && text[0] && size > 0);
    luaexec_request_cancel(context);
}

static void a_callback_may_cancel(void)
{
    luaexec *engine = open_engine();
    luaexec_request *request = luaexec_request_command("yes");

    luaexec_request_on_output(request, cancel_self, request);
    expect(run_request(engine, request), LUAEXEC_CANCELLED, "y\\ny\\n");
    luaexec_close(engine);
}

static void surroundings_are_read_at_open(void)
{
    CHECK(setenv("WHEN", "early", 1) == 0);
    luaexec *engine = open_engine();
    CHECK(setenv("WHEN", "late", 1) == 0 && chdir("/") == 0);
    expect_run(engine, "echo $WHEN ${PWD##*/}", LUAEXEC_OK, "early workspace");
    luaexec_close(engine);
}

static void nothing_grows(void)
{
    int before = count_entries("/proc/self/fd");

    for (int round = 0; round < 20; round++) {
        luaexec *engine = open_engine();
        int while_open = count_entries("/proc/self/fd");
        for (int i = 0; i < 5; i++)
            expect_run(engine, "echo hi", LUAEXEC_OK, "hi");
        CHECK(while_open > before && count_entries("/proc/self/fd") == while_open);
        CHECK(count_entries("/proc/self/task") == 1 && child() > 0);
        luaexec_close(engine);
        CHECK(luaexec_open("./absent.lua", NULL) == NULL);
    }
    CHECK(count_entries("/proc/self/fd") == before && child() == 0);
}

static void print_why_open_fails(void)
{
    char *error;

    CHECK(luaexec_open(policy, &error) == NULL);
    CHECK(puts(error) >= 0);
    luaexec_free(error);
}

const struct scenario SCENARIOS[] = {
    SCENARIO(results_have_typed_fields),
    SCENARIO(every_status_is_told_apart),
    SCENARIO(every_part_of_a_request_arrives),
    SCENARIO(a_request_is_previewed_run_and_undone),
    SCENARIO(a_grant_is_put_to_the_host),
    SCENARIO(mistakes_become_results),
    SCENARIO(null_is_accepted_everywhere),
    SCENARIO(json_calls_reach_every_method),
    SCENARIO(tools_work_from_the_embedded_program),
    SCENARIO(bad_json_calls_get_errors),
    SCENARIO(an_oversized_request_is_an_error),
    SCENARIO(output_streams_whole_and_in_order),
    SCENARIO(a_callback_may_cancel),
    SCENARIO(surroundings_are_read_at_open),
    SCENARIO(nothing_grows),
    STEP(print_why_open_fails),
    {NULL, NULL},
};
