#ifndef LUAEXEC_CAPTURE_UTF8_H
#define LUAEXEC_CAPTURE_UTF8_H

#include <stddef.h>

/* The length of the valid character that starts `text`, or 0 if there is none. */
size_t utf8_character(const char *text, size_t size);

/* How many bytes at the end of `text` begin a character and do not finish it. */
size_t utf8_unfinished(const char *text, size_t size);

/* How many bytes at the start of `text` finish a character that began before it. */
size_t utf8_orphaned(const char *text, size_t size);

#endif
