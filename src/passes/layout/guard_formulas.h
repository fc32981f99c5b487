/* The words that the guards are written in. */
#ifndef TG_PASSES_LAYOUT_GUARD_FORMULAS_H
#define TG_PASSES_LAYOUT_GUARD_FORMULAS_H

#include "ir/formulas.h"
#include "passes/layout/guard.h"

static inline const tg_node *size_of(tg_ir *ir, const tg_node *x)
{
    return tg_ir_unary(ir, TG_OP_ABS, x);
}

static inline const tg_node *either(tg_ir *ir, const tg_node *a, const tg_node *b)
{
    return tg_ir_binary(ir, TG_OP_OR, a, b);
}

/* True for a NaN too. */
static inline const tg_node *not_at_most(tg_ir *ir, const tg_node *a, const tg_node *b)
{
    return tg_ir_unary(ir, TG_OP_NOT, tg_ir_binary(ir, TG_OP_LE, a, b));
}

static inline const tg_node *is_zero(tg_ir *ir, const tg_node *x)
{
    return equal(ir, x, number(ir, x, 0));
}

static inline const tg_node *reduced(tg_ir *ir, tg_op combine, const tg_node *x, int first, int end)
{
    return tg_reduce_in_parts(ir, tg_ir_reduce(ir, combine, x, tg_ints_span(first, end)));
}

static inline const tg_node *compact(tg_ir *ir, const tg_node *x)
{
    return tg_ir_node(ir, TG_OP_BUFFER, &(tg_buffer_attrs){.compact = true}, &x, 1);
}

static inline const tg_node *unfused(tg_ir *ir, const tg_node *x)
{
    return tg_ir_node(ir, TG_OP_BUFFER, &(tg_buffer_attrs){.unfused = true}, &x, 1);
}

/* The bits of `size` that adding it to `total` loses. If no term of a sum has any, as with small
 * integers, that sum is exact in any order. */
static inline const tg_node *lost_bits(tg_ir *ir, const tg_node *size, const tg_node *total)
{
    return size_of(ir, minus(ir, minus(ir, plus(ir, total, size), total), size));
}

#endif
