/* Changing bytes at random mostly ends in the scanner. This changes whole tokens, so that the text
 * reaches the type rules and the passes. */
#include "choices.h"
#include "support/text.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    const uint8_t *bytes, *donor;
    size_t size, donor_size;
    uint8_t *result;
    size_t capacity, result_size;
} mutation;

typedef struct {
    strings all; /* together they spell the text */
    strings numbers, values, words;
} tokens;

static tokens split(tg_arena *arena, const uint8_t *bytes, size_t size)
{
    tokens t = {};
    for (size_t start = 0, end; start < size; start = end) {
        bool is_word = isalnum(bytes[start]) || bytes[start] == '%';
        for (end = start + 1; is_word && end < size && (isalnum(bytes[end]) || bytes[end] == '_');)
            end++;
        char *token = tg_format(arena, "%.*s", (int)(end - start), (const char *)bytes + start);
        strings *kind = isdigit(bytes[start]) ? &t.numbers : *token == '%' ? &t.values : &t.words;
        TG_PUSH(arena, t.all, token);
        if (is_word)
            TG_PUSH(arena, *kind, token);
    }
    if (!t.numbers.count || !t.values.count || !t.words.count)
        tg_fail(TG_ERR_FORMAT, "no module");
    return t;
}

static void deliver(mutation *m, const tg_text *text)
{
    if (text->length > m->capacity)
        tg_fail(TG_ERR_UNSUPPORTED, "too long");
    m->result_size = text->length;
    memcpy(m->result, tg_text_string(text), text->length);
}

/* It may be the symbol n, which it then declares. */
static const char *other_number(tg_text *text, const tokens *t, const char *old)
{
    switch (below(8)) {
    case 0:
        if (strcmp(t->all.at[0], "dim") != 0)
            tg_text_add(text, "dim n in %d..%s\n", below(3), below(2) ? ONE_OF(t->numbers) : "");
        return below(2) ? "n" : tg_format(text->arena, "n%c%s", "+-*/"[below(4)], old);
    case 1:
        return tg_format(text->arena, "%s,%s", old, ONE_OF(t->numbers));
    case 2:
        return tg_format(text->arena, "%g", awkward_real());
    default:
        return tg_format(text->arena, "%" PRId64, awkward_integer());
    }
}

/* Replacing every token that is spelled alike keeps shapes and dtypes in agreement. */
static void replace_token(tg_arena *arena, void *data)
{
    mutation *m = data;
    tokens t = split(arena, m->bytes, m->size);
    tg_text text = {arena};
    const char *old = ONE_OF(t.values), *new = ONE_OF(t.values);
    if (below(2)) {
        old = ONE_OF(t.numbers);
        new = other_number(&text, &t, old);
    } else if (below(4)) {
        old = ONE_OF(t.words);
        new = below(3) ? any_word(t.words) : tg_dtype_name((tg_dtype)below(TG_DTYPE_COUNT));
    }
    bool everywhere = *old != '%' && below(2);
    TG_EACH (token, t.all)
        tg_text_add(&text, "%s",
                    *token == old || (everywhere && !strcmp(*token, old)) ? new : *token);
    deliver(m, &text);
}

size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t size, size_t capacity, unsigned seed)
{
    srandom(seed);
    mutation m = {bytes, .size = size, .result = bytes, .capacity = capacity};
    if (below(4) && tg_try_in_arena(NULL, replace_token, &m) == TG_OK)
        return m.result_size;
    return LLVMFuzzerMutate(bytes, size, capacity);
}

/* Appends an output: a call from the donor, on values of the text. */
static void graft_call(tg_arena *arena, void *data)
{
    mutation *m = data;
    tokens t = split(arena, m->bytes, m->size);
    strings donor = split(arena, m->donor, m->donor_size).all;
    int at = below((size_t)donor.count);
    while (at && *donor.at[at] != '\n')
        at--;
    while (at < donor.count && *donor.at[at] != '=')
        at++;
    tg_text text = {arena};
    tg_text_add(&text, "%.*s\n%%v%zu ", (int)m->size, (const char *)m->bytes, m->size);
    for (; at < donor.count && *donor.at[at] != '\n'; at++)
        tg_text_add(&text, "%s", *donor.at[at] == '%' ? ONE_OF(t.values) : donor.at[at]);
    tg_text_add(&text, "\noutput v%zu = %%v%zu\n", m->size, m->size);
    deliver(m, &text);
}

size_t LLVMFuzzerCustomCrossOver(const uint8_t *bytes, size_t size, const uint8_t *donor,
                                 size_t donor_size, uint8_t *result, size_t capacity, unsigned seed)
{
    srandom(seed);
    mutation m = {bytes, donor, size, donor_size, result, capacity};
    tg_try_in_arena(NULL, graft_call, &m);
    return m.result_size;
}
