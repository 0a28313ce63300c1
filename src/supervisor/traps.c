#include "supervisor/traps.h"

#include "base/util.h"
#include "supervisor/exec.h"
#include "supervisor/helper.h"
#include "supervisor/history.h"
#include "supervisor/neighbours.h"
#include "supervisor/review.h"
#include "supervisor/sockets.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

/* What distributions' headers may not have yet. */
enum { FCHMODAT2 = 452, WAIT_KILLABLE = 1 << 5 };

enum condition {
    ALWAYS,
    IF_WRITING,     /* by its flags; or if reads are guarded */
    IF_NO_MOUNTS,   /* with them, it can do nothing that matters to a protected file */
    IF_BY_PATH,     /* or if there are no mounts */
    IF_NOT_FIRST,   /* exec */
    IF_DRAFT,       /* close */
    IF_RECORDING,   /* ftruncate */
    IF_OFFLINE,     /* connect */
    IF_SERVING,     /* the loopback is lent, or servers are published */
    IF_OF_ANOTHER,  /* prlimit, with neighbours: it names a process, and sets */
    IF_OLDER,       /* kill, with neighbours and no pid namespace: its target is older */
    IF_LENDING_INET /* it is lent, and the first argument is such a family */
};

struct trap {
    int number;
    enum condition condition;
    struct spelling change;
    long (*handle)(const struct call *call); /* unless it is a change */
};

