/*
 * Writes a Lua value as compact JSON with sorted keys. A command's whole output passes through
 * here, and Jansson's cost for each byte would make that the slowest step of a request.
 */
#include "base/util.h"
#include "binding/binding.h"
#include "binding/json.h"
#include "capture/utf8.h"

#include <float.h>
#include <jansson.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define WRITER      "luaexec.writer"
#define REPLACEMENT "\xEF\xBF\xBD" /* U+FFFD, for a byte that is no part of a character */

enum { FIRST_CAPACITY = 512, PIECE = 65536, LONGEST_NUMBER = 32 };

/* Not a luaL_Buffer, which has to stay on top of the stack while tables are walked. */
struct writer {
    lua_State *L;
    char *text;
    size_t size;
    size_t capacity;
    int sink; /* where on the stack a function is that takes the text in pieces, or 0 */
};

struct member {
    struct span key;
    lua_Integer place; /* of its value, in the list that also keeps the key alive */
};

static void write_value(struct writer *out, int depth);

static int grow(struct writer *out, size_t more)
{
    size_t capacity = FIRST_CAPACITY + 2 * out->size + more;
    char *text = realloc(out->text, capacity);

    if (!text)
        return -1;
    out->text = text;
    out->capacity = capacity;
    return 0;
}

static void pour(struct writer *out)
{
    lua_pushvalue(out->L, out->sink);
    lua_pushlstring(out->L, out->text, out->size);
    out->size = 0;
    lua_call(out->L, 1, 0);
}

static void write_bytes(struct writer *out, const char *data, size_t size)
{
    if (out->sink && out->size >= PIECE)
        pour(out);
    if (size >= out->capacity - out->size && grow(out, size) < 0) {
        luaL_error(out->L, "not enough memory");
        return;
    }
    memcpy(out->text + out->size, data, size);
    out->size += size;
}

static void write_word(struct writer *out, const char *word)
{
    write_bytes(out, word, strlen(word));
}

/* The length of the character that starts `text`, if a string may hold it as it is. */
static size_t plain_length(const char *text, size_t size)
{
    unsigned char first = (unsigned char)text[0];

    return first < 0x80 ? first >= ' ' && first != '"' && first != '\\'
                        : utf8_character(text, size);
}

static void write_escape(struct writer *out, unsigned char byte)
{
    static const char names[0x80] = {['"'] = '"',  ['\\'] = '\\', ['\b'] = 'b', ['\f'] = 'f',
                                     ['\n'] = 'n', ['\r'] = 'r',  ['\t'] = 't'};
    static const char digits[] = "0123456789ABCDEF";

    if (byte >= 0x80)
        write_word(out, REPLACEMENT);
    else if (names[byte])
        write_bytes(out, (char[]){'\\', names[byte]}, 2);
    else
        write_bytes(out, (char[]){'\\', 'u', '0', '0', digits[byte >> 4], digits[byte & 15]}, 6);
}

static void write_string(struct writer *out, struct span text)
{
    size_t written = 0;

    write_word(out, "\"");
    for (size_t at = 0, length; at < text.size; at += length ? length : 1) {
        length = plain_length(text.data + at, text.size - at);
        if (length == 0) {
            write_bytes(out, text.data + written, at - written);
            write_escape(out, (unsigned char)text.data[at]);
            written = at + 1;
        }
    }
    write_bytes(out, text.data + written, text.size - written);
    write_word(out, "\"");
}

static void write_integer(struct writer *out, lua_Integer value)
{
    lua_Unsigned rest = value < 0 ? -(lua_Unsigned)value : (lua_Unsigned)value;
    char digits[LONGEST_NUMBER];
    size_t start = sizeof digits;

    do
        digits[--start] = (char)('0' + rest % 10);
    while (rest /= 10);
    write_word(out, value < 0 ? "-" : "");
    write_bytes(out, digits + start, sizeof digits - start);
}

static bool reads_back(const char *text, size_t size, const json_t *number)
{
    json_t *read = json_loadb(text, size, JSON_DECODE_ANY, NULL);
    bool same = json_equal(read, number);

    json_decref(read);
    return same;
}

/* Jansson knows the locale's traps, but would print 0.1 as 0.10000000000000001. */
static void write_float(struct writer *out, lua_Number value)
{
    char text[LONGEST_NUMBER];
    size_t size = 0;

    if (!isfinite(value))
        luaL_error(out->L, "JSON has no number %f", value);
    json_t *number = json_real(value);
    for (size_t digits = DBL_DIG; digits <= DBL_DECIMAL_DIG; digits++) {
        size = json_dumpb(number, text, sizeof text, JSON_ENCODE_ANY | JSON_REAL_PRECISION(digits));
        if (reads_back(text, size, number))
            break;
    }
    json_decref(number);
    if (size == 0)
        luaL_error(out->L, "not enough memory");
    write_bytes(out, text, size);
}

static void write_list(struct writer *out, int count, int depth) /* NOLINT(misc-no-recursion) */
{
    write_word(out, "[");
    for (int i = 1; i <= count; i++) {
        write_word(out, i > 1 ? "," : "");
        lua_rawgeti(out->L, -1, i);
        write_value(out, depth + 1);
    }
    write_word(out, "]");
}

static int compare_keys(const void *first, const void *second)
{
    struct span a = ((const struct member *)first)->key;
    struct span b = ((const struct member *)second)->key;
    int order = memcmp(a.data, b.data, min_size(a.size, b.size));

    return order != 0 ? order : (a.size > b.size) - (a.size < b.size);
}

