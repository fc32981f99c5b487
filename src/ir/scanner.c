#include "ir/scanner.h"

#include "support/numbers.h"

#include <string.h>

static int byte_at(const tg_scanner *s, const char *at)
{
    return at < s->end ? (unsigned char)*at : -1;
}

static bool comes_next(const tg_scanner *s, const char *token)
{
    size_t length = strlen(token);
    return (size_t)(s->end - s->at) >= length && !memcmp(s->at, token, length);
}

static bool is_space(int c)
{
    return c == ' ' || c == '\t' || c == '\r' || c == '\n';
}

tg_scanner tg_scanner_of(const char *text, size_t size)
{
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    tg_scanner s = {NULL, text, text, text + size, text};
    if (comes_next(&s, byte_order_mark))
        s.start = s.at = s.blamed = text + strlen(byte_order_mark);
    return s;
}

tg_location tg_scan_blamed_location(const tg_scanner *s)
{
    tg_location location = {1, 1};
    for (const char *c = s->start; c < s->blamed; c++) {
        if (*c == '\n')
            location = (tg_location){location.line + 1, 1};
        else if ((*c & 0xc0) != 0x80)
            location.column++;
    }
    return location;
}

int tg_scan_peek(tg_scanner *s)
{
    bool in_comment = false;
    for (; s->at < s->end; s->at++) {
        in_comment = *s->at == '#' || (in_comment && *s->at != '\n');
        if (!in_comment && !is_space(*s->at))
            break;
    }
    return byte_at(s, s->at);
}

static int start_token(tg_scanner *s)
{
    int first = tg_scan_peek(s);
    s->blamed = s->at;
    return first;
}

static size_t word_length(const tg_scanner *s)
{
    size_t length = 0;
    while (tg_is_word_char(byte_at(s, s->at + length)))
        length++;
    return length;
}

bool tg_scan_accept(tg_scanner *s, const char *token)
{
    size_t length = strlen(token);
    if (tg_scan_peek(s) != *token || !comes_next(s, token) ||
        (tg_is_word_char(*token) && word_length(s) != length))
        return false;
    s->blamed = s->at;
    s->at += length;
    return true;
}

void tg_scan_expect(tg_scanner *s, const char *token)
{
    if (!tg_scan_accept(s, token))
        tg_scan_fail(s, tg_format(s->arena, "'%s'", token));
}

void tg_scan_fail(tg_scanner *s, const char *what)
{
    enum { MOST_SHOWN = 40 };
    int first = start_token(s);
    if (first < 0)
        tg_fail(TG_ERR_FORMAT, "expected %s but found the end of the text", what);
    if (first < ' ' || first > '~')
        tg_fail(TG_ERR_FORMAT, "expected %s but found the byte 0x%02x", what, first);
    int shown = (int)tg_lesser(tg_greater((int64_t)word_length(s), 1), MOST_SHOWN);
    tg_fail(TG_ERR_FORMAT, "expected %s but found '%.*s'", what, shown, s->at);
}

const char *tg_scan_word(tg_scanner *s, const char *what)
{
    if (!tg_is_word_char(start_token(s)))
        tg_scan_fail(s, what);
    size_t length = word_length(s);
    char *word = memcpy(TG_NEW(s->arena, char, length + 1), s->at, length);
    s->at += length;
    return word;
}

static int hex_digit(int c)
{
    if (tg_is_digit(c))
        return c - '0';
    int lower = c | ('a' - 'A');
    return lower >= 'a' && lower <= 'f' ? lower - 'a' + 10 : -1;
}

/* Takes two hexadecimal digits, or gives -1. */
static int take_hex_byte(tg_scanner *s)
{
    int high = hex_digit(byte_at(s, s->at));
    int low = high < 0 ? -1 : hex_digit(byte_at(s, s->at + 1));
    if (low < 0)
        return -1;
    s->at += 2;
    return high * 16 + low;
}

static char take_escape(tg_scanner *s)
{
    const char *backslash = s->at++;
    int c = byte_at(s, s->at);
    s->at += c >= 0;
    if (c == '"' || c == '\\')
        return (char)c;
    int byte = c == 'x' ? take_hex_byte(s) : -1;
    if (byte > 0)
        return (char)byte;
    s->blamed = backslash;
    tg_fail(TG_ERR_FORMAT, "the escapes in a string are \\\", \\\\ and \\x01 to \\xff");
}

const char *tg_scan_string(tg_scanner *s)
{
    tg_scan_expect(s, "\"");
    TG_VEC(char) string = {};
    while (byte_at(s, s->at) != '"') {
        int c = byte_at(s, s->at);
        if (c <= 0 || c == '\n')
            tg_fail(TG_ERR_FORMAT, "this string is not closed on its line");
        TG_PUSH(s->arena, string, c == '\\' ? take_escape(s) : *s->at++);
    }
    s->at++;
    TG_PUSH(s->arena, string, '\0');
    return string.at;
}

const char *tg_scan_name(tg_scanner *s, const char *what)
{
    int first = tg_scan_peek(s);
    if (tg_is_digit(first))
        tg_scan_fail(s, what);
    return first == '"' ? tg_scan_string(s) : tg_scan_word(s, what);
}

/* An integer stops at a sign or a point, which may be an operator or a range. */
static size_t number_length(const tg_scanner *s, bool is_float)
{
    for (size_t length = 0;; length++) {
        int c = byte_at(s, s->at + length);
        bool is_sign = c == '-' || c == '+';
        if (!tg_is_word_char(c) && !(is_sign && !length) && !(is_float && (is_sign || c == '.')))
            return length;
    }
}

void tg_scan_number(tg_scanner *s, tg_dtype dtype, void *element)
{
    start_token(s);
    size_t length = number_length(s, tg_dtype_is(dtype, TG_FLOAT));
    if (!length)
        tg_scan_fail(s, tg_format(s->arena, "a value of %s", tg_dtype_name(dtype)));
    if (length > TG_LONGEST_NUMBER)
        tg_fail(TG_ERR_FORMAT, "a number has at most %d characters", TG_LONGEST_NUMBER);
    tg_numeral numeral = {};
    memcpy(numeral.at, s->at, length);
    if (!tg_numeral_read(numeral.at, dtype, element))
        tg_fail(TG_ERR_FORMAT, "%s is not a value of %s", numeral.at, tg_dtype_name(dtype));
    s->at += length;
}

void tg_scan_hex(tg_scanner *s, uint8_t *bytes, size_t size)
{
    tg_scan_expect(s, "\"");
    for (size_t i = 0; i < size; i++) {
        while (is_space(byte_at(s, s->at)))
            s->at++;
        int byte = take_hex_byte(s);
        if (byte < 0)
            tg_scan_fail(s, tg_format(s->arena, "byte %zu of %zu", i + 1, size));
        bytes[i] = (uint8_t)byte;
    }
    if (!tg_scan_accept(s, "\""))
        tg_scan_fail(s, tg_format(s->arena, "'\"' after %zu bytes", size));
}
