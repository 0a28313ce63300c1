#include "supervisor/exec.h"

#include "base/fd.h"
#include "supervisor/commands.h"
#include "supervisor/judge.h"
#include "supervisor/real_path.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <linux/openat2.h>
#include <sys/syscall.h>
#include <unistd.h>

struct exec {
    char written[PATH_MAX];
    struct place file;
    char folder[LONGEST_PATH];
    size_t size;
    struct iovec last; /* word, where the caller has it */
    bool is_cut;
    char words[1 << 18];
};

/* Returns whether another may follow. */
static bool read_word(const struct call *call, uint64_t list, size_t index, struct exec *exec)
{
    uintptr_t address = 0;

    if (call_read(call, list + index * sizeof address, &address, sizeof address) < 0 || !address)
        return false;
    size_t room = sizeof exec->words - exec->size;
    long length = call_read_text(call, address, exec->words + exec->size, room);
    exec->is_cut = length < 0;
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): it is another process's address */
    exec->last = (struct iovec){(void *)address, length < 0 ? 0 : (size_t)length + 1};
    exec->size += length < 0 ? 0 : (size_t)length + 1;
    return length >= 0;
}

static const char *last_name(const char *path)
{
    const char *slash = strrchr(path, '/');

    return slash ? slash + 1 : path;
}

static bool has_same_name(const char *path, const char *other)
{
    return strcmp(last_name(path), last_name(other)) == 0;
}

static bool is_listed(const struct terms *terms, const char *path)
{
    const char *name = last_name(path);

    FOR_EACH_RECORD (const char, pattern, &terms->programs, LAYOUT_PROGRAM) {
        bool may_match = *pattern == *name || !isalnum((unsigned char)*pattern);
        if (may_match && fnmatch(pattern, name, 0) == 0)
            return true;
    }
    return false;
}

/*
 * An agent takes a shell that does not start, or is killed, for its own fault, and may hang or keep
 * the reason from its model. So the shell starts, with a line that only fails.
 */
static long defuse(const struct call *call, struct iovec line)
{
    const char *failing = line.iov_len >= sizeof "exit 126" ? "exit 126" : "!";
    struct iovec ours = {(void *)failing, strlen(failing) + 1};

    if (line.iov_len < ours.iov_len || !call_is_waiting(call) ||
        process_vm_writev(call->thread, &ours, 1, &line, 1, 0) != (ssize_t)ours.iov_len)
        return commands_dismiss((struct span){0});
    return GO_ON;
}

/*
 * Then the file's real name is the written one, and no walk is needed to learn it. Only a
 * descriptor's link in /proc could lead elsewhere for the caller, and none is followed.
 */
static bool ends_in_no_link(const char *path)
{
    struct open_how how = {.flags = O_PATH | O_NOFOLLOW | O_CLOEXEC,
                           .resolve = RESOLVE_NO_MAGICLINKS};
    SCOPED int fd = *path == '/' ? (int)syscall(SYS_openat2, AT_FDCWD, path, &how, sizeof how) : -1;
    struct stat status;

    return fd >= 0 && fstat(fd, &status) == 0 && S_ISREG(status.st_mode);
}

/* Returns GO_ON if there is nothing to run, as mostly on the way along PATH. */
static int find_program(const struct call *call, int start, struct exec *exec)
{
    int status = place_find(&exec->file, call, start, exec->written, LOOKUP_FOLLOW);

    place_close(&exec->file);
    if (status < 0 || !S_ISREG(exec->file.status.st_mode) || !(exec->file.status.st_mode & 0111))
        return GO_ON;
    return is_hidden(call->terms, exec->file.path) ? -EACCES : 0;
}

static long ask(const struct call *call, struct exec *exec)
{
    SCOPED int folder = place_open_start(call, AT_FDCWD);
    struct question question = {0};
    struct span reason = {0};

    if (folder < 0 || real_path_of(folder, exec->folder, sizeof exec->folder) < 0)
        stpcpy(exec->folder, "/");
    question_add_text(&question, "op", "exec");
    question_add_text(&question, "path", exec->file.path);
    question_add_text(&question, "cwd", exec->folder);
    question_add(&question, "argv", exec->words, exec->size);
    if (exec->is_cut)
        question_add_text(&question, "is_cut", "");
    question_add_caller(&question, call);
    int verdict = call_is_waiting(call) ? host_ask(&question, &reason) : ALLOW;
    commands_say(reason);
    if (verdict == DEFUSE)
        return defuse(call, exec->last);
    if (verdict == FOLLOW)
        commands_follow();
    return verdict < 0 ? verdict : GO_ON;
}

long handle_exec(const struct call *call)
{
    static struct exec exec;
    const struct terms *terms = call->terms;
    bool has_start = call->number == SYS_execveat;
    const uint64_t *arguments = call->arguments + has_start;
    int start = has_start ? (int)call->arguments[0] : AT_FDCWD;
    bool is_agents = commands_is_agents_call();

    if ((terms->programs.size == 0 && !terms->options.guards_reads && !is_agents) ||
        call_read_text(call, arguments[0], exec.written, sizeof exec.written) < 0)
        return GO_ON;
    exec.size = 0;
    bool has_more = read_word(call, arguments[1], 0, &exec);
    bool is_wanted =
        is_agents || is_listed(terms, exec.written) ||
        (has_more && !has_same_name(exec.words, exec.written) && is_listed(terms, exec.words));
    if (!is_wanted && !terms->options.guards_reads && ends_in_no_link(exec.written))
        return GO_ON;
    int status = find_program(call, start, &exec);
    if (status < 0)
        return status;
    if (!is_wanted && !is_listed(terms, exec.file.path))
        return GO_ON;
    for (size_t index = 1; has_more; index++)
        has_more = read_word(call, arguments[1], index, &exec);
    return ask(call, &exec);
}
