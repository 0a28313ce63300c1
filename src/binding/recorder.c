/* "luaexec.recorder": the history's recorder, for the writer and for lending to a supervisor. */
#include "history/recorder.h"

#include "base/fd.h"
#include "binding/binding.h"

#include <fcntl.h>

#define RECORDER "luaexec.recorder"

static int new_recorder(lua_State *L)
{
    struct recording to = {check_descriptor(L, 1), check_descriptor(L, 2), check_descriptor(L, 3),
                           luaL_checkinteger(L, 4), (uint64_t)luaL_checkinteger(L, 5)};

    recorder_open(push_object(L, RECORDER, sizeof(struct recorder)), to);
    return 1;
}

static struct stat status_of(const struct recorder *recorder, const char *path)
{
    SCOPED int fd = open_direct(recorder->to.workspace, path, O_PATH, 0);
    struct stat status;

    return fd >= 0 && fstat(fd, &status) == 0 ? status : (struct stat){0};
}

static int note(lua_State *L)
{
    static const char *const names[] = {"see", "redate", "write", "arrive", NULL};
    static const enum note_kind kinds[] = {NOTE_SEE, NOTE_REDATE, NOTE_WRITE, NOTE_ARRIVE};
    struct recorder *recorder = luaL_checkudata(L, 1, RECORDER);
    enum note_kind kind = kinds[luaL_checkoption(L, 2, NULL, names)];
    const char *path = check_text(L, 3);
    struct stat status = kind == NOTE_ARRIVE ? (struct stat){0} : status_of(recorder, path);

    recorder_note(recorder, kind, (struct sighting){path, &status, NULL});
    return 0;
}

static int note_removal(lua_State *L)
{
    recorder_note_tree(luaL_checkudata(L, 1, RECORDER), check_text(L, 2), false);
    return 0;
}

static int spare(lua_State *L)
{
    struct recorder *recorder = luaL_checkudata(L, 1, RECORDER);
    struct stat status = status_of(recorder, check_text(L, 2));

    recorder_spare(recorder, &status);
    return 0;
}

static int cancel(lua_State *L)
{
    struct recorder *recorder = luaL_checkudata(L, 1, RECORDER);

    recorder_cancel(recorder, recorder->to.first_serial);
    return 0;
}

static int close_recorder(lua_State *L)
{
    recorder_close(luaL_checkudata(L, 1, RECORDER));
    return 0;
}

int open_recorder(lua_State *L)
{
    static const luaL_Reg methods[] = {
        {"note", note},     {"note_removal", note_removal}, {"spare", spare},
        {"cancel", cancel}, {"__close", close_recorder},    {"__gc", close_recorder},
        {NULL, NULL},
    };

    define_class(L, RECORDER, methods);
    lua_newtable(L);
    lua_pushcfunction(L, new_recorder);
    lua_setfield(L, -2, "open");
    return 1;
}
