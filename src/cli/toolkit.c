#include "cli/toolkit.h"

#include "base/fd.h"
#include "binding/binding.h"
#include "cli/heap.h"

#include <fcntl.h>
#include <malloc.h>
#include <sys/resource.h>
#include <sys/sendfile.h>
#include <sys/stat.h>

/* Four digits for `count` bytes, which is three but at the end. */
static void encode_group(char *out, const unsigned char *in, size_t count)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    uint32_t bits = 0;

    for (size_t i = 0; i < 3; i++)
        bits = bits << 8 | (i < count ? in[i] : 0U);
    for (size_t i = 0; i < 4; i++)
        out[i] = (char)(i <= count ? digits[bits >> (18 - 6 * i) & 63] : '=');
}

static int base64(lua_State *L)
{
    size_t size;
    const unsigned char *data = (const unsigned char *)luaL_checklstring(L, 1, &size);
    size_t groups = (size + 2) / 3;
    luaL_Buffer text;
    char *out = luaL_buffinitsize(L, &text, 4 * groups);

    for (size_t i = 0; i < groups; i++)
        encode_group(out + 4 * i, data + 3 * i, size - 3 * i);
    luaL_pushresultsize(&text, 4 * groups);
    return 1;
}

static int sealed_copy(const char *path)
{
    SCOPED int original = open(path, O_RDONLY | O_CLOEXEC);
    SCOPED int copy = original < 0 ? -1 : open_program_in_memory();
    ssize_t count = -1;

    while (copy >= 0 && (count = sendfile(copy, original, NULL, 1 << 30)) > 0)
        continue;
    if (count < 0 || fcntl(copy, F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_GROW | F_SEAL_SHRINK) < 0)
        return -1;
    return fd_take(&copy);
}

/* A file that is in no folder: so no sandbox hides it, and no command or upgrade replaces it. */
static int copy_program(lua_State *L)
{
    int *fd = push_descriptor(L);

    *fd = sealed_copy("/proc/self/exe");
    return *fd < 0 ? push_errno(L, "copy", "the program") : 1;
}

/* The mask can only be read by setting it, which is safe while there is one thread. */
static int creation_mask(lua_State *L)
{
    mode_t mask = umask(0);

    umask(mask);
    lua_pushinteger(L, mask);
    return 1;
}

/* Once it has seen large blocks, glibc keeps them when they are freed. */
static int return_free_memory(lua_State *L)
{
    (void)L;
    heap_prepare(0);
#ifdef __GLIBC__
    malloc_trim(0);
#endif
    return 0;
}

static int prepare_memory(lua_State *L)
{
    lua_pushboolean(L, heap_prepare((size_t)luaL_checkinteger(L, 1)));
    return 1;
}

/* Each running command takes several. Returns the limit, and what it was. */
static int allow_more_descriptors(lua_State *L)
{
    const rlim_t wanted = 16384;
    struct rlimit limit = {0};

    getrlimit(RLIMIT_NOFILE, &limit);
    rlim_t usual = limit.rlim_cur;
    limit.rlim_cur = wanted < limit.rlim_max ? wanted : limit.rlim_max;
    bool raised = limit.rlim_cur > usual && setrlimit(RLIMIT_NOFILE, &limit) == 0;
    lua_pushinteger(L, (lua_Integer)(raised ? limit.rlim_cur : usual));
    lua_pushinteger(L, (lua_Integer)usual);
    return 2;
}

int open_toolkit(lua_State *L)
{
    static const luaL_Reg functions[] = {
        {"allow_more_descriptors", allow_more_descriptors},
        {"base64", base64},
        {"copy_program", copy_program},
        {"creation_mask", creation_mask},
        {"prepare_memory", prepare_memory},
        {"return_free_memory", return_free_memory},
        {NULL, NULL},
    };

    luaL_newlib(L, functions);
    return 1;
}
