/* Turns a list of refusals into a seccomp program. */
#include "sandbox/filter.h"
#include "binding/binding.h"

static struct filter_test to_test(lua_State *L, int table)
{
    lua_Integer mask = get_integer(L, table, "mask");
    bool above = get_flag(L, table, "above");

    return (struct filter_test){
        .comparison = above ? FILTER_ABOVE : FILTER_IS,
        .argument = (unsigned)get_integer(L, table, "argument"),
        .value = (uint64_t)get_integer(L, table, above ? "above" : "is"),
        /* The kernel ignores the upper half of an int, so a filter has to as well. */
        .mask = mask ? (uint64_t)mask : UINT32_MAX,
    };
}

static struct filter_rule to_rule(lua_State *L, int table)
{
    struct filter_rule rule = {.error = (int)get_integer(L, table, "error")};

    lua_getfield(L, table, "call");
    rule.call = filter_call_number(check_text(L, -1));
    while (rule.test_count < 2 && lua_geti(L, table, rule.test_count + 1) == LUA_TTABLE) {
        rule.tests[rule.test_count] = to_test(L, lua_gettop(L));
        rule.test_count++;
    }
    return rule;
}

static int compile_filter(lua_State *L)
{
    size_t count = (size_t)luaL_len(L, 1);
    struct filter_rule *rules = lua_newuserdatauv(L, count * sizeof *rules, 0);
    struct sock_filter program[BPF_MAXINSNS];
    struct error err;

    for (size_t i = 0; i < count; i++) {
        lua_geti(L, 1, (lua_Integer)i + 1);
        rules[i] = to_rule(L, 3);
        lua_settop(L, 2);
    }
    ssize_t size = filter_compile(rules, count, program, &err);
    if (size < 0)
        return push_error(L, &err);
    lua_pushlstring(L, (const char *)program, (size_t)size);
    return 1;
}

static int is_system_call(lua_State *L)
{
    lua_pushboolean(L, filter_call_number(check_text(L, 1)) != -1);
    return 1;
}

void bind_filter(lua_State *L)
{
    static const luaL_Reg functions[] = {
        {"compile_filter", compile_filter},
        {"is_system_call", is_system_call},
        {NULL, NULL},
    };

    luaL_setfuncs(L, functions, 0);
}
