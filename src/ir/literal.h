/* How the text form spells names and numbers, whatever the locale. */
#ifndef TG_IR_LITERAL_H
#define TG_IR_LITERAL_H

#include "ir/type.h"

enum { TG_LONGEST_NUMBER = 127 };

typedef struct {
    char at[TG_LONGEST_NUMBER + 1];
} tg_numeral;

static inline bool tg_is_digit(int c)
{
    return c >= '0' && c <= '9';
}

static inline bool tg_is_word_char(int c)
{
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_' || tg_is_digit(c);
}

/* In double quotes, with quotes, backslashes and control characters escaped. */
const char *tg_quoted(tg_arena *arena, const char *string);

/* The name itself if it is an identifier, else quoted. */
const char *tg_name_literal(tg_arena *arena, const char *name);

/* The shortest text that reads back as the element, of any dtype but a complex one. */
tg_numeral tg_numeral_of(tg_dtype dtype, const void *element);

/* False if the text is no value of the dtype. */
bool tg_numeral_read(const char *text, tg_dtype dtype, void *element);

#endif
