#ifndef LUAEXEC_CLI_JOB_H
#define LUAEXEC_CLI_JOB_H

#include <lua.h>

/* console.lead_job(notice, program, ...) */
int lead_job(lua_State *L);

#endif
