#ifndef LUAEXEC_KEEPER_MAIN_H
#define LUAEXEC_KEEPER_MAIN_H

#include "sandbox/namespaces.h"

/*
 * The keeper's main function. It follows a raw clone of a host that may have threads, so neither
 * it nor anything that it calls may allocate or lock. Every signal must be blocked. One that has
 * joined its user namespace needs no `outside`.
 */
_Noreturn void keeper_main(int channel, const struct isolation *isolation,
                           const struct identity *outside);

#endif
