/* A product of quantized operands, (a - p) * s by (b - q) * t with bytes a and b, runs on integers:
 *
 *     sum((a - p) * (b - q)) = sum(a * b) - q * sum(a) - p * sum(b - q)
 *
 * The scales apply afterwards. The sums are exact, so a float result is rounded less often. */
#include "passes/layout/layout.h"

#include "ir/element.h"
#include "passes/estimate.h"
#include "passes/simplify/rules.h"

#include <math.h>

enum { MOST_STEPS = 16, SIGN_BIT = 128, SMALL = 64 };

/* A shallower product does not repay the copy of its rows. */
static const double SHALLOWEST = 8;

/* A sum of so many products of centred bytes cannot overflow. */
static const int64_t DEEPEST_EXACT = INT32_MAX / (UINT8_MAX * UINT8_MAX);

typedef struct {
    const tg_node *steps[MOST_STEPS]; /* the views and scales from the operand down */
    int count;
    const tg_node *codes;
    const tg_node *zero; /* in the shape of the codes; may be NULL */
    tg_axes batch, contract;
    int first_free; /* the axis of the result at which its free axes begin */
} factor;

typedef struct {
    tg_ir *ir;
    tg_simplifier simplifier;
    int group;
    tg_shape shape; /* of the result */
} multiplier;

static bool is_byte(tg_dtype dtype)
{
    return dtype == TG_I8 || dtype == TG_U8;
}

static bool is_cast_byte(const tg_node *node)
{
    return node->op == TG_OP_CAST && is_byte(node->in[0]->type->dtype);
}

/* Whether each element is a value of `dtype`, which is that of a byte. */
static bool holds_codes(tg_ir *ir, const tg_node *node, tg_dtype dtype)
{
    while (node->op == TG_OP_BROADCAST || node->op == TG_OP_RESHAPE)
        node = node->in[0];
    if (node->op != TG_OP_CONSTANT)
        return node->op == TG_OP_CAST && node->in[0]->type->dtype == dtype;
    double least = dtype == TG_I8 ? INT8_MIN : 0;
    for (int64_t i = tg_expr_product(ir, &node->type->shape) - 1; i >= 0; i--) {
        double value = tg_element_get(node->type->dtype, node->attrs->constant.data->bytes, i);
        if (value != floor(value) || value < least || value > least + UINT8_MAX)
            return false;
    }
    return true;
}

/* The operand through which a step leads down to the codes, or -1. */
static int coded_operand(tg_ir *ir, const tg_node *step)
{
    tg_dtype dtype = step->type->dtype;
    if (step->op == TG_OP_PAD)
        return step->in[1] == tg_ir_scalar(ir, dtype, 0) ? 0 : -1;
    if (step->op == TG_OP_BUFFER || (tg_op_is(step->op, TG_VIEW) && step->op != TG_OP_CONCAT))
        return 0;
    bool scales = step->op == TG_OP_MUL || (step->op == TG_OP_DIV && tg_dtype_is(dtype, TG_FLOAT));
    if (!scales || is_byte(dtype))
        return -1;
    if (step->in[1]->op == TG_OP_BROADCAST)
        return 0;
    return step->op == TG_OP_MUL && step->in[0]->op == TG_OP_BROADCAST ? 1 : -1;
}

static bool find_codes(tg_ir *ir, const tg_node *node, factor *x)
{
    for (int operand; x->count < MOST_STEPS && (operand = coded_operand(ir, node)) >= 0;) {
        x->steps[x->count++] = node;
        node = node->in[operand];
        /* Simplifying takes any empty value for zeros, so a zero point would be lost here. */
        if (tg_is_empty(node))
            return false;
    }
    if (is_byte(node->type->dtype)) {
        x->codes = node;
        return true;
    }
    if (node->op == TG_OP_SUB) {
        x->zero = node->in[1];
        node = node->in[0];
    }
    if (!is_cast_byte(node))
        return false;
    x->codes = node->in[0];
    return !x->zero || holds_codes(ir, x->zero, x->codes->type->dtype);
}

static const tg_node *scalar_in(const tg_node *node)
{
    node = node->op == TG_OP_BROADCAST ? node->in[0] : node;
    return tg_node_rank(node) ? NULL : node;
}

/* A zero point or scale that enters at step `from`, spread over the result. It is NULL if it varies
 * along the depth. */
