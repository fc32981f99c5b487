/* The text of an einsum, as a label for each axis. */
#ifndef TG_API_EINSUM_EQUATION_H
#define TG_API_EINSUM_EQUATION_H

#include "ir/graph.h"

/* The axes that "..." may stand for, then the capitals, then the small letters. */
enum { TG_LETTERS = 26, TG_LABEL_COUNT = TG_MAX_RANK + 2 * TG_LETTERS };

typedef struct {
    tg_ints *operands, result;
} tg_equation;

tg_equation tg_parse_equation(tg_arena *arena, const char *text, const tg_node *const *operands,
                              int count);

/* Its letter, or '.'. */
char tg_label_letter(int64_t label);

#endif
