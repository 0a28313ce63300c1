/* A host whose memfd_create() answers as other kernels do. */
#include "host.h"

#include <errno.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { EXECUTABLE = 0x10 };

static int refusal; /* of the flag that asks for an executable one */

int memfd_create(const char *name, unsigned flags)
{
    errno = refusal;
    return refusal && (flags & EXECUTABLE) ? -1 : (int)syscall(SYS_memfd_create, name, flags);
}

/* Prints where the server came from, or why there is none. */
static void print_program(void)
{
    char *error;
    luaexec *engine = luaexec_open(policy, &error);
    char link[64];
    char target[4096] = "";

    if (engine) {
        expect_run(engine, "echo hi", LUAEXEC_OK, "hi");
        (void)snprintf(link, sizeof link, "/proc/%d/exe", child());
        CHECK(readlink(link, target, sizeof target - 1) > 0);
    }
    CHECK(fputs(engine ? target : error, stdout) >= 0);
    luaexec_free(error);
    luaexec_close(engine);
}

static void with_the_flag_unknown(void)
{
    refusal = EINVAL;
    print_program();
}

static void with_the_flag_forbidden(void)
{
    refusal = EACCES;
    print_program();
}

static void with_small_files(void)
{
    CHECK(setrlimit(RLIMIT_FSIZE, &(struct rlimit){65536, 65536}) == 0);
    print_program();
}

const struct scenario SCENARIOS[] = {
    STEP(print_program),
    STEP(with_the_flag_unknown),
    STEP(with_the_flag_forbidden),
    STEP(with_small_files),
    {NULL, NULL},
};
