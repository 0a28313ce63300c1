/* Where the luaexec program comes from. */
#ifndef LUAEXEC_LIBRARY_PROGRAM_H
#define LUAEXEC_LIBRARY_PROGRAM_H

#include "base/error.h"

/* Returns a sealed memfd that holds the copy inside this library. */
int program_open_embedded(struct error *err);

/* Returns a descriptor of the copy installed with this library, or -1. */
int program_open_installed(void);

#endif
