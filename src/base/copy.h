#ifndef LUAEXEC_BASE_COPY_H
#define LUAEXEC_BASE_COPY_H

#include <sys/types.h>

/* Gives the empty file `to` the first `size` bytes of `from`, sharing blocks and keeping holes. */
int copy_contents(int from, int to, off_t size);

#endif
