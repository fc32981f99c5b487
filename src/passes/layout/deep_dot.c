/* A tile runs through the whole depth of a contraction. Where that is more than a cache holds,
 * the depth is cut into slabs, which become a batch whose products are summed afterwards. */
#include "passes/layout/layout.h"

#include "passes/estimate.h"
#include "support/numbers.h"

/* With fewer rows or columns than this, an operand is not read often enough to matter. */
static const double FEW = 12;

/* So few results are a single task, unless there are slabs to share out. */
static const double ONE_TILE = 512;

/* Or the time to compile would grow with the depth. */
enum { MOST_DIVISORS_TRIED = 1 << 16 };

typedef struct {
    const tg_node *node;
    tg_axes *contract, *batch;
} operand;

/* Makes the outer part, of length `slabs`, of one contracted axis a batch axis, behind those of
 * earlier `splits`. */
static void split_axis(tg_ir *ir, operand *x, int contracted, int64_t slabs, int splits)
{
    int64_t axis = x->contract->at[contracted];
    tg_shape shape = {};
    for (int i = 0; i < tg_node_rank(x->node); i++) {
        if (i == axis)
            tg_ints_push(&shape, slabs);
        tg_ints_push(&shape,
                     i == axis ? tg_node_length(x->node, i) / slabs : tg_node_length(x->node, i));
    }
    x->node = tg_ir_reshape(ir, x->node, shape);
    TG_EACH (other, *x->contract)
        *other += *other >= axis;
    TG_EACH (other, *x->batch)
        *other += *other > axis;
    tg_axes earlier = tg_ints_span(0, splits), later = tg_ints_span(splits, x->batch->count);
    tg_axes batch = tg_ints_pick(x->batch, &earlier), rest = tg_ints_pick(x->batch, &later);
    tg_ints_push(&batch, axis);
    *x->batch = tg_ints_join(&batch, &rest);
}

static double free_elements(const tg_ir *ir, const operand *x)
{
    tg_axes free = tg_axes_free(x->batch, x->contract, tg_node_rank(x->node));
    tg_shape shape = tg_ints_pick(&x->node->type->shape, &free);
    return tg_likely_elements(ir, &shape);
}

/* A divisor of `length` that is `wanted` or somewhat more; 1 if none is found. */
static int64_t slab_count(int64_t length, int64_t wanted)
{
    int64_t slabs = wanted < length ? wanted : length;
    int64_t last = wanted + tg_lesser(3 * wanted, MOST_DIVISORS_TRIED);
    while (length % slabs && slabs < last)
        slabs++;
    return length % slabs ? 1 : slabs;
}

const tg_node *tg_dot_in_slabs(const tg_layout *layout, const tg_node *node)
{
    tg_ir *ir = layout->ir;
    tg_dot_attrs dot = node->attrs->dot;
    operand sides[] = {{node->in[0], &dot.lhs_contract, &dot.lhs_batch},
                       {node->in[1], &dot.rhs_contract, &dot.rhs_batch}};
    tg_shape lengths = tg_ints_pick(&node->in[0]->type->shape, &dot.lhs_contract);
    int64_t depth = tg_expr_product(ir, &lengths);
    /* A slab of a panel, and of some dozens of rows, then stays in the second cache. */
    int64_t slab_depth = layout->target->l2_bytes / 128 / (int64_t)tg_dtype_size(node->type->dtype);
    double rows = free_elements(ir, &sides[0]), columns = free_elements(ir, &sides[1]);
    bool is_deep = depth > 2 * slab_depth && !dot.diagonal.count && columns > 1 &&
                   (rows >= FEW || (rows > 1 && rows * columns <= ONE_TILE));

    int added = 0;
    for (int i = 0; is_deep && i < lengths.count && depth > slab_depth * 3 / 2; i++) {
        int64_t slabs = slab_count(lengths.at[i], tg_ceil_div(depth, slab_depth));
        int rank = (int)tg_greater(tg_node_rank(sides[0].node), tg_node_rank(sides[1].node));
        if (slabs == 1 || tg_greater(rank, tg_node_rank(node) + added) + 2 > TG_MAX_RANK)
            continue;
        split_axis(ir, &sides[0], i, slabs, added);
        split_axis(ir, &sides[1], i, slabs, added);
        depth /= slabs;
        added++;
    }
    const tg_node *products =
        tg_packed_dot(layout, sides[0].node, sides[1].node, &dot, tg_is_known(layout, node->in[1]));
    return added ? tg_ir_reduce(ir, TG_OP_ADD, products, tg_ints_span(0, added)) : products;
}
