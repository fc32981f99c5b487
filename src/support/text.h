/* A string that grows inside an arena: `tg_text text = {arena}` is empty. */
#ifndef TG_SUPPORT_TEXT_H
#define TG_SUPPORT_TEXT_H

#include "support/arena.h"

typedef struct {
    tg_arena *arena;
    char *bytes;
    size_t length, capacity;
} tg_text;

void tg_text_add(tg_text *text, const char *format, ...) TG_PRINTF(2, 3);

/* The text so far, ended by a NUL. */
const char *tg_text_string(const tg_text *text);

#endif
