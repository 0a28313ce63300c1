/* The files that the build puts inside the program; see cmake/embed.lua. */
#ifndef LUAEXEC_BINDING_EMBEDDED_H
#define LUAEXEC_BINDING_EMBEDDED_H

#include <stddef.h>

struct embedded {
    const char *name;
    const unsigned char *data;
    size_t size;
};

/* Modules and policies as bytecode, and each policy's text. In the order of their names. */
extern const struct embedded EMBEDDED[];
extern const size_t EMBEDDED_COUNT;

const struct embedded *find_embedded(const char *name);

#endif
