/* Each computed complex value becomes complex(real, imag), which its readers take apart again. So
 * the parts are joined only where memory needs them interleaved. */
#include "passes/passes.h"

#include "ir/element.h"
#include "ir/walk.h"
#include "passes/estimate.h"
#include "passes/lower/complex_functions.h"
#include "support/numbers.h"

#include <math.h>

/* If one operand is this many times the other, a product makes both parts in one pass over it. */
static const double LOPSIDED = 4;

static bool is_complex(const tg_node *node)
{
    return node->type && tg_dtype_is(node->type->dtype, TG_COMPLEX);
}

static tg_parts parts_of(tg_ir *ir, const tg_node *z)
{
    return (tg_parts){tg_ir_real(ir, z), tg_ir_imag(ir, z)};
}

static const tg_node *joined(tg_ir *ir, tg_parts z)
{
    return tg_ir_binary(ir, TG_OP_COMPLEX, z.real, z.imag);
}

/* The same op on the real parts of its operands, and on the imaginary ones. */
static tg_parts part_by_part(tg_ir *ir, const tg_node *node)
{
    const tg_node **reals = TG_NEW(&ir->arena, const tg_node *, node->in_count);
    const tg_node **imags = TG_NEW(&ir->arena, const tg_node *, node->in_count);
    for (int i = 0; i < node->in_count; i++) {
        reals[i] = tg_ir_real(ir, node->in[i]);
        imags[i] = is_complex(node->in[i]) ? tg_ir_imag(ir, node->in[i]) : node->in[i];
    }
    return (tg_parts){tg_ir_with_inputs(ir, node, reals), tg_ir_with_inputs(ir, node, imags)};
}

static const tg_node *lower_cast(tg_ir *ir, const tg_node *x, tg_dtype to)
{
    if (to == TG_BOOL)
        return tg_ir_binary(ir, TG_OP_OR, tg_ir_cast(ir, tg_ir_real(ir, x), to),
                            tg_ir_cast(ir, tg_ir_imag(ir, x), to));
    const tg_node *real = tg_ir_cast(ir, tg_ir_real(ir, x), tg_dtype_part(to));
    if (!tg_dtype_is(to, TG_COMPLEX))
        return real;
    const tg_node *imag = is_complex(x) ? tg_ir_imag(ir, x) : number(ir, real, 0);
    return joined(ir, (tg_parts){real, tg_ir_cast(ir, imag, tg_dtype_part(to))});
}

/* So that later rules see plain numbers. */
static const tg_node *lower_scalar(tg_ir *ir, const tg_node *constant)
{
    tg_dtype part = tg_dtype_part(constant->type->dtype);
    const void *bytes = constant->attrs->constant.data->bytes;
    return joined(ir, (tg_parts){tg_ir_scalar(ir, part, tg_element_get(part, bytes, 0)),
                                 tg_ir_scalar(ir, part, tg_element_get(part, bytes, 1))});
}

/* Along a new first axis. */
static const tg_node *stacked(tg_ir *ir, const tg_node *a, const tg_node *b)
{
    tg_shape shape = tg_ints_join(&TG_SHAPE(1), &a->type->shape);
    const tg_node *layers[] = {tg_ir_reshape(ir, a, shape), tg_ir_reshape(ir, b, shape)};
    return tg_ir_concat(ir, layers, 2, 0);
}

/* For an operand that has gained a first axis. */
static void move_axes_back(tg_dot_attrs *dot, int side)
{
    TG_EACH (axis, *(side ? &dot->rhs_batch : &dot->lhs_batch))
        ++*axis;
    TG_EACH (axis, *(side ? &dot->rhs_contract : &dot->lhs_contract))
        ++*axis;
}

/* The same product of stacked operands, which also sums over their layers. */
static tg_dot_attrs over_layers(tg_dot_attrs dot)
{
    move_axes_back(&dot, 0);
    move_axes_back(&dot, 1);
    return (tg_dot_attrs){tg_ints_join(&TG_AXES(0), &dot.lhs_contract),
                          tg_ints_join(&TG_AXES(0), &dot.rhs_contract), dot.lhs_batch,
                          dot.rhs_batch};
}

static double elements_between(const tg_ir *ir, const tg_node *x, int first, int end)
{
    tg_axes axes = tg_ints_span(first, end);
    tg_shape shape = tg_ints_pick(&x->type->shape, &axes);
    return tg_likely_elements(ir, &shape);
}

static const tg_node *dot_with_side(tg_ir *ir, int side, const tg_node *x, const tg_node *other,
                                    tg_dot_attrs dot)
{
    return side ? tg_ir_dot(ir, other, x, dot) : tg_ir_dot(ir, x, other, dot);
}

/* Each part of the result is a real product of twice the depth, for which the smaller operand is
 * stacked in two ways. Three products in place of these four would lose a small part of the result
 * beside a large one. */
