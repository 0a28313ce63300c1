#include "library/program.h"

#include "base/program.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

__asm__(".pushsection .rodata\n"
        ".globl PROGRAM, PROGRAM_SIZE\n"
        ".hidden PROGRAM, PROGRAM_SIZE\n"
        ".balign 8\n"
        "PROGRAM_SIZE: .quad 1f - PROGRAM\n"
        "PROGRAM: .incbin \"" LUAEXEC_PROGRAM "\"\n"
        "1: .popsection");

__attribute__((visibility("hidden"))) extern const char PROGRAM[];
__attribute__((visibility("hidden"))) extern const size_t PROGRAM_SIZE;

int program_open_embedded(struct error *err)
{
    return program_in_memory(PROGRAM, PROGRAM_SIZE, "the luaexec program", err);
}

static int open_near(const char *library, const char *folder)
{
    char path[PATH_MAX];
    int prefix = (int)(strrchr(library, '/') - library);
    int size = snprintf(path, sizeof path, "%.*s/%s/luaexec", prefix, library, folder);

    if (size >= PATH_MAX || access(path, X_OK) < 0)
        return -1;
    return open(path, O_RDONLY | O_CLOEXEC);
}

int program_open_installed(void)
{
    Dl_info library;

    /* A relative name would lead into the current folder, which a command may have written. */
    if (!dladdr(PROGRAM, &library) || !library.dli_fname || library.dli_fname[0] != '/')
        return -1;
    int fd = open_near(library.dli_fname, LUAEXEC_LIB_TO_BIN);
    return fd >= 0 ? fd : open_near(library.dli_fname, ".");
}
