/* Unpacks gzip and zlib streams a piece at a time, so that no input can ask for much memory. */
#define ZLIB_CONST
#include "binding/binding.h"
#include "net/net.h"

#include <zlib.h>

#define INFLATER "luaexec.inflater"

enum { PIECE_SIZE = 64 << 10, EITHER_HEADER = 32 };

static int inflater_inflate(lua_State *L)
{
    z_stream *stream = luaL_checkudata(L, 1, INFLATER);
    size_t size;
    const char *input = luaL_checklstring(L, 2, &size);
    size_t skip = (size_t)luaL_checkinteger(L, 3);
    unsigned char piece[PIECE_SIZE];

    luaL_argcheck(L, skip <= size, 3, "past the end");
    stream->next_in = (const unsigned char *)input + skip;
    stream->avail_in = (unsigned)(size - skip);
    stream->next_out = piece;
    stream->avail_out = sizeof piece;
    int status = inflate(stream, Z_SYNC_FLUSH);
    if (status != Z_OK && status != Z_STREAM_END && status != Z_BUF_ERROR)
        return 0;
    lua_pushlstring(L, (const char *)piece, sizeof piece - stream->avail_out);
    lua_pushinteger(L, (lua_Integer)(size - stream->avail_in));
    if (status == Z_STREAM_END)
        inflateReset(stream); /* another member may follow */
    lua_pushboolean(L, stream->total_in == 0);
    return 3;
}

static int inflater_close(lua_State *L)
{
    inflateEnd(luaL_checkudata(L, 1, INFLATER));
    return 0;
}

static int make_inflater(lua_State *L)
{
    z_stream *stream = push_object(L, INFLATER, sizeof *stream);

    if (inflateInit2(stream, MAX_WBITS + EITHER_HEADER) != Z_OK)
        return luaL_error(L, "not enough memory");
    return 1;
}

int open_gzip(lua_State *L)
{
    static const luaL_Reg methods[] = {
        {"inflate", inflater_inflate},
        {"__gc", inflater_close},
        {NULL, NULL},
    };

    define_class(L, INFLATER, methods);
    lua_pushcfunction(L, make_inflater);
    return 1;
}
