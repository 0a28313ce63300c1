/* Output on its way from a descriptor, through redaction, into an excerpt. */
#include "base/util.h"
#include "binding/binding.h"
#include "capture/intake.h"
#include "capture/redactor.h"
#include "capture/utf8.h"

#include <errno.h>
#include <string.h>

#define SECRETS "luaexec.secrets"
#define CAPTURE "luaexec.capture"

enum { PIECE = 65536 }; /* of a string, that is redacted at a time */

struct capture {
    struct intake intake;
    struct redactor redactor;
    struct excerpt excerpt;
    lua_Integer bytes; /* before redaction */
    bool streamed;     /* each call also returns the text that it let through */
};

/* One call's passage through the redactor. */
struct passage {
    struct redactor_output output;
    struct capture *capture;
    luaL_Buffer text;
    bool out_of_memory;
};

/* From the value on top of the stack, whose list keeps the text alive. */
static void read_secret(lua_State *L, struct secret *secret)
{
    int value = lua_gettop(L);

    *secret = (struct secret){0};
    if (lua_istable(L, value)) {
        secret->before = (size_t)get_integer(L, value, "before");
        secret->after = (size_t)get_integer(L, value, "after");
        lua_rawgeti(L, value, 1);
    }
    luaL_argcheck(L, lua_type(L, -1) == LUA_TSTRING, 1, "not a string");
    secret->text.data = lua_tolstring(L, -1, &secret->text.size);
    lua_settop(L, value - 1);
}

static int new_secrets(lua_State *L)
{
    size_t count = (size_t)luaL_len(L, 1);
    struct secret *values = lua_newuserdatauv(L, count * sizeof *values, 0);
    struct secrets **secrets = push_object(L, SECRETS, sizeof(struct secrets *));

    for (size_t i = 0; i < count; i++) {
        lua_rawgeti(L, 1, (lua_Integer)i + 1);
        read_secret(L, &values[i]);
    }
    *secrets = secrets_new(values, count);
    return *secrets ? 1 : luaL_error(L, "not enough memory");
}

static int collect_secrets(lua_State *L)
{
    struct secrets **secrets = luaL_checkudata(L, 1, SECRETS);

    secrets_free(*secrets);
    *secrets = NULL;
    return 0;
}

static int new_capture(lua_State *L)
{
    struct capture *capture = push_object(L, CAPTURE, sizeof *capture);

    capture->excerpt.head.limit = (size_t)get_integer(L, 1, "head");
    capture->excerpt.tail.limit = (size_t)get_integer(L, 1, "tail");
    capture->streamed = get_flag(L, 1, "streamed");
    if (lua_getfield(L, 1, "secrets") != LUA_TNIL)
        capture->redactor.secrets = *(struct secrets **)luaL_checkudata(L, -1, SECRETS);
    lua_setiuservalue(L, -2, 1);
    return 1;
}

static struct capture *check_capture(lua_State *L)
{
    return luaL_checkudata(L, 1, CAPTURE);
}

static void keep_output(void *context, const char *data, size_t size)
{
    struct passage *passage = context;

    if (excerpt_add(&passage->capture->excerpt, data, size) < 0)
        passage->out_of_memory = true;
    if (passage->capture->streamed)
        luaL_addlstring(&passage->text, data, size);
}

static struct redactor *begin_passage(lua_State *L, struct passage *passage)
{
    passage->output = (struct redactor_output){keep_output, passage};
    passage->capture = check_capture(L);
    passage->out_of_memory = false;
    luaL_buffinit(L, &passage->text);
    return &passage->capture->redactor;
}

static int end_passage(lua_State *L, struct passage *passage)
{
    luaL_pushresult(&passage->text);
    return passage->out_of_memory ? luaL_error(L, "not enough memory to keep the output") : 1;
}

static char *check_space(lua_State *L, struct capture *capture, size_t size)
{
    char *space = redactor_space(&capture->redactor, size);

    if (!space)
        luaL_error(L, "not enough memory");
    return space;
}