static const tg_node *over_result(multiplier *m, const factor *x, int from, const tg_node *value)
{
    for (int i = from - 1; i >= 0; i--) {
        const tg_node *step = x->steps[i];
        if (step->op == TG_OP_PAD && !scalar_in(value))
            return NULL;
        if (step->op == TG_OP_PAD)
            value = tg_ir_broadcast(m->ir, scalar_in(value), step->type->shape, TG_NO_INTS);
        else if (tg_op_is(step->op, TG_VIEW))
            value = tg_simplified(&m->simplifier, tg_ir_with_inputs(m->ir, step, &value));
    }
    tg_spread spread = tg_spread_of(&m->simplifier, value);
    tg_axes free = tg_axes_free(&x->batch, &x->contract, tg_node_rank(value));
    TG_EACH (axis, spread.axes) {
        int batch = tg_ints_find(&x->batch, *axis), own = tg_ints_find(&free, *axis);
        if (batch < 0 && own < 0)
            return NULL;
        *axis = batch >= 0 ? batch : x->first_free + own;
    }
    return tg_ir_broadcast(m->ir, spread.source, m->shape, spread.axes);
}

static const tg_node *scale_at(multiplier *m, const factor *x, int position)
{
    const tg_node *step = x->steps[position];
    return over_result(m, x, position, step->in[1 - coded_operand(m->ir, step)]);
}

/* Whether its scales and zero point can apply afterwards. */
static bool can_leave_sum(multiplier *m, const factor *x)
{
    for (int i = 0; i < x->count; i++) {
        if (!tg_op_is(x->steps[i]->op, TG_ELEMENTWISE))
            continue;
        const tg_node *scale = scale_at(m, x, i);
        if (!scale || !tg_scale_may_follow_sum(&m->simplifier, x->steps[i]->op, scale))
            return false;
    }
    return !x->zero || over_result(m, x, x->count, x->zero);
}

static const tg_node *scaled(multiplier *m, const factor *x, const tg_node *sums)
{
    for (int i = x->count - 1; i >= 0; i--)
        if (tg_op_is(x->steps[i]->op, TG_ELEMENTWISE))
            sums = tg_ir_binary(m->ir, x->steps[i]->op, sums, scale_at(m, x, i));
    return sums;
}

static const tg_node *cast(multiplier *m, const tg_node *x, tg_dtype to)
{
    return tg_simplified(&m->simplifier, tg_ir_cast(m->ir, x, to));
}

/* The i32 that stands for 0 once the codes are stored as `dtype`; NULL if that is 0. A wider dtype
 * holds them centred, and a byte of the other sign holds them moved by half their range. */
static const tg_node *stored_zero(multiplier *m, const factor *x, tg_dtype dtype)
{
    if (!is_byte(dtype))
        return NULL;
    const tg_node *zero = x->zero ? cast(m, x->zero, TG_I32) : NULL;
    if (dtype == x->codes->type->dtype)
        return zero;
    const tg_node *move = tg_ir_filled(m->ir, tg_ir_type(m->ir, TG_I32, &x->codes->type->shape),
                                       dtype == TG_U8 ? SIGN_BIT : -SIGN_BIT);
    return zero ? tg_simplified(&m->simplifier, tg_ir_binary(m->ir, TG_OP_ADD, zero, move)) : move;
}

/* The codes as `dtype`, through the views up to step `last`. */
static const tg_node *stored_codes(multiplier *m, const factor *x, tg_dtype dtype, int last)
{
    tg_ir *ir = m->ir;
    const tg_node *codes = tg_ir_cast(ir, x->codes, dtype), *zero = stored_zero(m, x, dtype);
    if (!is_byte(dtype) && x->zero)
        codes = tg_ir_binary(ir, TG_OP_SUB, codes, cast(m, x->zero, dtype));
    if (is_byte(dtype) && codes != x->codes)
        codes = tg_ir_binary(ir, TG_OP_XOR, codes,
                             tg_ir_filled(ir, codes->type, dtype == TG_U8 ? SIGN_BIT : -SIGN_BIT));
    for (int i = x->count - 1; i >= last; i--) {
        const tg_node *step = x->steps[i], *in[] = {codes, NULL};
        if (step->op == TG_OP_PAD)
            in[1] = zero ? cast(m, scalar_in(zero), dtype) : tg_ir_scalar(ir, dtype, 0);
        if (tg_op_is(step->op, TG_VIEW))
            codes = tg_ir_with_inputs(ir, step, in);
    }
    return codes;
}

