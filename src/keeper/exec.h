#ifndef LUAEXEC_KEEPER_EXEC_H
#define LUAEXEC_KEEPER_EXEC_H

#include "base/error.h"

/*
 * Like execvpe(), but it searches the PATH in `envp` rather than the caller's, and never hands an
 * unrecognised file to a shell. Returns only on failure, which is of kind ERROR_EXEC.
 */
void exec_program(char *const argv[], char *const envp[], struct error *err);

#endif
