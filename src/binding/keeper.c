#include "base/util.h"
#include "binding/launch.h"
#include "keeper/client.h"
#include "keeper/world.h"
#include "supervisor/main.h"

#include <stdio.h>
#include <sys/wait.h>

#define KEEPER "luaexec.keeper"

enum { MOST_HANDLES = 4 }; /* that a report brings */

struct boxed_keeper {
    struct keeper keeper;
    struct records records; /* here only so that an error while filling them frees them */
};

static struct boxed_keeper *check_boxed(lua_State *L)
{
    return luaL_checkudata(L, 1, KEEPER);
}

static struct keeper *check_keeper(lua_State *L)
{
    return &check_boxed(L)->keeper;
}

static void push_failure(lua_State *L, const struct error *err)
{
    static const char *const kinds[] = {
        [ERROR_SETUP] = "setup", [ERROR_UNAVAILABLE] = "unavailable", [ERROR_GONE] = "gone",
        [ERROR_EXEC] = "exec",   [ERROR_INTERPRETER] = "exec",
    };

    push_error(L, err);
    lua_createtable(L, 0, 3);
    lua_insert(L, -3);
    lua_setfield(L, -3, "errno");
    lua_setfield(L, -2, "message");
    set_text(L, "kind", kinds[err->kind]);
    set_flag(L, "lacks_interpreter", err->kind == ERROR_INTERPRETER);
}

/* Returns the value on top, or else the failure. */
static int conclude(lua_State *L, int status, const struct error *err)
{
    if (status == 0)
        return 1;
    push_failure(L, err);
    return 2;
}

static struct keeper *push_keeper(lua_State *L)
{
    struct boxed_keeper *boxed = push_object(L, KEEPER, sizeof *boxed);

    boxed->keeper = (struct keeper){.channel = -1, .pidfd = -1};
    return &boxed->keeper;
}

static struct isolation read_isolation(lua_State *L)
{
    return (struct isolation){
        .namespaces = get_flag(L, 1, "namespaces"),
        .host_network = get_flag(L, 1, "host_network"),
        .uid = (uid_t)get_integer(L, 1, "uid"),
        .gid = (gid_t)get_integer(L, 1, "gid"),
        .proxy_port = (uint16_t)get_integer(L, 1, "proxy_port"),
    };
}

static int start(lua_State *L)
{
    int world = lua_isnoneornil(L, 2) ? -1 : check_descriptor(L, 2);
    struct isolation isolation = read_isolation(L);
    struct error err;

    isolation.joins = world >= 0;
    isolation.shares_pids = isolation.joins && get_flag(L, 1, "shares_pids");
    return conclude(L, keeper_start(push_keeper(L), &isolation, world, &err), &err);
}

static int found_world(lua_State *L)
{
    struct world_address address = {check_descriptor(L, 2), check_descriptor(L, 3), ""};
    struct isolation isolation = read_isolation(L);
    struct error err;

    (void)snprintf(address.name, sizeof address.name, "%s", check_text(L, 4));
    lua_pushboolean(L, true);
    return conclude(L, world_found(&address, &isolation, &err), &err);
}

static int after_sending(lua_State *L, int status, const struct error *err)
{
    records_free(&check_boxed(L)->records);
    lua_pushboolean(L, true);
    return conclude(L, status, err);
}

static int set_up(lua_State *L)
{
    struct boxed_keeper *boxed = check_boxed(L);
    struct setup setup = {.enter_early = get_flag(L, 2, "enter_early")};
    struct error err;

    if (lua_getfield(L, 2, "layout") != LUA_TNIL)
        read_layout(L, lua_gettop(L), &boxed->records);
    return after_sending(L, keeper_set_up(&boxed->keeper, &setup, &boxed->records, &err), &err);
}

static int launch(lua_State *L)
{
    struct boxed_keeper *boxed = check_boxed(L);
    struct launch header = {0};
    struct fd_list fds = {0};
    struct error err;

    read_launch(L, 2, &header, &boxed->records, &fds);
    int status = keeper_launch(&boxed->keeper, &header, &boxed->records, &fds, &err);
    return after_sending(L, status, &err);
}

static void push_ending(lua_State *L, const struct report *report)
{
    static const char *const limit_names[] = {
        [EXCESS_MEMORY] = "memory", [EXCESS_PIDS] = "pids", [EXCESS_FLOOD] = "flood"};

    lua_createtable(L, 0, 6);
    if (WIFSIGNALED(report->wait_status))
        set_integer(L, "signal", WTERMSIG(report->wait_status));
    else
        set_integer(L, "exit_code", WEXITSTATUS(report->wait_status));
    set_flag(L, "timed_out", report->timed_out);
    set_flag(L, "is_lost", report->is_lost);
    set_flag(L, "lingers", report->kind == REPORT_LINGERS);
    if (report->excess != EXCESS_NONE)
        set_text(L, "limit", limit_names[report->excess]);
    set_integer(L, "duration_ms", report->duration / MILLISECOND);
    lua_createtable(L, 0, 2);
    set_integer(L, "cpu_ms", report->cpu_time / MILLISECOND);
    set_integer(L, "max_rss_bytes", report->max_rss);
    lua_setfield(L, -2, "usage");
}

