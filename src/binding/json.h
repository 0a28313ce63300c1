/* What reading JSON and writing it share. */
#ifndef LUAEXEC_BINDING_JSON_H
#define LUAEXEC_BINDING_JSON_H

#include <jansson.h>
#include <lauxlib.h>
#include <stdbool.h>

/* The metatable that says a table is a list, even while it is empty. */
#define JSON_LIST "luaexec.list"

/* Jansson's flags. */
#define JSON_READING (JSON_DECODE_ANY | JSON_ALLOW_NUL)

/* Pushes what Jansson has read, or raises its error. */
void push_json(lua_State *L, json_t *document, const json_error_t *error, bool keeps_nulls);

/* Raises if `depth` is too deep, and makes room on the stack for one more level. */
static inline void check_json_depth(lua_State *L, int depth)
{
    const int deepest = 200;

    if (depth > deepest)
        luaL_error(L, "JSON is nested more than %d levels deep", deepest);
    luaL_checkstack(L, 8, NULL);
}

#endif
