/*
 * Preloaded, it refuses FAMINE_LENGTH allocations after the first FAMINE_AFTER. With neither set it
 * only counts them, on stderr.
 */
#include <dlfcn.h>
#include <errno.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *block, size_t size);

static long made, after, length;

static long setting(const char *name)
{
    const char *text = getenv(name);

    return text ? strtol(text, NULL, 10) : 0;
}

__attribute__((constructor)) static void begin(void)
{
    after = setting("FAMINE_AFTER");
    length = setting("FAMINE_LENGTH");
    unsetenv("LD_PRELOAD"); /* the command is spared */
}

__attribute__((destructor)) static void end(void)
{
    if (length == 0)
        (void)fprintf(stderr, "%ld allocations\n", made);
}

/* It does not survive a refusal, and luaexec makes sure of room before calling it. */
static bool is_libseccomp(const void *caller)
{
    Dl_info place;

    return dladdr(caller, &place) && strstr(place.dli_fname, "libseccomp");
}

static bool refused(const void *caller)
{
    if (++made <= after || made > after + length || is_libseccomp(caller))
        return false;
    errno = ENOMEM;
    return true;
}

void *malloc(size_t size)
{
    return refused(__builtin_return_address(0)) ? NULL : __libc_malloc(size);
}

void *calloc(size_t count, size_t size)
{
    return refused(__builtin_return_address(0)) ? NULL : __libc_calloc(count, size);
}

void *realloc(void *block, size_t size)
{
    return refused(__builtin_return_address(0)) ? NULL : __libc_realloc(block, size);
}
