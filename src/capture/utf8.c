#include "capture/utf8.h"

#include <stdbool.h>
#include <stdint.h>

static bool is_continuation(char byte)
{
    return ((unsigned char)byte & 0xC0) == 0x80;
}

/* The length that a first byte announces, or 0 if it cannot be one. */
static size_t announced(char first)
{
    unsigned char byte = (unsigned char)first;

    if (byte < 0xC2)
        return byte < 0x80;
    return byte < 0xE0 ? 2 : byte < 0xF0 ? 3 : byte < 0xF5 ? 4 : 0;
}

size_t utf8_character(const char *text, size_t size)
{
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    size_t length = announced(text[0]);

    if (length < 2 || length > size)
        return length == 1;
    uint32_t code = (unsigned char)text[0] & (0x7FU >> length);
    for (size_t i = 1; i < length; i++) {
        if (!is_continuation(text[i]))
            return 0;
        code = code << 6 | ((unsigned char)text[i] & 0x3FU);
    }
    bool surrogate = code >= 0xD800 && code <= 0xDFFF;
    return code < smallest[length] || code > 0x10FFFF || surrogate ? 0 : length;
}

size_t utf8_unfinished(const char *text, size_t size)
{
    for (size_t back = 1; back <= 3 && back <= size; back++) {
        if (!is_continuation(text[size - back]))
            return announced(text[size - back]) > back ? back : 0;
    }
    return 0;
}

size_t utf8_orphaned(const char *text, size_t size)
{
    size_t count = 0;

    while (count < 3 && count < size && is_continuation(text[count]))
        count++;
    return count;
}
