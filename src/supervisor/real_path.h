#ifndef LUAEXEC_SUPERVISOR_REAL_PATH_H
#define LUAEXEC_SUPERVISOR_REAL_PATH_H

#include <stdbool.h>
#include <string.h>

static inline bool is_dots(const char *name, size_t length)
{
    return length <= 2 && strncmp(name, "..", length) == 0;
}

/* Where an open file is; a folder's path may be longer than PATH_MAX. Returns the length. */
long real_path_of(int fd, char *path, size_t capacity);

#endif
