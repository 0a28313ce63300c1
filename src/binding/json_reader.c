/* Reads JSON, through Jansson. */
#include "binding/json.h"

#include "binding/binding.h"

#define DOCUMENT "luaexec.document"

/* Owns what Jansson allocates, until the calling function returns or raises. */
static json_t **push_document(lua_State *L)
{
    json_t **document = push_object(L, DOCUMENT, sizeof(json_t *));

    lua_toclose(L, -1);
    return document;
}

static int close_document(lua_State *L)
{
    json_t **document = luaL_checkudata(L, 1, DOCUMENT);

    json_decref(*document);
    *document = NULL;
    return 0;
}

/* A walk through a document. */
struct reading {
    int depth;
    bool keeps_nulls;
};

static void push_node(lua_State *L, json_t *node, struct reading at);

/* NOLINTBEGIN(misc-no-recursion) */
static void push_array(lua_State *L, const json_t *array, struct reading at)
{
    lua_createtable(L, (int)json_array_size(array), 0);
    luaL_setmetatable(L, JSON_LIST);
    for (size_t i = 0; i < json_array_size(array); i++) {
        push_node(L, json_array_get(array, i), at);
        lua_rawseti(L, -2, (lua_Integer)i + 1);
    }
}

/* A member that is null is left out, which is what Lua code expects of it. */
static void push_members(lua_State *L, json_t *object, struct reading at)
{
    lua_createtable(L, 0, (int)json_object_size(object));
    for (void *it = json_object_iter(object); it; it = json_object_iter_next(object, it)) {
        if (json_is_null(json_object_iter_value(it)) && !at.keeps_nulls)
            continue;
        lua_pushlstring(L, json_object_iter_key(it), json_object_iter_key_len(it));
        push_node(L, json_object_iter_value(it), at);
        lua_rawset(L, -3);
    }
}

static void push_node(lua_State *L, json_t *node, struct reading at)
{
    check_json_depth(L, at.depth++);
    if (json_is_object(node))
        push_members(L, node, at);
    else if (json_is_array(node))
        push_array(L, node, at);
    else if (json_is_string(node))
        lua_pushlstring(L, json_string_value(node), json_string_length(node));
    else if (json_is_integer(node))
        lua_pushinteger(L, json_integer_value(node));
    else if (json_is_real(node))
        lua_pushnumber(L, json_real_value(node));
    else if (json_is_boolean(node))
        lua_pushboolean(L, json_is_true(node));
    else
        lua_pushlightuserdata(L, NULL);
}
/* NOLINTEND(misc-no-recursion) */

void push_json(lua_State *L, json_t *document, const json_error_t *error, bool keeps_nulls)
{
    if (!document) {
        lua_pushfstring(L, "invalid JSON at line %d, column %d: %s", error->line, error->column,
                        error->text);
        lua_error(L);
    }
    push_node(L, document, (struct reading){.keeps_nulls = keeps_nulls});
}

static int decode_text(lua_State *L, bool keeps_nulls)
{
    size_t size;
    const char *text = luaL_checklstring(L, 1, &size);
    json_t **document = push_document(L);
    json_error_t error;

    *document = json_loadb(text, size, JSON_READING, &error);
    push_json(L, *document, &error, keeps_nulls);
    return 1;
}

static int decode(lua_State *L)
{
    return decode_text(L, false);
}

static int decode_with_nulls(lua_State *L)
{
    return decode_text(L, true);
}

static int mark_list(lua_State *L)
{
    if (lua_isnoneornil(L, 1))
        lua_newtable(L);
    luaL_checktype(L, -1, LUA_TTABLE);
    luaL_setmetatable(L, JSON_LIST);
    return 1;
}

void bind_json_reader(lua_State *L)
{
    static const luaL_Reg methods[] = {
        {"__close", close_document}, {"__gc", close_document}, {NULL, NULL}};
    static const luaL_Reg functions[] = {{"decode", decode},
                                         {"decode_with_nulls", decode_with_nulls},
                                         {"list", mark_list},
                                         {NULL, NULL}};

    define_class(L, DOCUMENT, methods);
    luaL_newmetatable(L, JSON_LIST);
    lua_pop(L, 1);
    luaL_setfuncs(L, functions, 0);
    lua_pushlightuserdata(L, NULL);
    lua_setfield(L, -2, "null");
}
