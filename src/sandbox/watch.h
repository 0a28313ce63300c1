/* A mount over a file is lost when the host replaces the file. The watch puts it back. */
#ifndef LUAEXEC_SANDBOX_WATCH_H
#define LUAEXEC_SANDBOX_WATCH_H

#include "base/error.h"
#include "base/records.h"
#include "sandbox/stage.h"

#include <stdbool.h>

struct watch {
    size_t count;
    size_t capacity;
    bool blind; /* some folder could not be watched, so the caller has to poll */
    int folders[256];
};

/* Masks what has appeared, and asks for one SIGIO when a folder on the way next changes. */
int watch_refresh(struct watch *watch, const struct stage *stage, const struct records *layout,
                  struct error *err);

#endif
