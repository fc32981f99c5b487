#include "support/text.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void tg_text_add(tg_text *text, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    size_t added = (size_t)vsnprintf(NULL, 0, format, args);
    va_end(args);

    if (text->length + added >= text->capacity) {
        size_t capacity = 2 * (text->length + added) + 16;
        text->bytes =
            memcpy(tg_alloc(text->arena, capacity, 1), tg_text_string(text), text->length);
        text->capacity = capacity;
    }
    va_start(args, format);
    vsnprintf(text->bytes + text->length, added + 1, format, args);
    va_end(args);
    text->length += added;
}

const char *tg_text_string(const tg_text *text)
{
    return text->bytes ? text->bytes : "";
}
