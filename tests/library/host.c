#include "host.h"

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

const char *policy;

void check(bool holds, const char *expected, const char *found, const char *file, int line)
{
    if (holds)
        return;
    (void)fprintf(stderr, "%s:%d: expected: %s\nfound: %s\n", file, line, expected, found);
    _exit(1);
}

void check_has(const char *text, const char *part, const char *file, int line)
{
    check(text && strstr(text, part), part, text ? text : "NULL", file, line);
}

void check_is(const char *text, const char *expected, const char *file, int line)
{
    check(text && strcmp(text, expected) == 0, expected, text ? text : "NULL", file, line);
}

luaexec *open_engine(void)
{
    char *error;
    luaexec *engine = luaexec_open(policy, &error);

    check(engine && !error, "an engine", error ? error : "", __FILE__, __LINE__);
    return engine;
}

luaexec_result *run_request(luaexec *engine, luaexec_request *request)
{
    luaexec_result *result = luaexec_run(engine, request);

    luaexec_request_free(request);
    return result;
}

void expect(luaexec_result *result, luaexec_status status, const char *part)
{
    char *json = luaexec_result_json(result);

    CHECK_HAS(json, part);
    check(luaexec_result_status(result) == status, "another status", json, __FILE__, __LINE__);
    luaexec_free(json);
    luaexec_result_free(result);
}

void expect_run(luaexec *engine, const char *line, luaexec_status status, const char *part)
{
    expect(run_request(engine, luaexec_request_command(line)), status, part);
}

void expect_call(luaexec *engine, const char *method, const char *params, const char *part)
{
    char *reply = luaexec_call(engine, method, params);

    CHECK_HAS(reply, part);
    luaexec_free(reply);
}

pid_t child(void)
{
    FILE *children = fopen("/proc/thread-self/children", "re");
    char text[32] = "";

    CHECK(children != NULL);
    bool any = fgets(text, sizeof text, children);
    CHECK(fclose(children) == 0);
    return any ? (pid_t)strtol(text, NULL, 10) : 0;
}

int count_entries(const char *folder)
{
    struct dirent **entries;
    int count = scandir(folder, &entries, NULL, NULL);

    CHECK(count >= 0);
    for (int i = 0; i < count; i++)
        free(entries[i]);
    free(entries);
    return count - 2;
}

int main(int argc, char **argv)
{
    const struct scenario *scenario = SCENARIOS;

    CHECK(argc == 3);
    while (scenario->name && strcmp(scenario->name, argv[1]) != 0)
        scenario++;
    if (!scenario->name)
        return 2;
    policy = argv[2];
    scenario->play();
    return 0;
}