/* Returns the count and the text; false if there is nothing yet; nothing at the end. */
static int capture_read(lua_State *L)
{
    struct capture *capture = check_capture(L);
    int fd = check_descriptor(L, 2);
    size_t room = intake_size(&capture->intake);
    ssize_t size = intake_read(&capture->intake, fd, check_space(L, capture, room), room);
    struct passage passage;

    if (size < 0 && (errno == EAGAIN || errno == EINTR)) {
        lua_pushboolean(L, false);
        return 1;
    }
    if (size <= 0) /* a terminal ends with EIO */
        return 0;
    capture->bytes += size;
    lua_pushinteger(L, size);
    redactor_commit(begin_passage(L, &passage), (size_t)size, &passage.output);
    return 1 + end_passage(L, &passage);
}

static int capture_add(lua_State *L)
{
    struct span rest;
    struct passage passage;

    rest.data = luaL_checklstring(L, 2, &rest.size);
    struct redactor *redactor = begin_passage(L, &passage);
    passage.capture->bytes += (lua_Integer)rest.size;
    while (rest.size > 0) {
        size_t size = min_size(rest.size, PIECE);
        memcpy(check_space(L, passage.capture, size), rest.data, size);
        redactor_commit(redactor, size, &passage.output);
        rest = (struct span){rest.data + size, rest.size - size};
    }
    return end_passage(L, &passage);
}

static int capture_relent(lua_State *L)
{
    struct passage passage;

    redactor_relent(begin_passage(L, &passage), &passage.output);
    return end_passage(L, &passage);
}

static int capture_finish(lua_State *L)
{
    struct passage passage;

    intake_close(&check_capture(L)->intake);
    redactor_finish(begin_passage(L, &passage), &passage.output);
    return end_passage(L, &passage);
}

static int capture_parts(lua_State *L)
{
    struct span head;
    struct span tail;
    uint64_t missing = excerpt_parts(&check_capture(L)->excerpt, &head, &tail);

    lua_pushlstring(L, head.data, head.size);
    lua_pushinteger(L, (lua_Integer)missing);
    lua_pushlstring(L, tail.data, tail.size);
    return 3;
}

static int capture_counts(lua_State *L)
{
    const struct capture *capture = check_capture(L);
    const struct excerpt *excerpt = &capture->excerpt;

    lua_pushinteger(L, capture->bytes);
    lua_pushinteger(L, (lua_Integer)capture->redactor.count);
    lua_pushboolean(L, excerpt->total > excerpt->head.size + excerpt->tail.size);
    return 3;
}

static int capture_clear(lua_State *L)
{
    struct capture *capture = check_capture(L);

    intake_close(&capture->intake);
    excerpt_clear(&capture->excerpt);
    redactor_free(&capture->redactor);
    return 0;
}

static int unfinished_character(lua_State *L)
{
    size_t size;
    const char *text = luaL_checklstring(L, 1, &size);

    lua_pushinteger(L, (lua_Integer)utf8_unfinished(text, size));
    return 1;
}

void bind_capture(lua_State *L)
{
    static const luaL_Reg secrets_methods[] = {{"__gc", collect_secrets}, {NULL, NULL}};
    static const luaL_Reg capture_methods[] = {
        {"read", capture_read},     {"add", capture_add},     {"relent", capture_relent},
        {"finish", capture_finish}, {"parts", capture_parts}, {"counts", capture_counts},
        {"clear", capture_clear},   {"__gc", capture_clear},  {NULL, NULL},
    };
    static const luaL_Reg functions[] = {
        {"secrets", new_secrets},
        {"capture", new_capture},
        {"unfinished_character", unfinished_character},
        {NULL, NULL},
    };

    define_class(L, SECRETS, secrets_methods);
    define_class(L, CAPTURE, capture_methods);
    luaL_setfuncs(L, functions, 0);
}
