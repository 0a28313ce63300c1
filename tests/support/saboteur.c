/*
 * Runs a program, and spoils one system call of one of its processes:
 *
 *     saboteur LOG PROCESS CALL NTH ERRNO|VICTIM PROGRAM [ARGUMENT...]
 *
 * Processes are numbered from 0 as they appear, and each call is logged as "PROCESS CALL". One that
 * execs is the command: it is logged as "exec" and left alone. strace's injection cannot do this:
 * it spoils the NTH call of every process, so a failure in luaexec hides the one in its keeper.
 *
 * A process that takes a name is logged as "named PROCESS NAME", and one that ends as "gone
 * PROCESS". With a VICTIM, the call is left alone, and the oldest process of that name is killed.
 *
 * It ends as the program did, but only once every descendant has, or else by SIGALRM.
 */
#include <elf.h>
#include <limits.h>
#include <seccomp.h>
#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MAX_PROCESSES = 256, PATIENCE_SECONDS = 30, SYSCALL_STOP = SIGTRAP | 0x80 };

static struct {
    int process;
    int call;
    int countdown;
    int error;
    const char *victim;
    bool under_way;
} fault;

static pid_t processes[MAX_PROCESSES];
static char names[MAX_PROCESSES][16];
static bool is_renaming[MAX_PROCESSES];
static FILE *journal;

static int number_of(pid_t pid)
{
    int number = 0;

    while (number < MAX_PROCESSES - 1 && processes[number] && processes[number] != pid)
        number++;
    processes[number] = pid;
    return number;
}

static void set_name(pid_t pid, const char *name)
{
    (void)snprintf(names[number_of(pid)], sizeof names[0], "%s", name);
    (void)fprintf(journal, "named %d %s\n", number_of(pid), name);
    if (strcmp(name, "world") == 0)
        kill(pid, SIGTERM); /* it then leaves with its last command, and not 30 seconds later */
}

static void learn_name(pid_t pid)
{
    char path[32];
    char name[sizeof names[0]];

    (void)snprintf(path, sizeof path, "/proc/%d/comm", pid);
    FILE *file = fopen(path, "re");
    if (file && fscanf(file, "%15s", name) == 1 && strcmp(name, names[number_of(pid)]) != 0)
        set_name(pid, name);
    if (file)
        (void)fclose(file);
}

/* The relay and the signer are programs of their own, and work for luaexec. */
static bool runs_a_helper(pid_t pid)
{
    char path[32];
    char program[PATH_MAX] = "";

    (void)snprintf(path, sizeof path, "/proc/%d/exe", pid);
    return readlink(path, program, sizeof program - 1) > 0 &&
           (strstr(program, "/memfd:") || strstr(program, "/ssh-keygen"));
}

static void kill_victim(void)
{
    for (int number = 0; number < MAX_PROCESSES; number++) {
        if (strcmp(names[number], fault.victim) == 0) {
            (void)fputs("killed\n", journal);
            kill(processes[number], SIGKILL);
            return;
        }
    }
}

#ifdef __x86_64__
static void cancel_call(pid_t pid)
{
    ptrace(PTRACE_POKEUSER, pid, offsetof(struct user, regs.orig_rax), -1L);
}

static void set_result(pid_t pid, long result)
{
    ptrace(PTRACE_POKEUSER, pid, offsetof(struct user, regs.rax), result);
}
#else
static void cancel_call(pid_t pid)
{
    ptrace(PTRACE_SETREGSET, pid, NT_ARM_SYSTEM_CALL, &(struct iovec){&(int){-1}, sizeof(int)});
}

static void set_result(pid_t pid, long result)
{
    ptrace(PTRACE_SETREGSET, pid, NT_PRSTATUS, &(struct iovec){&result, sizeof result});
}
#endif

static void enter_call(pid_t pid, int call)
{
    char *name = seccomp_syscall_resolve_num_arch(SCMP_ARCH_NATIVE, call);

    (void)fprintf(journal, "%d %s\n", number_of(pid), name ? name : "unknown");
    free(name);
    if (number_of(pid) != fault.process || call != fault.call || --fault.countdown != 0)
        return;
    (void)fputs("fault\n", journal);
    fault.under_way = fault.error != 0;
    if (fault.under_way)
        cancel_call(pid);
    else
        kill_victim();
}