static int grouped_axis(const factor *x)
{
    return (int)x->contract.at[x->contract.count - 1];
}

static const tg_node *with_whole_groups(const multiplier *m, const factor *x, const tg_node *codes)
{
    tg_dim length = tg_node_length(codes, grouped_axis(x));
    tg_dim missing = tg_expr_mod(m->ir, tg_expr_sub(m->ir, 0, length), m->group);
    return tg_ir_pad_zeros(m->ir, codes, grouped_axis(x), 0, missing);
}

/* In memory with the depth last. A convolution's window slides over such a copy of its image. */
static const tg_node *stored_rows(multiplier *m, const factor *x, tg_dtype dtype)
{
    tg_ir *ir = m->ir;
    const tg_node *window = x->count && x->steps[0]->op == TG_OP_WINDOW ? x->steps[0] : NULL;
    if (window && grouped_axis(x) == tg_node_rank(window->in[0]) - 1 &&
        tg_ints_find(&window->attrs->window.axes, grouped_axis(x)) < 0) {
        const tg_node *image = with_whole_groups(m, x, stored_codes(m, x, dtype, 1));
        return tg_ir_window(ir, tg_ir_stored(ir, image), window->attrs->window);
    }
    const tg_node *rows = with_whole_groups(m, x, stored_codes(m, x, dtype, 0));
    tg_axes kept = tg_axes_other(&x->contract, tg_node_rank(rows)),
            order = tg_ints_join(&kept, &x->contract);
    rows = tg_ir_stored(ir, tg_ir_transpose(ir, rows, order));
    return tg_ir_transpose(ir, rows, tg_axes_inverse(&order));
}

/* Gives the members of a group an axis of their own, which comes last. */
static const tg_node *in_groups(const multiplier *m, const factor *x, const tg_node *codes)
{
    int rank = tg_node_rank(codes);
    tg_axes others = tg_axes_other(&TG_AXES(grouped_axis(x)), rank),
            order = tg_ints_join(&others, &TG_AXES(grouped_axis(x)));
    codes = tg_ir_transpose(m->ir, codes, order);
    tg_shape shape = codes->type->shape;
    shape.at[rank - 1] = tg_expr_div(m->ir, shape.at[rank - 1], m->group);
    tg_ints_push(&shape, m->group);
    order = tg_axes_inverse(&order);
    tg_ints_push(&order, rank);
    return tg_ir_transpose(m->ir, tg_ir_reshape(m->ir, codes, shape), order);
}

/* sums - the zero point of `other` * the sums of `own`, which is a form of `x`, along the depth */
static const tg_node *corrected(multiplier *m, const tg_node *sums, const factor *x,
                                const tg_node *own, const factor *other, tg_dtype other_dtype)
{
    tg_ir *ir = m->ir;
    const tg_node *zero = stored_zero(m, other, other_dtype);
    if (!zero)
        return sums;
    tg_axes kept = tg_axes_other(&x->contract, tg_node_rank(own));
    int next_free = x->first_free;
    TG_EACH (axis, kept) {
        int batch = tg_ints_find(&x->batch, *axis);
        *axis = batch >= 0 ? batch : next_free++;
    }
    const tg_node *totals = tg_ir_reduce(ir, TG_OP_ADD, tg_ir_cast(ir, own, TG_I32), x->contract);
    const tg_node *excess = tg_ir_binary(ir, TG_OP_MUL, tg_ir_broadcast(ir, totals, m->shape, kept),
                                         over_result(m, other, other->count, zero));
    return tg_ir_binary(ir, TG_OP_SUB, sums, tg_simplified(&m->simplifier, excess));
}

/* The order that takes the product of `rows` by `columns` to the result. */
static tg_axes result_order(const multiplier *m, const factor *rows, const factor *columns)
{
    int batch = rows->batch.count, rank = m->shape.count;
    if (rows->first_free <= columns->first_free)
        return tg_ints_span(0, rank);
    int first_column = batch + rank - rows->first_free;
    tg_axes order = tg_ints_span(0, batch), late = tg_ints_span(first_column, rank),
            early = tg_ints_span(batch, first_column);
    order = tg_ints_join(&order, &late);
    return tg_ints_join(&order, &early);
}

