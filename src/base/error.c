#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>

int fail(struct error *err, const char *format, ...)
{
    va_list arguments;

    err->kind = ERROR_SETUP;
    err->number = errno;
    va_start(arguments, format);
    (void)vsnprintf(err->action, sizeof err->action, format, arguments);
    va_end(arguments);
    errno = err->number;
    return -1;
}