static void watch_call(pid_t pid)
{
    struct __ptrace_syscall_info info = {0};

    ptrace(PTRACE_GET_SYSCALL_INFO, pid, sizeof info, &info);
    if (info.op == PTRACE_SYSCALL_INFO_ENTRY) {
        is_renaming[number_of(pid)] =
            info.entry.nr == SYS_prctl && info.entry.args[0] == PR_SET_NAME;
        enter_call(pid, (int)info.entry.nr);
    } else if (fault.under_way && number_of(pid) == fault.process) {
        set_result(pid, fault.call == SYS_brk ? 0 : -fault.error); /* brk has no errno */
        fault.under_way = false;
    } else if (is_renaming[number_of(pid)]) {
        learn_name(pid);
    }
}

static void resume(pid_t pid, int status)
{
    int signal = WSTOPSIG(status);
    int event = status >> 16;

    if (event == PTRACE_EVENT_EXEC && runs_a_helper(pid)) {
        learn_name(pid);
    } else if (event == PTRACE_EVENT_EXEC && pid != processes[0]) {
        names[number_of(pid)][0] = '\0';
        (void)fputs("exec\n", journal);
        ptrace(PTRACE_DETACH, pid, 0L, 0L);
        return;
    }
    if (signal == SYSCALL_STOP)
        watch_call(pid);
    bool ours = event || signal == SYSCALL_STOP || signal == SIGSTOP;
    ptrace(PTRACE_SYSCALL, pid, 0L, ours ? 0L : (long)signal);
}

static void start(char **argv)
{
    const long options = PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK |
                         PTRACE_O_TRACEVFORK | PTRACE_O_TRACEEXEC | PTRACE_O_EXITKILL;
    pid_t pid = fork();

    if (pid == 0) {
        if (ptrace(PTRACE_TRACEME, 0, 0L, 0L) == 0)
            execvp(argv[0], argv);
        _exit(EXIT_FAILURE);
    }
    if (pid < 0 || waitpid(pid, NULL, 0) < 0 || ptrace(PTRACE_SETOPTIONS, pid, 0L, options) < 0) {
        perror("saboteur: trace the program");
        exit(EXIT_FAILURE);
    }
    (void)fprintf(journal, "pid %d\n", pid);
    set_name(pid, "luaexec");
    ptrace(PTRACE_SYSCALL, pid, 0L, 0L);
}

/* A pid that has been reaped must never be signalled. */
static void forget(pid_t pid)
{
    for (int number = 0; number < MAX_PROCESSES; number++) {
        if (processes[number] == pid) {
            (void)fprintf(journal, "gone %d\n", number);
            names[number][0] = '\0';
        }
    }
}

/* Returns the program's status as a shell would. A crash of any of its processes is logged. */
static int follow(void)
{
    int status;
    int ending = 0;

    for (pid_t pid; (pid = waitpid(-1, &status, __WALL)) > 0;) {
        if (WIFSTOPPED(status))
            resume(pid, status);
        else if (pid == processes[0])
            ending = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
        if (!WIFSTOPPED(status))
            forget(pid);
        if (WIFSIGNALED(status) && WTERMSIG(status) != SIGKILL)
            (void)fputs("crash\n", journal);
    }
    return ending;
}

int main(int argc, char **argv)
{
    if (argc < 7 || !(journal = fopen(argv[1], "we")))
        return EXIT_FAILURE;
    fault.process = (int)strtol(argv[2], NULL, 10);
    fault.call = seccomp_syscall_resolve_name(argv[3]);
    fault.countdown = (int)strtol(argv[4], NULL, 10);
    fault.error = (int)strtol(argv[5], NULL, 10);
    fault.victim = argv[5];
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    start(argv + 6);
    alarm(PATIENCE_SECONDS);
    return follow();
}
