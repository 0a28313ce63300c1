#ifndef LUAEXEC_BINDING_LAUNCH_H
#define LUAEXEC_BINDING_LAUNCH_H

#include "base/fd.h"
#include "base/records.h"
#include "binding/binding.h"
#include "keeper/protocol.h"

/* These read a core.Layout and a core.Launch. They may raise, so a userdata has to own `records`.
 */
void read_layout(lua_State *L, int table, struct records *records);
void read_launch(lua_State *L, int table, struct launch *launch, struct records *records,
                 struct fd_list *fds);

/* core.match_guard(guard, path): whether it matches, and whether it leads to a match. */
int match_guard(lua_State *L);

#endif
