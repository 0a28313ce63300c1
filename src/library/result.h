/* A luaexec_result is the result's JSON object under another name. */
#ifndef LUAEXEC_LIBRARY_RESULT_H
#define LUAEXEC_LIBRARY_RESULT_H

#include "luaexec.h"

#include <jansson.h>

/* The result of a request that the server never judged. */
luaexec_result *result_new(luaexec_status status, const char *message);

/* Consumes the reply to `run`. An error becomes a result like any other. */
luaexec_result *result_from_reply(json_t *reply);

#endif
