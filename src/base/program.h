/* Programs that are carried inside another file. */
#ifndef LUAEXEC_BASE_PROGRAM_H
#define LUAEXEC_BASE_PROGRAM_H

#include "base/error.h"

#include <stddef.h>

/* A sealed copy, in no folder, for fexecve(). `name` is for the error. */
int program_in_memory(const void *image, size_t size, const char *name, struct error *err);

#endif
