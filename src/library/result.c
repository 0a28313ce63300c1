#include "library/result.h"

#include "base/util.h"
#include "library/wire.h"

#include <string.h>

static const char *const STATUS_NAMES[] = {
    [LUAEXEC_OK] = "ok",
    [LUAEXEC_FAILED] = "failed",
    [LUAEXEC_TIMEOUT] = "timeout",
    [LUAEXEC_DENIED] = "denied",
    [LUAEXEC_ASK] = "ask",
    [LUAEXEC_SKIPPED] = "skipped",
    [LUAEXEC_CANCELLED] = "cancelled",
    [LUAEXEC_ERROR] = "error",
};

luaexec_result *result_new(luaexec_status status, const char *message)
{
    return (luaexec_result *)json_pack(
        "{ss sb ss ss ss si si sb si si s[] s[]}", "status", STATUS_NAMES[status], "ok", false,
        "message", message, "stdout", "", "stderr", "", "stdout_bytes", 0, "stderr_bytes", 0,
        "truncated", false, "redactions", 0, "duration_ms", 0, "blocked", "hints");
}

luaexec_result *result_from_reply(json_t *reply)
{
    const char *problem = wire_problem(reply);
    luaexec_result *result = problem
                                 ? result_new(LUAEXEC_ERROR, problem)
                                 : (luaexec_result *)json_incref(json_object_get(reply, "result"));

    json_decref(reply);
    return result;
}

static const json_t *field(const luaexec_result *result, const char *name)
{
    return json_object_get((const json_t *)result, name);
}

static const char *text_field(const luaexec_result *result, const char *name, size_t *size)
{
    const json_t *text = field(result, name);

    if (size)
        *size = json_string_length(text);
    return json_is_string(text) ? json_string_value(text) : "";
}

luaexec_status luaexec_result_status(const luaexec_result *result)
{
    const char *name = text_field(result, "status", NULL);

    for (size_t status = 0; status < LENGTH(STATUS_NAMES); status++) {
        if (strcmp(name, STATUS_NAMES[status]) == 0)
            return (luaexec_status)status;
    }
    return LUAEXEC_ERROR;
}

const char *luaexec_result_message(const luaexec_result *result)
{
    return result ? text_field(result, "message", NULL) : OUT_OF_MEMORY;
}

int luaexec_result_exit_code(const luaexec_result *result)
{
    const json_t *code = field(result, "exit_code");

    return code ? (int)json_integer_value(code) : -1;
}

int luaexec_result_signal(const luaexec_result *result)
{
    return (int)json_integer_value(field(result, "signal"));
}

const char *luaexec_result_stdout(const luaexec_result *result, size_t *size)
{
    return text_field(result, "stdout", size);
}

const char *luaexec_result_stderr(const luaexec_result *result, size_t *size)
{
    return text_field(result, "stderr", size);
}

const char *luaexec_result_id(const luaexec_result *result)
{
    return text_field(result, "id", NULL);
}

const char *luaexec_result_diff(const luaexec_result *result)
{
    return text_field(result, "diff", NULL);
}

char *luaexec_result_json(const luaexec_result *result)
{
    return wire_text((const json_t *)result);
}

void luaexec_result_free(luaexec_result *result)
{
    json_decref((json_t *)result);
}