static void add_leftovers(lua_State *L, const struct leftovers *left)
{
    lua_createtable(L, MOST_LEFTOVERS, 1);
    set_integer(L, "count", (lua_Integer)left->count);
    for (size_t i = 0; i < min_size(left->count, MOST_LEFTOVERS); i++) {
        lua_pushstring(L, left->lines[i]);
        lua_rawseti(L, -2, (lua_Integer)i + 1);
    }
    lua_setfield(L, -2, "leftovers");
}

/* The descriptors have their owners before they arrive, so that no error can leak one. */
static int next_report(lua_State *L)
{
    struct keeper *keeper = check_keeper(L);
    int *owners[MOST_HANDLES];
    struct fd_list fds = {0};
    struct leftovers left;
    struct report report;

    lua_createtable(L, MOST_HANDLES, 0);
    for (int i = 0; i < MOST_HANDLES; i++) {
        owners[i] = push_descriptor(L);
        lua_rawseti(L, -2, i + 1);
    }
    keeper_report(keeper, &report, &left, &fds);
    for (size_t i = 0; i < MOST_HANDLES; i++) {
        *owners[i] = i < fds.count ? fds.fds[i] : -1;
        if (i >= fds.count) {
            lua_pushnil(L);
            lua_rawseti(L, -2, (lua_Integer)i + 1);
        }
    }
    if (report.kind == REPORT_FAILED) {
        push_failure(L, &report.error);
        return 2;
    }
    if (report.kind == REPORT_ENDED || report.kind == REPORT_LINGERS)
        push_ending(L, &report);
    if (report.has_leftovers)
        add_leftovers(L, &left);
    return 1;
}

static int order(lua_State *L)
{
    static const char *const kinds[] = {
        [ORDER_SIGNAL] = "signal",
        [ORDER_STOP] = "stop",
        [ORDER_KILL] = "kill",
        [ORDER_CLEAN_UP] = "clean_up",
        [ORDER_STOP_CLOCK] = "stop_clock",
        [ORDER_START_CLOCK] = "start_clock",
        [ORDER_LINGER] = "linger",
        NULL,
    };
    struct order message = {
        .kind = (enum order_kind)luaL_checkoption(L, 2, NULL, kinds),
        .signal = (int)luaL_optinteger(L, 3, 0),
    };

    keeper_order(check_keeper(L), message);
    return 0;
}

static int kill_keeper(lua_State *L)
{
    keeper_kill(check_keeper(L));
    return 0;
}

/* What to wait on: the channel for a report, and after a release the process itself. */
static int descriptor(lua_State *L)
{
    const struct keeper *keeper = check_keeper(L);

    lua_pushinteger(L, keeper->channel >= 0 ? keeper->channel : keeper->pidfd);
    return 1;
}

static int process_id(lua_State *L)
{
    lua_pushinteger(L, check_keeper(L)->pid);
    return 1;
}

static int release(lua_State *L)
{
    lua_pushboolean(L, keeper_release(check_keeper(L), false));
    return 1;
}

static int collect(lua_State *L)
{
    struct boxed_keeper *boxed = check_boxed(L);

    records_free(&boxed->records);
    keeper_release(&boxed->keeper, true);
    return 0;
}

static int probe_supervisor(lua_State *L)
{
    struct supervisor_support support = supervisor_probe();

    lua_createtable(L, 0, 2);
    set_flag(L, "can_listen", support.can_listen);
    set_flag(L, "can_borrow", support.can_borrow);
    return 1;
}

void bind_keeper(lua_State *L)
{
    static const luaL_Reg methods[] = {
        {"set_up", set_up},  {"launch", launch},         {"report", next_report},
        {"order", order},    {"descriptor", descriptor}, {"release", release},
        {"pid", process_id}, {"kill", kill_keeper},      {"__gc", collect},
        {NULL, NULL},
    };
    static const luaL_Reg functions[] = {
        {"start_keeper", start},
        {"found_world", found_world},
        {"probe_supervisor", probe_supervisor},
        {"match_guard", match_guard},
        {NULL, NULL},
    };

    define_class(L, KEEPER, methods);
    luaL_setfuncs(L, functions, 0);
}