/* The filter tries these in turn, so the frequent ones come first. */
static const struct trap TRAPS[] = {
    {SYS_openat, IF_WRITING, .change = {OPEN, "dpfv", 0}},
    {SYS_close, IF_DRAFT, .handle = handle_close},
    {SYS_unlinkat, ALWAYS, .change = {REMOVE, "dpf", 0}},
    {SYS_mkdirat, ALWAYS, .change = {MAKE_FOLDER, "dpv", 0}},
    {SYS_openat2, ALWAYS, .change = {OPEN_HOW, "dpvv", 0}},
    {SYS_mknodat, ALWAYS, .change = {MAKE_NODE, "dpvv", 0}},
    {SYS_symlinkat, ALWAYS, .change = {MAKE_SYMLINK, "vdp", 0}},
    {SYS_linkat, ALWAYS, .change = {MAKE_LINK, "DPdpf", 0}},
    {SYS_renameat2, ALWAYS, .change = {RENAME, "DPdpf", 0}},
    {SYS_truncate, ALWAYS, .change = {TRUNCATE, "pv", 0}},
    {SYS_fchmod, ALWAYS, .change = {SET_MODE, "dv", 0}},
    {SYS_fchmodat, ALWAYS, .change = {SET_MODE, "dpv", 0}},
    {FCHMODAT2, ALWAYS, .change = {SET_MODE, "dpvf", 0}},
    {SYS_fchown, IF_NO_MOUNTS, .change = {SET_OWNER, "dvv", 0}},
    {SYS_fchownat, ALWAYS, .change = {SET_OWNER, "dpvvf", 0}},
    {SYS_utimensat, IF_BY_PATH, .change = {SET_TIMES, "dpvf", 0}},
    {SYS_setxattr, ALWAYS, .change = {SET_XATTR, "pvvvv", 0}},
    {SYS_lsetxattr, ALWAYS, .change = {SET_XATTR, "pvvvv", AT_SYMLINK_NOFOLLOW}},
    {SYS_fsetxattr, ALWAYS, .change = {SET_XATTR, "dvvvv", 0}},
    {SYS_removexattr, ALWAYS, .change = {REMOVE_XATTR, "pv", 0}},
    {SYS_lremovexattr, ALWAYS, .change = {REMOVE_XATTR, "pv", AT_SYMLINK_NOFOLLOW}},
    {SYS_fremovexattr, ALWAYS, .change = {REMOVE_XATTR, "dv", 0}},
#ifdef SYS_renameat
    {SYS_renameat, ALWAYS, .change = {RENAME, "DPdp", 0}},
#endif
#ifdef SYS_open /* newer architectures have none of these */
    {SYS_open, IF_WRITING, .change = {OPEN, "pfv", 0}},
    {SYS_creat, ALWAYS, .change = {OPEN, "pv", O_CREAT | O_WRONLY | O_TRUNC}},
    {SYS_mkdir, ALWAYS, .change = {MAKE_FOLDER, "pv", 0}},
    {SYS_mknod, ALWAYS, .change = {MAKE_NODE, "pvv", 0}},
    {SYS_symlink, ALWAYS, .change = {MAKE_SYMLINK, "vp", 0}},
    {SYS_link, ALWAYS, .change = {MAKE_LINK, "Pp", 0}},
    {SYS_unlink, ALWAYS, .change = {REMOVE, "p", 0}},
    {SYS_rmdir, ALWAYS, .change = {REMOVE, "p", AT_REMOVEDIR}},
    {SYS_rename, ALWAYS, .change = {RENAME, "Pp", 0}},
    {SYS_chmod, ALWAYS, .change = {SET_MODE, "pv", 0}},
    {SYS_chown, ALWAYS, .change = {SET_OWNER, "pvv", 0}},
    {SYS_lchown, ALWAYS, .change = {SET_OWNER, "pvv", AT_SYMLINK_NOFOLLOW}},
    {SYS_utime, ALWAYS, .change = {SET_TIMES, "pv", 0}},
    {SYS_utimes, ALWAYS, .change = {SET_TIMES, "pv", 0}},
    {SYS_futimesat, ALWAYS, .change = {SET_TIMES, "dpv", 0}},
#endif
    {SYS_execve, IF_NOT_FIRST, .handle = handle_exec},
    {SYS_execveat, ALWAYS, .handle = handle_exec},
    {SYS_ftruncate, IF_RECORDING, .handle = handle_shortening},
    {SYS_bind, ALWAYS, .handle = handle_bind},
    {SYS_connect, IF_OFFLINE, .handle = handle_connect},
    {SYS_socket, IF_LENDING_INET, .handle = handle_socket},
    {SYS_listen, IF_SERVING, .handle = handle_listen},
    {SYS_prlimit64, IF_OF_ANOTHER, .handle = handle_limits},
    {SYS_kill, IF_OLDER, .handle = handle_kill},
    {SYS_landlock_restrict_self, ALWAYS, .handle = handle_restriction},
    {SYS_chroot, ALWAYS, .handle = handle_chroot},
};

struct program {
    unsigned short length;
    struct sock_filter code[8 * LENGTH(TRAPS)];
};

/* Where the halves of an argument are, on the little-endian machines that luaexec runs on. */
#define LOW(argument)                                                                              \
    (uint32_t)(offsetof(struct seccomp_data, args) + sizeof(uint64_t) * (argument))
#define HIGH(argument) (LOW(argument) + 4)

#define HOLD SECCOMP_RET_USER_NOTIF
#define PASS SECCOMP_RET_ALLOW

static void emit(struct program *program, struct sock_filter instruction)
{
    program->code[program->length++] = instruction;
}

static void emit_answer(struct program *program, uint32_t answer)
{
    emit(program, (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, answer));
}

/* Gives the answer if the word at `offset` passes the test, which is BPF_JEQ or the like. */
static void emit_if(struct program *program, uint32_t offset, uint16_t test, uint32_t value,
                    uint32_t answer)
{
    emit(program, (struct sock_filter)BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offset));
    emit(program, (struct sock_filter)BPF_JUMP(BPF_JMP | test | BPF_K, value, 0, 1));
    emit_answer(program, answer);
}

/*
 * A held call can fail with EINTR, which nobody expects of kill(). So it is held only for a process
 * or a group with a lower number than the supervisor's, which is none of the command's own.
 */
