#include "keeper/polled_limits.h"

#include "base/descendants.h"
#include "base/util.h"
#include "keeper/tree_usage.h"

#include <sched.h>
#include <sys/sysinfo.h>
#include <time.h>

#define SHORTEST_INTERVAL (20 * MILLISECOND)
#define LONGEST_INTERVAL  (250 * MILLISECOND)

#define FLOOD_INTERVAL (50 * MILLISECOND)

enum { LEAST_FLOOD = 4096, FLOOD_PER_CORE = 128 };

/* As in a cgroup, a tree that has been idle may use this period's share in one burst. */
#define CPU_PERIOD (100 * MILLISECOND)

/* The pause after a look is this many times what the look cost. */
enum { REST_FACTOR = 10 };

/* A total that has fallen is believed after this many. */
enum { DOUBTED_LOOKS = 4 };

/* Each round stops at least one more generation, as a rule. */
enum { STOP_ROUNDS = 8 };

static int64_t at_least(int64_t least, int64_t value)
{
    return value > least ? value : least;
}

static int64_t cpu_allowed_in(const struct polled_limits *self, int64_t time)
{
    return (int64_t)((double)time * self->most.cpus);
}

uint64_t polled_limits_flood_bound(void)
{
    cpu_set_t cores;
    int count = sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : CPU_SETSIZE;

    return (uint64_t)at_least(LEAST_FLOOD, (int64_t)count * FLOOD_PER_CORE);
}

/* The kernel gives this count in 16 bits, so only a difference means anything. */
static uint16_t machine_tasks(void)
{
    struct sysinfo machine = {0};

    sysinfo(&machine);
    return machine.procs;
}

static bool needs_every_look(const struct tree_limits *most)
{
    return most->memory > 0 || most->pids > 0 || most->cpus > 0;
}

void polled_limits_begin(struct polled_limits *self, const struct tree_limits *most, int64_t now)
{
    *self = (struct polled_limits){.most = *most, .last_charge = now};
    self->next_look = needs_every_look(most) || most->flood > 0 ? now + SHORTEST_INTERVAL : NEVER;
    self->cpu_debt = -cpu_allowed_in(self, CPU_PERIOD);
    self->machine_tasks = most->flood > 0 ? machine_tasks() : 0;
}

/*
 * The total falls for good when a process ends that nobody waits for, and that is no refund. It
 * falls for one look when a process is reaped during that look, and its return is no new use.
 */
void polled_limits_charge(struct polled_limits *self, int64_t total, int64_t now)
{
    if (total < self->cpu_time && ++self->low_looks <= DOUBTED_LOOKS)
        return;
    int64_t used = at_least(0, total - self->cpu_time);
    int64_t debt = self->cpu_debt + used - cpu_allowed_in(self, now - self->last_charge);

    self->cpu_debt = at_least(-cpu_allowed_in(self, CPU_PERIOD), debt);
    self->cpu_time = total;
    self->low_looks = 0;
    self->last_charge = now;
}

static enum excess find_excess(const struct polled_limits *self, const struct tree_usage *usage)
{
    const struct tree_limits *most = &self->most;

    if (most->memory > 0 && usage->resident > most->memory &&
        tree_usage_memory(self->supervisor) > most->memory)
        return EXCESS_MEMORY;
    if (most->flood > 0 && usage->tasks > most->flood)
        return EXCESS_FLOOD;
    return most->pids > 0 && usage->tasks > most->pids ? EXCESS_PIDS : EXCESS_NONE;
}

/* Counting the tree is costly, and needless while the whole machine has hardly grown. */
static bool may_be_flooding(struct polled_limits *self)
{
    int16_t growth = (int16_t)(machine_tasks() - self->machine_tasks);

    if (growth < 0)
        self->machine_tasks = (uint16_t)(self->machine_tasks + growth);
    return growth > LEAST_FLOOD / 2;
}

enum excess polled_limits_look(struct polled_limits *self)
{
    if (!needs_every_look(&self->most) && !may_be_flooding(self)) {
        self->next_look = now_ns() + FLOOD_INTERVAL;
        return EXCESS_NONE;
    }
    int64_t before = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    struct tree_usage usage = tree_usage_take(self->supervisor);
    enum excess excess = find_excess(self, &usage);
    int64_t rest = REST_FACTOR * (clock_ns(CLOCK_THREAD_CPUTIME_ID) - before);

    polled_limits_charge(self, usage.cpu_time, now_ns());
    rest = rest < LONGEST_INTERVAL ? rest : LONGEST_INTERVAL;
    self->next_look = now_ns() + at_least(SHORTEST_INTERVAL, rest);
    return excess;
}

static void stop_tree(pid_t supervisor)
{
    static const struct timespec moment = {.tv_nsec = MILLISECOND / 5};

    for (int round = 1; !descendants_stop(supervisor) && round < STOP_ROUNDS; round++)
        nanosleep(&moment, NULL);
}

void polled_limits_throttle(struct polled_limits *self)
{
    bool in_debt = self->most.cpus > 0 && self->cpu_debt > 0;

    if (in_debt)
        stop_tree(self->supervisor); /* at every look, for any that has been started, woken or left
                                        over */
    else if (self->paused)
        descendants_continue();
    self->paused = in_debt;
}