static const tg_node *lower_dot(tg_ir *ir, const tg_node *node)
{
    tg_dot_attrs dot = node->attrs->dot;
    int starts[] = {dot.lhs_batch.count, tg_node_rank(node->in[0]) - dot.lhs_contract.count};
    double rows = elements_between(ir, node, starts[0], starts[1]);
    double columns = elements_between(ir, node, starts[1], tg_node_rank(node));
    int64_t rank = tg_greater(tg_node_rank(node->in[0]), tg_node_rank(node->in[1]));
    /* With a vector, memory is the limit, and one pass over whole numbers is best. */
    if (rows == 1 || columns == 1 || rank == TG_MAX_RANK)
        return node;

    int side = columns <= rows;
    tg_parts z = parts_of(ir, node->in[side]), w = parts_of(ir, node->in[!side]);
    tg_parts small = {stacked(ir, z.real, tg_ir_unary(ir, TG_OP_NEG, z.imag)),
                      stacked(ir, z.imag, z.real)};
    const tg_node *large = stacked(ir, w.real, w.imag);
    dot = over_layers(dot);
    if (fmax(rows, columns) < LOPSIDED * fmin(rows, columns) ||
        tg_greater(rank + 1, tg_node_rank(node)) >= TG_MAX_RANK)
        return joined(ir, (tg_parts){dot_with_side(ir, side, small.real, large, dot),
                                     dot_with_side(ir, side, small.imag, large, dot)});

    move_axes_back(&dot, side);
    const tg_node *layers =
        dot_with_side(ir, side, stacked(ir, small.real, small.imag), large, dot);
    const tg_node *parts[2];
    for (int i = 0; i < 2; i++)
        parts[i] =
            tg_ir_reshape(ir, tg_ir_narrow(ir, layers, starts[side], i, 1), node->type->shape);
    return joined(ir, (tg_parts){parts[0], parts[1]});
}

static bool treats_parts_alike(const tg_node *node)
{
    if (node->op == TG_OP_REDUCE)
        return node->attrs->reduce.combine == TG_OP_ADD;
    return tg_op_is(node->op, TG_VIEW) || node->op == TG_OP_GATHER;
}

static bool has_joined_operand(const tg_node *node)
{
    for (int i = 0; i < node->in_count; i++)
        if (node->in[i]->op == TG_OP_COMPLEX)
            return true;
    return false;
}

/* Inputs lie interleaved, and these two need not take them apart. */
static bool works_on_whole_numbers(const tg_node *node)
{
    return (node->op == TG_OP_ADD || node->op == TG_OP_MUL) && node->in[0]->op == TG_OP_PARAM &&
           node->in[1]->op == TG_OP_PARAM;
}

static const tg_node *lower_elementwise(tg_ir *ir, const tg_node *node)
{
    if (works_on_whole_numbers(node))
        return node;
    switch (node->op) {
    case TG_OP_COMPLEX:
        return node;
    case TG_OP_CAST:
        return lower_cast(ir, node->in[0], node->type->dtype);
    case TG_OP_REAL:
        return tg_ir_real(ir, node->in[0]);
    case TG_OP_IMAG:
        return tg_ir_imag(ir, node->in[0]);
    case TG_OP_EQ:
    case TG_OP_NE: {
        tg_parts holds = part_by_part(ir, node);
        return tg_ir_binary(ir, node->op == TG_OP_EQ ? TG_OP_AND : TG_OP_OR, holds.real,
                            holds.imag);
    }
    case TG_OP_ADD:
    case TG_OP_SUB:
    case TG_OP_NEG:
    case TG_OP_SELECT:
        return joined(ir, part_by_part(ir, node));
    default:
        return joined(ir, tg_complex_function(ir, node->op, parts_of(ir, node->in[0]),
                                              parts_of(ir, node->in[node->in_count - 1])));
    }
}

static const tg_node *lower(void *data, const tg_node *original, const tg_node *node)
{
    (void)original;
    tg_ir *ir = data;
    if (tg_op_is(node->op, TG_ELEMENTWISE))
        return is_complex(node) || is_complex(node->in[0]) ? lower_elementwise(ir, node) : node;
    if (!is_complex(node))
        return node;
    switch (node->op) {
    case TG_OP_CONSTANT:
        return tg_node_rank(node) ? node : lower_scalar(ir, node);
    case TG_OP_IOTA:
        return lower_cast(ir, positions(ir, TG_I64, node->type->shape, node->attrs->iota.axis),
                          node->type->dtype);
    case TG_OP_DOT:
        return lower_dot(ir, node);
    default:
        /* What is already interleaved is best moved and summed as it is. */
        return treats_parts_alike(node) && has_joined_operand(node)
                   ? joined(ir, part_by_part(ir, node))
                   : node;
    }
}

const tg_region *tg_lower_complex(tg_ir *ir, const tg_target *target, const tg_region *body)
{
    (void)target;
    return tg_rewrite(ir, body, lower, ir);
}