static uint32_t emit_age_tests(struct program *program)
{
    emit_if(program, LOW(0), BPF_JEQ, 0, PASS);
    emit_if(program, LOW(0), BPF_JGT, (uint32_t)-getppid(), HOLD);
    emit_if(program, LOW(0), BPF_JGE, (uint32_t)getppid(), PASS);
    return HOLD;
}

/* Returns the answer for a call that passes none of the tests. */
static uint32_t emit_tests(struct program *program, const struct trap *trap,
                           const struct supervision *options, uint32_t pass)
{
    size_t flags = trap->change.arguments ? strcspn(trap->change.arguments, "f") : 0;

    switch (trap->condition) {
    case IF_WRITING:
        emit_if(program, LOW(flags), BPF_JSET, O_PATH, PASS);
        emit_if(program, LOW(flags), BPF_JSET, O_ACCMODE | O_CREAT | O_TRUNC, HOLD);
        return options->guards_reads ? HOLD : PASS;
    case IF_NO_MOUNTS:
        return options->has_mounts ? PASS : HOLD;
    case IF_BY_PATH:
        emit_if(program, LOW(1), BPF_JGT, 0, HOLD);
        emit_if(program, HIGH(1), BPF_JGT, 0, HOLD);
        return options->has_mounts ? PASS : HOLD;
    case IF_NOT_FIRST:
        emit_if(program, LOW(3), BPF_JEQ, pass, PASS);
        return HOLD;
    case IF_DRAFT:
        emit_if(program, LOW(0), BPF_JEQ, DRAFT_FD, HOLD);
        return PASS;
    case IF_RECORDING:
        return options->records ? HOLD : PASS;
    case IF_OFFLINE:
        return options->is_offline ? HOLD : PASS;
    case IF_SERVING:
        return options->lends_loopback || options->publishes ? HOLD : PASS;
    case IF_OF_ANOTHER:
        emit_if(program, LOW(0), BPF_JEQ, 0, PASS);
        emit_if(program, LOW(2), BPF_JGT, 0, options->has_neighbours ? HOLD : PASS);
        emit_if(program, HIGH(2), BPF_JGT, 0, options->has_neighbours ? HOLD : PASS);
        return PASS;
    case IF_OLDER:
        return options->signals_neighbours ? emit_age_tests(program) : PASS;
    case IF_LENDING_INET:
        emit_if(program, LOW(0), BPF_JEQ, AF_INET, options->lends_loopback ? HOLD : PASS);
        emit_if(program, LOW(0), BPF_JEQ, AF_INET6, options->lends_loopback ? HOLD : PASS);
        return PASS;
    default:
        return HOLD;
    }
}

/* The sandbox's other filter kills a process that uses a foreign ABI. */
int traps_install(const struct supervision *options, uint32_t pass)
{
    /* Without the last, a signal would restart a call that has been made already. */
    const unsigned flags =
        SECCOMP_FILTER_FLAG_NEW_LISTENER | SECCOMP_FILTER_FLAG_SPEC_ALLOW | WAIT_KILLABLE;
    struct program program = {
        1, {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr))}};

    for (const struct trap *trap = TRAPS; trap < TRAPS + LENGTH(TRAPS); trap++) {
        unsigned short head = program.length++;
        emit_answer(&program, emit_tests(&program, trap, options, pass));
        uint8_t skipped = (uint8_t)(program.length - head - 1);
        program.code[head] = (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K,
                                                          (uint32_t)trap->number, 0, skipped);
    }
    emit_answer(&program, PASS);
    struct sock_fprog filter = {program.length, program.code};
    return (int)syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &filter);
}

long traps_handle(const struct call *call)
{
    for (const struct trap *trap = TRAPS; trap < TRAPS + LENGTH(TRAPS); trap++) {
        if (trap->number == call->number)
            return trap->handle ? trap->handle(call) : handle_change(call, &trap->change);
    }
    return -ENOSYS;
}
