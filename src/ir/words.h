/* Numbers, bytes and lengths as a list of words that means the same in any context or process. */
#ifndef TG_IR_WORDS_H
#define TG_IR_WORDS_H

#include "ir/expr.h"
#include "support/file.h"

/* `tg_words words = {arena}` is empty. */
typedef struct {
    tg_arena *arena;
    int64_t *at;
    int count, capacity;
} tg_words;

void tg_put_word(tg_words *words, int64_t word);
void tg_put_bytes(tg_words *words, const void *bytes, size_t size);
void tg_put_text(tg_words *words, const char *text);
void tg_put_dim(tg_words *words, const tg_ir *ir, tg_dim value); /* which uses no index */

static inline tg_bytes tg_bytes_of_words(const tg_words *words)
{
    return (tg_bytes){words->at, (size_t)words->count * sizeof *words->at};
}

/* Takes what was put, in the same order, and trusts it. Bytes and text point into the words. */
typedef struct {
    const int64_t *next;
} tg_word_reader;

int64_t tg_take_word(tg_word_reader *reader);
tg_bytes tg_take_bytes(tg_word_reader *reader);
const char *tg_take_text(tg_word_reader *reader);
tg_dim tg_take_dim(tg_word_reader *reader, tg_ir *ir);

#endif
