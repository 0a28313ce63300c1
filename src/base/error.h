/* The one error convention: return -1, and leave errno, the operation and its object here. */
#ifndef LUAEXEC_BASE_ERROR_H
#define LUAEXEC_BASE_ERROR_H

enum error_kind {
    ERROR_SETUP,       /* luaexec could not do its part */
    ERROR_UNAVAILABLE, /* this machine cannot give the engine, whatever the plan */
    ERROR_GONE,        /* the world that was to be joined has just ended */
    ERROR_EXEC,        /* everything was ready, and the program did not start */
    ERROR_INTERPRETER, /* as that, because the program's interpreter is missing */
};

/* Plain data, so that it can cross from the keeper to its host. */
struct error {
    enum error_kind kind;
    int number;
    char action[504];
};

/* Records errno and what was being done, as in "open /etc/hosts". Returns -1. */
__attribute__((format(printf, 2, 3))) int fail(struct error *err, const char *format, ...);

#endif
