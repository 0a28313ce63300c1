/* What the test hosts share. Each is run as `HOST SCENARIO POLICY`, and is silent if all holds. */
#ifndef LUAEXEC_TESTS_HOST_H
#define LUAEXEC_TESTS_HOST_H

#include <luaexec.h>

#include <sys/types.h>

struct scenario {
    const char *name;
    void (*play)(void);
};

/* The suite makes a test of each SCENARIO. A STEP is for tests that judge its output. */
#define SCENARIO(function) STEP(function)
#define STEP(function)                                                                             \
    {                                                                                              \
#function, function                                                                        \
    }

/* Each host defines them, and ends the list with an empty one. */
extern const struct scenario SCENARIOS[];

extern const char *policy;

#define CHECK(holds)             check(holds, #holds, "", __FILE__, __LINE__)
#define CHECK_HAS(text, part)    check_has(text, part, __FILE__, __LINE__)
#define CHECK_IS(text, expected) check_is(text, expected, __FILE__, __LINE__)

void check(bool holds, const char *expected, const char *found, const char *file, int line);
void check_has(const char *text, const char *part, const char *file, int line);
void check_is(const char *text, const char *expected, const char *file, int line);

luaexec *open_engine(void);

/* Consumes the request. */
luaexec_result *run_request(luaexec *engine, luaexec_request *request);

/* Consumes the result, whose JSON has to hold `part`. */
void expect(luaexec_result *result, luaexec_status status, const char *part);

void expect_run(luaexec *engine, const char *line, luaexec_status status, const char *part);
void expect_call(luaexec *engine, const char *method, const char *params, const char *part);

/* The only child of this thread, dead or alive, or 0. */
pid_t child(void);

int count_entries(const char *folder);

#endif
