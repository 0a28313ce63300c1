/*
 * Caps the time and memory of a policy's own code. While a budget is being spent it is the state's
 * allocator data, which is how the count hook finds it.
 */
#include "base/util.h"
#include "binding/binding.h"

#include <signal.h>
#include <sys/time.h>

#define BUDGET "luaexec.budget"

#define ON_LONG_RUN "luaexec.on_long_run"

/* Code that has used less than this is never interrupted. */
#define LONG_RUN (10 * MILLISECOND)

enum { INSTRUCTIONS_PER_CHECK = 100, CHECKS_PER_BREAK = 16 };

enum breach { BREACH_NONE, BREACH_TIME, BREACH_MEMORY };

struct budget {
    int64_t time_left; /* CPU nanoseconds, as of `settled_at` */
    int64_t settled_at;
    int64_t last_tick;
    int64_t spent;
    unsigned checks;
    size_t memory;
    size_t memory_cap;
    size_t refused; /* the allocation that was turned down, unless its retry succeeded */
    enum breach breach;

    lua_Alloc allocate; /* the state's own */
    void *allocator_data;
};

static void *allocate_metered(void *data, void *block, size_t old_size, size_t size)
{
    struct budget *budget = data;
    size_t before = block ? old_size : 0;

    if (size > before && size - before > budget->memory_cap - budget->memory) {
        budget->refused = size;
        return NULL;
    }
    if (size == budget->refused)
        budget->refused = 0;
    if (size > before)
        budget->memory += size - before;
    else
        budget->memory -= min_size(before - size, budget->memory);
    return budget->allocate(budget->allocator_data, block, old_size, size);
}

static struct budget *running_budget(lua_State *L)
{
    void *data;

    return lua_getallocf(L, &data) == allocate_metered ? data : NULL;
}

static void settle(struct budget *budget)
{
    int64_t now = clock_ns(CLOCK_THREAD_CPUTIME_ID);

    budget->time_left -= now - budget->settled_at;
    budget->spent += now - budget->settled_at;
    budget->settled_at = now;
    if (budget->breach == BREACH_NONE && (budget->refused || budget->time_left <= 0))
        budget->breach = budget->refused ? BREACH_MEMORY : BREACH_TIME;
}

static bool is_policy_code(lua_State *L, lua_Debug *where)
{
    return lua_getinfo(L, "S", where) && where->source[0] == '@';
}

/* The event loop says whether to yield. Where that cannot be done, it serves the others itself. */
static void offer_break(lua_State *L)
{
    bool can_yield = lua_isyieldable(L);

    lua_getfield(L, LUA_REGISTRYINDEX, ON_LONG_RUN);
    lua_pushboolean(L, can_yield);
    lua_call(L, 1, 1);
    bool wanted = lua_toboolean(L, -1);
    lua_pop(L, 1);
    if (wanted)
        lua_yield(L, 0);
}

/* After a breach every instruction fails, so a pcall that catches the error gains nothing. */
static void check_budget(lua_State *L, lua_Debug *where)
{
    struct budget *budget = running_budget(L);
    int64_t tick = clock_ns(CLOCK_MONOTONIC_COARSE); /* far cheaper than the CPU clock */

    if (!budget)
        return;
    if (tick != budget->last_tick || budget->refused)
        settle(budget);
    budget->last_tick = tick;
    if (budget->breach != BREACH_NONE) {
        lua_sethook(L, check_budget, LUA_MASKCOUNT, 1);
        if (is_policy_code(L, where)) /* luaexec's own gets to clean up and to stop the meter */
            luaL_error(L, "over budget");
    } else if (budget->spent > LONG_RUN && ++budget->checks % CHECKS_PER_BREAK == 0) {
        if (is_policy_code(L, where))
            offer_break(L);
    }
}

static int on_long_run(lua_State *L)
{
    lua_setfield(L, LUA_REGISTRYINDEX, ON_LONG_RUN);
    return 0;
}

static int new_budget(lua_State *L)
{
    int64_t time = to_nanoseconds(luaL_checknumber(L, 1));
    size_t memory = (size_t)luaL_checkinteger(L, 2);
    struct budget *budget = push_object(L, BUDGET, sizeof *budget);

    *budget = (struct budget){.time_left = time, .memory_cap = memory};
    return 1;
}

/* Stops the budget that is running, and starts the one given, if any. The caller keeps it alive. */
static int spend(lua_State *L)
{
    struct budget *next = lua_isnoneornil(L, 1) ? NULL : luaL_checkudata(L, 1, BUDGET);
    struct budget *running = running_budget(L);

    if (running) {
        settle(running);
        lua_setallocf(L, running->allocate, running->allocator_data);
        lua_sethook(L, NULL, 0, 0);
    }
    if (next) {
        next->settled_at = clock_ns(CLOCK_THREAD_CPUTIME_ID);
        next->allocate = lua_getallocf(L, &next->allocator_data);
        lua_setallocf(L, allocate_metered, next);
        lua_sethook(L, check_budget, LUA_MASKCOUNT, next->breach ? 1 : INSTRUCTIONS_PER_CHECK);
    }
    return 0;
}

static int budget_breach(lua_State *L)
{
    static const char *const names[] = {[BREACH_TIME] = "time", [BREACH_MEMORY] = "memory"};
    const struct budget *budget = luaL_checkudata(L, 1, BUDGET);

    lua_pushstring(L, names[budget->breach]);
    return 1;
}

static int budget_extend(lua_State *L)
{
    struct budget *budget = luaL_checkudata(L, 1, BUDGET);

    budget->time_left += to_nanoseconds(luaL_checknumber(L, 2));
    budget->memory_cap += (size_t)luaL_checkinteger(L, 3);
    return 0;
}

static int budget_exhaust(lua_State *L)
{
    struct budget *budget = luaL_checkudata(L, 1, BUDGET);

    budget->breach = BREACH_TIME;
    return 0;
}

static int budget_kill_when_spent(lua_State *L)
{
    const struct budget *budget = luaL_checkudata(L, 1, BUDGET);
    int64_t time = budget->time_left > 0 ? budget->time_left : 0;
    struct itimerval limit = {.it_value = {time / SECOND, time % SECOND / 1000 + 1}};
    sigset_t timer;

    sigemptyset(&timer);
    sigaddset(&timer, SIGPROF);
    (void)signal(SIGPROF, SIG_DFL);
    sigprocmask(SIG_UNBLOCK, &timer, NULL);
    setitimer(ITIMER_PROF, &limit, NULL);
    return 0;
}

void bind_meter(lua_State *L)
{
    static const luaL_Reg methods[] = {
        {"breach", budget_breach},
        {"extend", budget_extend},
        {"exhaust", budget_exhaust},
        {"kill_when_spent", budget_kill_when_spent},
        {NULL, NULL},
    };
    static const luaL_Reg functions[] = {
        {"budget", new_budget},
        {"spend", spend},
        {"on_long_run", on_long_run},
        {NULL, NULL},
    };

    define_class(L, BUDGET, methods);
    luaL_setfuncs(L, functions, 0);
}
