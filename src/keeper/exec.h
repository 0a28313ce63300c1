#ifndef LUAEXEC_KEEPER_EXEC_H
#define LUAEXEC_KEEPER_EXEC_H

#include "base/error.h"

#include <stdint.h>

struct program_call {
    char *const *argv;
    char *const *envp;
    uint32_t pass; /* see traps_install() */
};

/*
 * Like execvpe(), but it searches the PATH in `envp` rather than the caller's, and never hands an
 * unrecognised file to a shell. Returns only on failure, which is of kind ERROR_EXEC.
 */
void exec_program(const struct program_call *call, struct error *err);

#endif
