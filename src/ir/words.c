#include "ir/words.h"

#include "ir/polynomial.h"
#include "support/numbers.h"

#include <assert.h>
#include <string.h>

void tg_put_word(tg_words *words, int64_t word)
{
    TG_PUSH(words->arena, *words, word);
}

int64_t tg_take_word(tg_word_reader *reader)
{
    return *reader->next++;
}

static int64_t words_for(size_t bytes)
{
    return tg_ceil_div((int64_t)bytes, sizeof(int64_t));
}

void tg_put_bytes(tg_words *words, const void *bytes, size_t size)
{
    tg_put_word(words, (int64_t)size);
    int first = words->count;
    for (int64_t i = words_for(size); i > 0; i--)
        tg_put_word(words, 0);
    if (size)
        memcpy(words->at + first, bytes, size);
}

tg_bytes tg_take_bytes(tg_word_reader *reader)
{
    size_t size = (size_t)tg_take_word(reader);
    tg_bytes bytes = {reader->next, size};
    reader->next += words_for(size);
    return bytes;
}

void tg_put_text(tg_words *words, const char *text)
{
    tg_put_bytes(words, text, strlen(text) + 1);
}

const char *tg_take_text(tg_word_reader *reader)
{
    return tg_take_bytes(reader).at;
}

/* NOLINTNEXTLINE(misc-no-recursion): only as deep as an expression */
static void put_atom(tg_words *words, const tg_ir *ir, const tg_atom *atom)
{
    assert(atom->kind != TG_ATOM_INDEX);
    tg_put_word(words, atom->kind);
    if (atom->kind == TG_ATOM_SYMBOL) {
        tg_put_text(words, atom->name);
        tg_put_word(words, atom->range.min);
        tg_put_word(words, atom->range.max);
    } else {
        tg_put_dim(words, ir, atom->left);
        tg_put_dim(words, ir, atom->right);
    }
}

/* NOLINTNEXTLINE(misc-no-recursion): only as deep as an expression */
static tg_dim take_atom(tg_word_reader *reader, tg_ir *ir)
{
    int64_t kind = tg_take_word(reader);
    if (kind == TG_ATOM_SYMBOL) {
        const char *name = tg_take_text(reader);
        int64_t min = tg_take_word(reader);
        return tg_expr_symbol(ir, name, (tg_range){min, tg_take_word(reader)});
    }
    tg_dim left = tg_take_dim(reader, ir);
    tg_dim right = tg_take_dim(reader, ir);
    return kind == TG_ATOM_MINIMUM ? tg_expr_min(ir, left, right) : tg_expr_div(ir, left, right);
}

/* A plain number is itself. Anything else starts with a word that no plain number has.
 * NOLINTNEXTLINE(misc-no-recursion): only as deep as an expression */
void tg_put_dim(tg_words *words, const tg_ir *ir, tg_dim value)
{
    tg_put_word(words, tg_is_number(value) ? value : TG_DIM_LIMIT);
    if (tg_is_number(value))
        return;
    tg_expr expr = tg_expr_of(ir, value);
    tg_put_word(words, expr.constant);
    tg_put_word(words, expr.count);
    TG_EACH (monomial, expr) {
        tg_put_word(words, monomial->coefficient);
        tg_put_word(words, monomial->degree);
        for (int i = 0; i < monomial->degree; i++)
            put_atom(words, ir, monomial->factors[i]);
    }
}

/* NOLINTNEXTLINE(misc-no-recursion): only as deep as an expression */
tg_dim tg_take_dim(tg_word_reader *reader, tg_ir *ir)
{
    tg_dim first = tg_take_word(reader);
    if (tg_is_number(first))
        return first;
    tg_sum sum = {.constant = tg_take_word(reader)};
    for (int64_t monomials = tg_take_word(reader); monomials > 0; monomials--) {
        int64_t coefficient = tg_take_word(reader);
        tg_dim product = 1;
        for (int64_t degree = tg_take_word(reader); degree > 0; degree--)
            product = tg_expr_mul(ir, product, take_atom(reader, ir));
        tg_sum_add(ir, &sum, coefficient, product);
    }
    return tg_sum_finish(ir, &sum);
}
