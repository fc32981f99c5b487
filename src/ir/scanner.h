/* The tokens of the text form. Each function first skips white space and comments. */
#ifndef TG_IR_SCANNER_H
#define TG_IR_SCANNER_H

#include "ir/literal.h"

typedef struct {
    tg_arena *arena; /* for the tokens; set it before the first */
    const char *start, *at, *end;
    const char *blamed; /* where a failure is reported: the latest token, unless someone moves it */
} tg_scanner;

typedef struct {
    size_t line, column; /* from 1; a column is a character of UTF-8 */
} tg_location;

tg_scanner tg_scanner_of(const char *text, size_t size);
tg_location tg_scan_blamed_location(const tg_scanner *s);

/* The first byte of the next token, or -1 at the end. */
int tg_scan_peek(tg_scanner *s);

/* Takes the punctuation or the whole word, if it comes next. */
bool tg_scan_accept(tg_scanner *s, const char *token);
void tg_scan_expect(tg_scanner *s, const char *token);

/* Fails with "expected <what> but found <the next token>". */
[[noreturn]] void tg_scan_fail(tg_scanner *s, const char *what);

/* `what` says in an error what was expected. */
const char *tg_scan_word(tg_scanner *s, const char *what);
const char *tg_scan_name(tg_scanner *s, const char *what); /* an identifier or a string */
const char *tg_scan_string(tg_scanner *s);

/* A value of any dtype but a complex one. */
void tg_scan_number(tg_scanner *s, tg_dtype dtype, void *element);

/* Exactly `size` bytes, as a string of hexadecimal digits and white space. */
void tg_scan_hex(tg_scanner *s, uint8_t *bytes, size_t size);

#endif
