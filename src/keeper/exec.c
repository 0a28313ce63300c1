#include "keeper/exec.h"

#include <errno.h>
#include <limits.h>
#include <stdbool.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { NO_INTERPRETER = -1 };

static const char *search_path(char *const envp[])
{
    for (; *envp; envp++) {
        if (strncmp(*envp, "PATH=", 5) == 0)
            return *envp + 5;
    }
    return "/usr/local/bin:/usr/bin:/bin";
}

/* Returns why it did not start. The kernel has only ENOENT for a missing interpreter. */
static int exec_file(const char *path, const struct program_call *call)
{
    syscall(SYS_execve, path, call->argv, call->envp, call->pass);
    int reason = errno;
    return reason == ENOENT && access(path, F_OK) == 0 ? NO_INTERPRETER : reason;
}

/* Returns why the program in this folder did not start. An empty folder is the current one. */
static int exec_in(const char *folder, size_t length, const struct program_call *call)
{
    char path[PATH_MAX];
    size_t name_size = strlen(call->argv[0]) + 1;

    if (length + 1 + name_size > sizeof path)
        return ENOENT;
    char *end = mempcpy(path, folder, length);
    if (length > 0)
        *end++ = '/';
    memcpy(end, call->argv[0], name_size);
    int reason = exec_file(path, call);
    /* A folder that may not be entered does not make the program exist. */
    return reason != ENOENT && reason != E2BIG && access(path, F_OK) < 0 ? ENOENT : reason;
}

static int exec_from_path(const struct program_call *call)
{
    int reason = ENOENT;

    for (const char *folder = search_path(call->envp);; folder++) {
        size_t length = strcspn(folder, ":");
        int found = exec_in(folder, length, call);
        if (found != ENOENT && found != EACCES && found != NO_INTERPRETER)
            return found;
        reason = found == ENOENT ? reason : found;
        folder += length;
        if (*folder == '\0')
            return reason;
    }
}

void exec_program(const struct program_call *call, struct error *err)
{
    if (strchr(call->argv[0], '/') || call->argv[0][0] == '\0')
        errno = exec_file(call->argv[0], call);
    else
        errno = exec_from_path(call);
    bool lacks_interpreter = errno == NO_INTERPRETER;
    errno = lacks_interpreter ? ENOENT : errno;
    fail(err, "run %s%s", lacks_interpreter ? "the interpreter of " : "", call->argv[0]);
    err->kind = lacks_interpreter ? ERROR_INTERPRETER : ERROR_EXEC;
}
