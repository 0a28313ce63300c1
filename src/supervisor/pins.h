/* Holds back a change to a path that an agent's own tool is about to open; see workspace/pins.lua.
 */
#ifndef LUAEXEC_SUPERVISOR_PINS_H
#define LUAEXEC_SUPERVISOR_PINS_H

#include "supervisor/change.h"

/* No pin is made between these two. Call the first before the change's paths are resolved. */
void pins_freeze(enum action action);
void pins_thaw(void);

bool pins_cover(const struct change *change);

/* Returns after a moment, in which the command's processes are still looked after. */
void pins_pause(void);

#endif
