#include "sandbox/filter.h"

#include "base/fd.h"
#include "base/util.h"

#include <errno.h>
#include <fcntl.h>
#include <seccomp.h>
#include <signal.h>
#include <stdbool.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Newer than some libseccomp releases. Calls this new have one number on every architecture. */
static const struct {
    const char *name;
    int number;
} NEW_CALLS[] = {
    {"quotactl_fd", 443},    {"setxattrat", 463},   {"removexattrat", 466},
    {"open_tree_attr", 467}, {"file_setattr", 469},
};

int filter_call_number(const char *name)
{
    for (size_t i = 0; i < LENGTH(NEW_CALLS); i++) {
        if (strcmp(name, NEW_CALLS[i].name) == 0)
            return NEW_CALLS[i].number;
    }
    return seccomp_syscall_resolve_name(name);
}

static int add_rule(scmp_filter_ctx context, const struct filter_rule *rule)
{
    struct scmp_arg_cmp tests[2];

    for (unsigned i = 0; i < rule->test_count; i++) {
        const struct filter_test *test = &rule->tests[i];
        tests[i] = test->comparison == FILTER_IS
                       ? SCMP_CMP(test->argument, SCMP_CMP_MASKED_EQ, test->mask, test->value)
                       : SCMP_CMP(test->argument, SCMP_CMP_GT, test->value, 0);
    }
    return seccomp_rule_add_array(context, SCMP_ACT_ERRNO((unsigned)rule->error), rule->call,
                                  rule->test_count, tests);
}

/* libseccomp may crash if an allocation fails, so it starts only with room to spare. */
static bool has_headroom(void)
{
    const size_t size = 1 << 20;
    void *room = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    return room != MAP_FAILED && munmap(room, size) == 0;
}

/* Returns a negated errno, as libseccomp does. */
static int export_rules(const struct filter_rule *rules, size_t count, int fd)
{
    scmp_filter_ctx context = has_headroom() ? seccomp_init(SCMP_ACT_ALLOW) : NULL;

    if (!context)
        return -ENOMEM;
    int status = seccomp_attr_set(context, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_KILL_PROCESS);
    if (status == 0) /* a binary tree, which the kernel also installs faster than a list */
        status = seccomp_attr_set(context, SCMP_FLTATR_CTL_OPTIMIZE, 2);
    for (size_t i = 0; status == 0 && i < count; i++)
        status = add_rule(context, &rules[i]);
    if (status == 0)
        status = seccomp_export_bpf(context, fd);
    seccomp_release(context);
    return status;
}

ssize_t filter_compile(const struct filter_rule *rules, size_t count,
                       struct sock_filter program[BPF_MAXINSNS], struct error *err)
{
    SCOPED int fd = memfd_create("filter", MFD_CLOEXEC);
    int status = fd < 0 ? -errno : export_rules(rules, count, fd);

    if (status < 0) {
        errno = -status;
        return fail(err, "compile the system call filter");
    }
    ssize_t size = pread(fd, program, BPF_MAXINSNS * sizeof *program, 0);
    return size <= 0 ? fail(err, "read the system call filter") : size;
}

int filter_install(const void *program, size_t size, struct error *err)
{
    struct sock_fprog filter = {
        .len = (unsigned short)(size / sizeof(struct sock_filter)),
        .filter = (struct sock_filter *)program,
    };

    /* Without the flag, kernels before 5.16 slow the whole command down with a Spectre defence. */
    if (syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_SPEC_ALLOW, &filter) < 0)
        return fail(err, "install the system call filter");
    return 0;
}

#define LOAD(field)    BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define RETURN(answer) BPF_STMT(BPF_RET | BPF_K, answer)

/* Skips `yes` instructions if the loaded word is `value`, and `no` otherwise. */
#define IF_IS(value, yes, no) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, (uint32_t)(value), yes, no)

/* By hand: the pid is known only after the clone, where libseccomp must not allocate. */
int filter_shield(pid_t keeper, struct error *err)
{
    const struct sock_filter program[] = {
        LOAD(nr),
        IF_IS(SYS_pidfd_send_signal, 0, 1), /* its target cannot be seen from here */
        RETURN(SECCOMP_RET_ERRNO | ENOSYS),
        IF_IS(SYS_kill, 10, 0),
        IF_IS(SYS_tkill, 9, 0),
        IF_IS(SYS_tgkill, 8, 0),
        IF_IS(SYS_rt_sigqueueinfo, 7, 0),
        IF_IS(SYS_rt_tgsigqueueinfo, 6, 0),
        IF_IS(SYS_fcntl, 0, 10),
        /* fcntl can have any signal sent, and the keeper blocks all but two. */
        LOAD(args[1]),
        IF_IS(F_SETSIG, 0, 8),
        LOAD(args[2]),
        IF_IS(SIGKILL, 5, 0),
        IF_IS(SIGSTOP, 4, 5),
        /* A signal's target: the keeper, its group, or everybody. */
        LOAD(args[0]),
        IF_IS(keeper, 2, 0),
        IF_IS(-keeper, 1, 0),
        IF_IS(-1, 0, 1),
        RETURN(SECCOMP_RET_ERRNO | EPERM),
        RETURN(SECCOMP_RET_ALLOW),
    };

    return filter_install(program, sizeof program, err);
}
