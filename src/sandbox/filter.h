/* seccomp filters. Which calls to refuse is not decided here. */
#ifndef LUAEXEC_SANDBOX_FILTER_H
#define LUAEXEC_SANDBOX_FILTER_H

#include "base/error.h"

#include <linux/filter.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

enum filter_comparison {
    FILTER_IS,    /* argument & mask == value */
    FILTER_ABOVE, /* argument > value */
};

struct filter_test {
    enum filter_comparison comparison;
    unsigned argument;
    uint64_t value;
    uint64_t mask;
};

/* A call fails with `error` when all the tests hold. */
struct filter_rule {
    int call;
    int error;
    unsigned test_count;
    struct filter_test tests[2];
};

/* A call's number; -1 for an unknown name, and less for a call that this architecture lacks. */
int filter_call_number(const char *name);

/* Returns the program's size in bytes. It kills a process that uses a foreign ABI. */
ssize_t filter_compile(const struct filter_rule *rules, size_t count,
                       struct sock_filter program[BPF_MAXINSNS], struct error *err);

int filter_install(const void *program, size_t size, struct error *err);

/* Refuses every way to signal `keeper`, for kernels whose Landlock cannot. */
int filter_shield(pid_t keeper, struct error *err);

#endif
