#include "sandbox/relay.h"

#include "base/util.h"
#include "sandbox/landlock.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <linux/netlink.h>
#include <netinet/in.h>
#include <sched.h>
#include <seccomp.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { DNS_PORT = 53 };

#define IS(index, value)                                                                           \
    {                                                                                              \
        (index), SCMP_CMP_MASKED_EQ, UINT32_MAX, (value)                                           \
    }
#define HAS(index, mask, value)                                                                    \
    {                                                                                              \
        (index), SCMP_CMP_MASKED_EQ, (mask), (value)                                               \
    }

/* clang-format off */
static const char *const ALLOWED[] = {
    "read", "readv", "write", "writev", "recvfrom", "recvmsg", "splice", "lseek", "close", "pipe2",
    "poll", "ppoll", "fstat", "newfstatat", "connect", "shutdown", "getsockname", "getsockopt",
    "setsockopt", "brk", "mmap", "mremap", "mprotect", "munmap", "madvise", "futex", "rseq",
    "set_robust_list", "rt_sigaction", "rt_sigprocmask", "rt_sigreturn", "rt_sigtimedwait",
    "sigaltstack", "sched_getaffinity", "sched_yield", "restart_syscall", "clock_gettime",
    "gettimeofday", "time", "getrandom", "getpid", "gettid", "uname", "exit", "exit_group",
};
/* clang-format on */

static const struct {
    const char *call;
    unsigned count;
    struct scmp_arg_cmp tests[2];
} ALLOWED_IF[] = {
    {"openat", 1, {HAS(2, O_ACCMODE | O_CREAT | O_TRUNC, O_RDONLY)}},
    {"clone", 1, {HAS(0, CLONE_THREAD, CLONE_THREAD)}},
    {"socket", 2, {IS(0, AF_INET), IS(2, 0)}},
    {"socket", 2, {IS(0, AF_INET6), IS(2, 0)}},
    {"socket", 2, {IS(0, AF_NETLINK), IS(2, NETLINK_ROUTE)}}, /* to sort addresses */
    {"sendto", 1, {HAS(3, MSG_FASTOPEN, 0)}},                 /* which would connect */
    {"sendmmsg", 1, {HAS(3, MSG_FASTOPEN, 0)}},
    {"socketpair", 2, {IS(0, AF_UNIX), HAS(1, 0xf, SOCK_STREAM)}}, /* which cannot be redirected */
    {"ioctl", 1, {IS(1, FIONREAD)}},
    {"fcntl", 1, {IS(1, F_SETPIPE_SZ)}},
#ifndef __GLIBC__ /* how musl reads /etc/hosts and asks a name server */
    {"open", 1, {HAS(1, O_ACCMODE | O_CREAT | O_TRUNC, O_RDONLY)}},
    {"fcntl", 1, {IS(1, F_SETFD)}},
    {"bind", 0, {{0}}},
    {"sendmsg", 1, {HAS(2, MSG_FASTOPEN, 0)}},
#endif
};

/* Returns a negative errno, as libseccomp does. */
static int add_rules(scmp_filter_ctx filter)
{
    int status = seccomp_rule_add(filter, SCMP_ACT_ERRNO(ENOSYS), SCMP_SYS(clone3), 0);

    for (size_t i = 0; status == 0 && i < LENGTH(ALLOWED); i++)
        status =
            seccomp_rule_add(filter, SCMP_ACT_ALLOW, seccomp_syscall_resolve_name(ALLOWED[i]), 0);
    for (size_t i = 0; status == 0 && i < LENGTH(ALLOWED_IF); i++)
        status = seccomp_rule_add_array(filter, SCMP_ACT_ALLOW,
                                        seccomp_syscall_resolve_name(ALLOWED_IF[i].call),
                                        ALLOWED_IF[i].count, ALLOWED_IF[i].tests);
    return status;
}

static int install_filter(struct error *err)
{
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ERRNO(EPERM));
    int status = filter ? add_rules(filter) : -ENOMEM;

    status = status < 0 ? status : seccomp_load(filter);
    seccomp_release(filter);
    errno = -status;
    return status < 0 ? fail(err, "install a seccomp filter") : 0;
}

static int drop_capabilities(void)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    const struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {{0}};

    return (int)syscall(SYS_capset, &header, none);
}

int relay_confine(const char *const readable[], struct error *err)
{
    /* Root's capabilities would let the netlink socket change the host's routes. */
    if (drop_capabilities() < 0 || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
        return fail(err, "drop privileges");
    if (landlock_abi() > 0 && landlock_keep_to(readable, DNS_PORT, err) < 0)
        return -1;
    return install_filter(err);
}
