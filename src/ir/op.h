/* What is known of each operation, expanded from ops.def. */
#ifndef TG_IR_OP_H
#define TG_IR_OP_H

#include "ir/type.h"

typedef enum {
#define TG_OP(id, ...) TG_OP_##id,
#include "ir/ops.def"
    TG_OP_COUNT
} tg_op;

enum {
    TG_LEAF = 1,
    TG_ELEMENTWISE = 2,
    TG_COMMUTATIVE = 4,
    TG_COSTLY = 8,       /* dearer to compute again than to load */
    TG_VIEW = 16,        /* only moves elements, by index arithmetic */
    TG_MODULE = 32,      /* replaced by other ops in lower-modules */
    TG_TUPLE = 64,       /* has no type of its own: `result` nodes give its values */
    TG_OPAQUE = 128,     /* fuses with nothing: its operands and results lie in memory */
    TG_OVERWRITES = 256, /* its code finds the first operand in its result, and changes a part */
    TG_CONTROL = 512,    /* runs its regions, which every pass enters */
    TG_EXACT = 1024,     /* a module op that only moves or compares elements */
};

const char *tg_op_text(tg_op op);
bool tg_op_is(tg_op op, unsigned traits); /* whether it has any of them */
int tg_op_input_count(tg_op op);          /* -1 if that varies */
unsigned tg_op_dtypes(tg_op op);          /* the families that its first operand may have */
const struct tg_fields *tg_op_fields(tg_op op);

#endif
