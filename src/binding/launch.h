#ifndef LUAEXEC_BINDING_LAUNCH_H
#define LUAEXEC_BINDING_LAUNCH_H

#include "base/fd.h"
#include "base/records.h"
#include "binding/binding.h"
#include "process/protocol.h"

/* Reads a core.Launch table. It may raise, so `records` has to belong to a userdata. */
void read_launch(lua_State *L, int table, struct launch *launch, struct records *records,
                 struct fd_list *fds);

#endif
