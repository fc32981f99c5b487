/* The tokenizer of uncased BERT models. */
#ifndef EMBED_WORDPIECE_H
#define EMBED_WORDPIECE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* all-MiniLM-L6-v2 was trained on no more than this, and sentence-transformers drops the rest. */
enum { MOST_TOKENS = 256 };

typedef struct vocabulary vocabulary;

typedef struct {
    int64_t at[MOST_TOKENS];
    int count;
} tokens;

/* Reads a vocab.txt, in which line n holds token n - 1. On failure it gives NULL and sets `cause`.
 */
vocabulary *read_vocabulary(const char *path, const char **cause);
void free_vocabulary(vocabulary *known);

/* Gives [CLS], as many of the text's tokens as fit, and [SEP]. False if the text is not UTF-8. */
bool tokenize(const vocabulary *known, const char *text, size_t size, tokens *result);

#endif