/* Whether constant codes stay within SMALL once they are i8, as exporters often have them. */
static bool are_small(const tg_node *codes)
{
    if (codes->op != TG_OP_CONSTANT)
        return false;
    const tg_blob *data = codes->attrs->constant.data;
    const uint8_t *bytes = data->bytes;
    uint8_t move = SMALL + (codes->type->dtype == TG_U8 ? SIGN_BIT : 0);
    for (size_t i = 0; i < data->size; i++)
        if ((uint8_t)(bytes[i] + move) > 2 * SMALL)
            return false;
    return true;
}

static const tg_node *centred_sums(const tg_layout *layout, multiplier *m, const factor *rows,
                                   const factor *columns, bool columns_are_known)
{
    bool small = layout->target->byte_products.small_quads && are_small(columns->codes);
    m->group = small ? 4 : layout->target->byte_products.group;
    tg_dtype row_dtype = small ? TG_U8 : layout->target->byte_products.rows;
    tg_dtype column_dtype = is_byte(row_dtype) ? TG_I8 : columns->codes->type->dtype;
    const tg_node *lhs = stored_rows(m, rows, row_dtype);
    const tg_node *rhs = with_whole_groups(m, columns, stored_codes(m, columns, column_dtype, 0));

    tg_dot_attrs dot = {rows->contract, columns->contract, rows->batch,
                        columns->batch, .widens = true,    .small = small};
    tg_ints_push(&dot.lhs_contract, tg_node_rank(lhs));
    tg_ints_push(&dot.rhs_contract, tg_node_rank(rhs));
    const tg_node *sums = tg_packed_dot(layout, in_groups(m, rows, lhs), in_groups(m, columns, rhs),
                                        &dot, columns_are_known);
    sums = tg_ir_transpose(m->ir, sums, result_order(m, rows, columns));
    sums = corrected(m, sums, rows, lhs, columns, column_dtype);
    return corrected(m, sums, columns, stored_codes(m, columns, TG_I32, 0), rows, row_dtype);
}

static bool suits_integers(tg_ir *ir, const tg_node *product)
{
    const tg_dot_attrs *dot = &product->attrs->dot;
    tg_dtype dtype = product->type->dtype;
    tg_shape depth = tg_ints_pick(&product->in[0]->type->shape, &dot->lhs_contract);
    bool wraps = tg_dtype_is(dtype, TG_INTEGER) && tg_dtype_size(dtype) <= sizeof(int32_t);
    for (int i = 0; i < product->in_count; i++)
        if (tg_node_rank(product->in[i]) + 3 > TG_MAX_RANK)
            return false;
    return tg_dtype_is(dtype, TG_REAL) && !dot->widens && !dot->diagonal.count &&
           tg_likely_elements(ir, &depth) >= SHALLOWEST &&
           (wraps || tg_expr_range(ir, tg_expr_product(ir, &depth)).max <= DEEPEST_EXACT);
}

const tg_node *tg_integer_dot(const tg_layout *layout, const tg_node *product, bool rhs_is_known)
{
    tg_ir *ir = layout->ir;
    const tg_dot_attrs *dot = &product->attrs->dot;
    multiplier m = {ir, {ir, {ir}}, .shape = product->type->shape};
    factor left = {.batch = dot->lhs_batch, dot->lhs_contract, dot->lhs_batch.count};
    factor right = {.batch = dot->rhs_batch,
                    dot->rhs_contract,
                    tg_node_rank(product->in[0]) - dot->lhs_contract.count};
    if (!suits_integers(ir, product) || !find_codes(ir, product->in[0], &left) ||
        !find_codes(ir, product->in[1], &right) || !can_leave_sum(&m, &left) ||
        !can_leave_sum(&m, &right))
        return NULL;

    /* Only the columns are sure to stay bytes, so weights go there. */
    const tg_node *sums = !rhs_is_known && tg_is_known(layout, product->in[0])
                              ? centred_sums(layout, &m, &right, &left, true)
                              : centred_sums(layout, &m, &left, &right, rhs_is_known);
    return scaled(&m, &right, scaled(&m, &left, tg_ir_cast(ir, sums, product->type->dtype)));
}
