/*
 * Reads a long JSON text in a thread, so that the event loop goes on meanwhile. The thread never
 * touches the Lua state: it reads strings that the userdata keeps alive.
 */
#include "base/fd.h"
#include "base/util.h"
#include "binding/binding.h"
#include "binding/json.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/eventfd.h>

#define DECODING "luaexec.decoding"

/* `{},` is three bytes of text, and a hundred times that once it has been read. */
enum { MAX_VALUES = 200000, MAX_CONTAINERS = 20000 };

struct tally {
    size_t values;
    size_t containers;
    bool in_string;
    bool escaped;
};

struct decoding {
    pthread_t thread;
    bool is_running;
    int done; /* readable once the thread has finished */
    struct tally tally;
    json_t *document;
    json_error_t error;
    size_t next;
    size_t count;
    struct span pieces[];
};

static void count_values(struct tally *tally, const char *text, size_t size)
{
    for (size_t i = 0; i < size; i++) {
        if (tally->escaped) {
            tally->escaped = false;
        } else if (text[i] == '"') {
            tally->in_string = !tally->in_string;
        } else if (tally->in_string) {
            tally->escaped = text[i] == '\\';
        } else {
            tally->values += text[i] == ',';
            tally->containers += text[i] == '{' || text[i] == '[';
        }
    }
}

static bool is_too_much(const struct tally *tally)
{
    return tally->values >= MAX_VALUES || tally->containers > MAX_CONTAINERS;
}

static size_t supply(void *buffer, size_t room, void *context)
{
    struct decoding *self = context;

    while (self->next < self->count && self->pieces[self->next].size == 0)
        self->next++;
    if (self->next == self->count || is_too_much(&self->tally))
        return 0;
    struct span *piece = &self->pieces[self->next];
    size_t size = min_size(piece->size, room);
    count_values(&self->tally, memcpy(buffer, piece->data, size), size);
    *piece = (struct span){piece->data + size, piece->size - size};
    return size;
}

static void *decode(void *context)
{
    struct decoding *self = context;

    self->document = json_load_callback(supply, self, JSON_READING, &self->error);
    eventfd_write(self->done, 1);
    return NULL;
}

/* Signals are for the main thread, which takes them from a descriptor. */
static int start_thread(struct decoding *self)
{
    sigset_t all;
    sigset_t before;

    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int reason = pthread_create(&self->thread, NULL, decode, self);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    self->is_running = reason == 0;
    errno = reason;
    return self->is_running ? 0 : -1;
}

static int start_decoding(lua_State *L)
{
    size_t count = (size_t)luaL_len(L, 1);
    struct decoding *self = push_object(L, DECODING, sizeof *self + count * sizeof(struct span));

    self->done = -1;
    lua_pushvalue(L, 1);
    lua_setiuservalue(L, -2, 1);
    for (; self->count < count; self->count++) {
        struct span *piece = &self->pieces[self->count];
        luaL_argcheck(L, lua_rawgeti(L, 1, (lua_Integer)self->count + 1) == LUA_TSTRING, 1, "text");
        piece->data = lua_tolstring(L, -1, &piece->size);
        lua_pop(L, 1);
    }
    self->done = eventfd(0, EFD_CLOEXEC);
    return self->done < 0 || start_thread(self) < 0 ? push_errno(L, "start", "a thread") : 1;
}

static struct decoding *check_finished(lua_State *L)
{
    struct decoding *self = luaL_checkudata(L, 1, DECODING);

    if (self->is_running)
        pthread_join(self->thread, NULL);
    self->is_running = false;
    return self;
}

static int decoding_descriptor(lua_State *L)
{
    const struct decoding *self = luaL_checkudata(L, 1, DECODING);

    lua_pushinteger(L, self->done);
    return 1;
}

static int decoding_value(lua_State *L)
{
    const struct decoding *self = check_finished(L);

    if (is_too_much(&self->tally)) {
        lua_pushnil(L);
        lua_pushfstring(L, "a message may have %d values at most, of which %d lists and objects",
                        MAX_VALUES, MAX_CONTAINERS);
        return 2;
    }
    push_json(L, self->document, &self->error, false);
    return 1;
}

static int decoding_close(lua_State *L)
{
    struct decoding *self = check_finished(L);

    fd_close(&self->done);
    json_decref(self->document);
    self->document = NULL;
    return 0;
}

void bind_json_thread(lua_State *L)
{
    static const luaL_Reg methods[] = {
        {"descriptor", decoding_descriptor},
        {"value", decoding_value},
        {"__close", decoding_close},
        {"__gc", decoding_close},
        {NULL, NULL},
    };
    static const luaL_Reg functions[] = {{"start_decoding", start_decoding}, {NULL, NULL}};

    define_class(L, DECODING, methods);
    luaL_setfuncs(L, functions, 0);
}
