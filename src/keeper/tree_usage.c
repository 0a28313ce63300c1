#include "keeper/tree_usage.h"

#include "base/descendants.h"
#include "base/fd.h"
#include "base/util.h"

#include <linux/kcmp.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/syscall.h>
#include <sys/times.h>
#include <unistd.h>

struct count {
    pid_t supervisor;
    struct tree_usage usage;
};

static int64_t ticks_to_time(int64_t ticks)
{
    return ticks * (SECOND / (int64_t)getauxval(AT_CLKTCK));
}

static void count_process(const struct descendant *process, void *context)
{
    struct count *count = context;
    struct tree_usage *usage = &count->usage;
    struct process_status own = process->status;

    if (own.resident_pages == 0 && own.threads > 1) { /* a main thread that has left shows none */
        SCOPED int thread = descendant_last_thread(process);
        own.resident_pages = proc_status_of(thread).resident_pages;
    }
    usage->cpu_time += ticks_to_time((int64_t)own.ticks);
    if (process->pid != count->supervisor) {
        usage->tasks += own.threads;
        usage->resident += own.resident_pages * getauxval(AT_PAGESZ);
    }
}

struct tree_usage tree_usage_take(pid_t supervisor)
{
    struct tms reaped;

    times(&reaped);
    struct count count = {supervisor,
                          {.cpu_time = ticks_to_time(reaped.tms_cutime + reaped.tms_cstime)}};
    descendants_visit(count_process, &count);
    return count.usage;
}

static uint64_t bytes_after(const char *text, const char *label)
{
    const char *found = strstr(text, label);

    return found ? strtoull(found + strlen(label), NULL, 10) * 1024 : 0;
}

/* A process whose maps cannot be read is charged for all that it has resident. */
static void weigh_process(const struct descendant *process, void *context)
{
    struct count *count = context;
    char maps[2048];

    if (process->pid == count->supervisor ||
        syscall(SYS_kcmp, process->pid, process->status.parent, KCMP_VM, 0, 0) == 0)
        return; /* between vfork and exec, its memory is its parent's */
    if (read_control(process->folder, "smaps_rollup", maps, sizeof maps) <= 0)
        count_process(process, count);
    count->usage.resident += bytes_after(maps, "\nPss_Anon:") + bytes_after(maps, "\nPss_Shmem:");
}

uint64_t tree_usage_memory(pid_t supervisor)
{
    struct count count = {supervisor, {0}};

    descendants_visit(weigh_process, &count);
    return count.usage.resident;
}