static size_t valid_size(struct span text)
{
    size_t size = 0;

    for (size_t length = 1; length > 0 && size < text.size; size += length)
        length = utf8_character(text.data + size, text.size - size);
    return size;
}

/* Pushes the key on top as valid text: two that differ only in stray bytes are one in JSON. */
static struct span push_key(lua_State *L)
{
    struct span key;
    luaL_Buffer mended;

    lua_pushvalue(L, -1);
    key.data = lua_tolstring(L, -1, &key.size);
    if (valid_size(key) == key.size)
        return key;
    luaL_buffinit(L, &mended);
    for (size_t valid; (valid = valid_size(key)) < key.size;) {
        luaL_addlstring(&mended, key.data, valid);
        luaL_addstring(&mended, REPLACEMENT);
        key = (struct span){key.data + valid + 1, key.size - valid - 1};
    }
    luaL_addlstring(&mended, key.data, key.size);
    luaL_pushresult(&mended);
    lua_replace(L, -2);
    key.data = lua_tolstring(L, -1, &key.size);
    return key;
}

/* Pushes the sorted members of the table on top, and then the list that their places are in. */
static const struct member *push_members(lua_State *L, int count)
{
    struct member *members = lua_newuserdatauv(L, (size_t)count * sizeof *members, 0);
    size_t found = 0;

    lua_createtable(L, 2 * count, 0);
    for (lua_pushnil(L); found < (size_t)count && lua_next(L, -4); found++) {
        struct member *member = &members[found];
        if (!lua_isstring(L, -2))
            luaL_error(L, "a JSON key cannot be a %s", luaL_typename(L, -2));
        member->place = 2 * (lua_Integer)found + 1;
        lua_rawseti(L, -3, member->place);
        member->key = push_key(L);
        lua_rawseti(L, -3, member->place + 1);
    }
    if (found < (size_t)count)
        luaL_error(L, "a table changed while it was written as JSON");
    lua_pop(L, 1);
    qsort(members, found, sizeof *members, compare_keys);
    return members;
}

static void write_object(struct writer *out, int count, int depth) /* NOLINT(misc-no-recursion) */
{
    const struct member *members = push_members(out->L, count);

    write_word(out, "{");
    for (int i = 0; i < count; i++) {
        if (i > 0 && compare_keys(&members[i - 1], &members[i]) == 0) /* as 1 and "1" are */
            continue;
        write_word(out, i > 0 ? "," : "");
        write_string(out, members[i].key);
        write_word(out, ":");
        lua_rawgeti(out->L, -1, members[i].place);
        write_value(out, depth + 1);
    }
    write_word(out, "}");
    lua_pop(out->L, 2);
}

static bool is_marked_as_list(lua_State *L)
{
    if (!lua_getmetatable(L, -1))
        return false;
    luaL_getmetatable(L, JSON_LIST);
    bool marked = lua_rawequal(L, -1, -2);
    lua_pop(L, 2);
    return marked;
}

static void write_table(struct writer *out, int depth) /* NOLINT(misc-no-recursion) */
{
    if (luaL_callmeta(out->L, -1, "__pairs")) /* it may get its members only on demand */
        lua_pop(out->L, 1);
    int count = count_members(out->L, lua_gettop(out->L));
    lua_Unsigned length = lua_rawlen(out->L, -1);

    if (length == (lua_Unsigned)count && (count > 0 || is_marked_as_list(out->L)))
        write_list(out, (int)length, depth);
    else
        write_object(out, count, depth);
}

/* Pops the value. */
static void write_value(struct writer *out, int depth) /* NOLINT(misc-no-recursion) */
{
    lua_State *L = out->L;
    struct span text;

    check_json_depth(L, depth);
    switch (lua_type(L, -1)) {
    case LUA_TNIL:
    case LUA_TLIGHTUSERDATA:
        write_word(out, "null");
        break;
    case LUA_TBOOLEAN:
        write_word(out, lua_toboolean(L, -1) ? "true" : "false");
        break;
    case LUA_TNUMBER:
        if (lua_isinteger(L, -1))
            write_integer(out, lua_tointeger(L, -1));
        else
            write_float(out, lua_tonumber(L, -1));
        break;
    case LUA_TSTRING:
        text.data = lua_tolstring(L, -1, &text.size);
        write_string(out, text);
        break;
    case LUA_TTABLE:
        write_table(out, depth);
        break;
    default:
        luaL_error(L, "JSON cannot hold a %s", luaL_typename(L, -1));
    }
    lua_pop(L, 1);
}

/* Returns the text that no sink has taken. */
static int write_first_argument(lua_State *L, int sink)
{
    lua_settop(L, 2);
    struct writer *out = push_object(L, WRITER, sizeof *out);

    lua_toclose(L, -1);
    *out = (struct writer){.L = L, .sink = sink};
    lua_pushvalue(L, 1);
    write_value(out, 0);
    lua_pushlstring(L, out->text, out->size);
    return 1;
}

static int encode(lua_State *L)
{
    return write_first_argument(L, 0);
}

static int encode_in_pieces(lua_State *L)
{
    return write_first_argument(L, 2);
}

static int close_writer(lua_State *L)
{
    struct writer *out = luaL_checkudata(L, 1, WRITER);

    free(out->text);
    *out = (struct writer){0};
    return 0;
}

void bind_json_writer(lua_State *L)
{
    static const luaL_Reg methods[] = {
        {"__close", close_writer}, {"__gc", close_writer}, {NULL, NULL}};
    static const luaL_Reg functions[] = {
        {"encode", encode}, {"encode_in_pieces", encode_in_pieces}, {NULL, NULL}};

    define_class(L, WRITER, methods);
    luaL_setfuncs(L, functions, 0);
}
