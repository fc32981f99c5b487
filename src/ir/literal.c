#include "ir/literal.h"

#include "ir/element.h"
#include "support/text.h"

#include <errno.h>
#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

const char *tg_quoted(tg_arena *arena, const char *string)
{
    tg_text text = {arena};
    tg_text_add(&text, "\"");
    for (const unsigned char *c = (const unsigned char *)string; *c; c++) {
        if (*c == '"' || *c == '\\')
            tg_text_add(&text, "\\%c", *c);
        else if (*c < ' ' || *c == 0x7f)
            tg_text_add(&text, "\\x%02x", *c);
        else
            tg_text_add(&text, "%c", *c);
    }
    tg_text_add(&text, "\"");
    return tg_text_string(&text);
}

const char *tg_name_literal(tg_arena *arena, const char *name)
{
    bool is_identifier = *name && !tg_is_digit(*name);
    for (const char *c = name; *c; c++)
        is_identifier = is_identifier && tg_is_word_char(*c);
    return is_identifier ? name : tg_quoted(arena, name);
}

static bool read_float(const char *text, tg_dtype dtype, void *element)
{
    char *end;
    errno = 0;
    double value = dtype == TG_F32 ? strtof(text, &end) : strtod(text, &end);
    bool spells_infinity = isinf(value) && !errno;

    tg_element_set(dtype, element, 0, value);
    return end != text && !*end && (spells_infinity || !isinf(tg_element_get(dtype, element, 0)));
}

/* Every target is little-endian, so a narrow integer is the first bytes of a wide one. */
static bool read_integer(const char *text, tg_dtype dtype, void *element)
{
    bool negative = *text == '-';
    const char *digits = text + (negative || *text == '+');
    char *end;
    errno = 0;
    uint64_t magnitude = strtoull(digits, &end, 10);

    uint64_t largest = UINT64_MAX >> (64 - 8 * tg_dtype_size(dtype));
    if (tg_dtype_is(dtype, TG_SIGNED))
        largest = largest / 2 + negative;
    else if (negative)
        largest = 0;
    uint64_t bits = negative ? -magnitude : magnitude;
    memcpy(element, &bits, tg_dtype_size(dtype));
    return tg_is_digit(*digits) && !*end && !errno && magnitude <= largest;
}

bool tg_numeral_read(const char *text, tg_dtype dtype, void *element)
{
    if (tg_dtype_is(dtype, TG_FLOAT))
        return read_float(text, dtype, element);
    if (dtype != TG_BOOL)
        return read_integer(text, dtype, element);
    bool truth = !strcmp(text, "true");
    *(uint8_t *)element = truth;
    return truth || !strcmp(text, "false");
}

static tg_numeral float_numeral(tg_dtype dtype, const void *element)
{
    double value = tg_element_get(dtype, element, 0), read_back = 0;
    /* With fewer digits than its whole part has, 100 would come out as 1e+02. */
    int digits = fabs(value) >= 1 && fabs(value) < 1e9 ? (int)log10(fabs(value)) + 1 : 1;
    tg_numeral numeral;
    do {
        snprintf(numeral.at, sizeof numeral.at, "%.*g", digits, value);
    } while (++digits <= DBL_DECIMAL_DIG && !(read_float(numeral.at, dtype, &read_back) &&
                                              !memcmp(&read_back, element, tg_dtype_size(dtype))));
    return numeral;
}

tg_numeral tg_numeral_of(tg_dtype dtype, const void *element)
{
    if (tg_dtype_is(dtype, TG_FLOAT))
        return float_numeral(dtype, element);
    tg_numeral numeral;
    if (dtype == TG_BOOL)
        snprintf(numeral.at, sizeof numeral.at, "%s", *(const uint8_t *)element ? "true" : "false");
    else if (dtype == TG_U64)
        snprintf(numeral.at, sizeof numeral.at, "%llu",
                 (unsigned long long)*(const uint64_t *)element);
    else if (dtype == TG_I64)
        snprintf(numeral.at, sizeof numeral.at, "%lld", (long long)*(const int64_t *)element);
    else
        snprintf(numeral.at, sizeof numeral.at, "%lld",
                 (long long)tg_element_get(dtype, element, 0));
    return numeral;
}
