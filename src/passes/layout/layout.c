#include "passes/layout/layout.h"

#include "ir/walk.h"
#include "passes/estimate.h"
#include "passes/passes.h"
#include "support/numbers.h"

/* A reduction to few elements has too few tasks, unless it is done in parts. */
enum { FEW_RESULTS = 1024, PART_ELEMENTS = 1 << 14, MOST_PARTS = 64, SHORTEST_PART = 64 };

/* So is one across long rows, of which the prefetcher can follow only so many at once. */
enum { LONG_ROW = 512, STREAMS = 16 };

/* Each element of a concatenation chooses among its parts, so a wide one is done in steps. */
enum { WIDEST_CONCAT = 16 };

bool tg_is_known(const tg_layout *layout, const tg_node *node)
{
    return tg_map_get(&layout->constants, node) != NULL;
}

/* At most `most`, and a divisor of the length if there is one near that. */
static int64_t part_count(tg_dim length, int64_t most)
{
    for (int64_t parts = most; tg_is_number(length) && parts > most / 4; parts--)
        if (length % parts == 0)
            return parts;
    return most;
}

/* The outermost reduced axis that is long, or else the longest. */
static int axis_to_split(const tg_node *reduce)
{
    const tg_node *x = reduce->in[0];
    int axis = -1;
    TG_EACH (reduced, reduce->attrs->reduce.axes)
        if (axis < 0 || (tg_node_length(x, axis) < MOST_PARTS / 4 &&
                         tg_node_length(x, *reduced) > tg_node_length(x, axis)))
            axis = (int)*reduced;
    return axis;
}

static int64_t parts_wanted(tg_ir *ir, const tg_node *reduce, int axis)
{
    const tg_node *x = reduce->in[0];
    int64_t length = tg_node_length(x, axis), elements = tg_expr_product(ir, &x->type->shape);
    int64_t results = tg_expr_product(ir, &reduce->type->shape), row = 1;
    for (int i = axis + 1; i < tg_node_rank(x); i++)
        row *= tg_node_length(x, i);
    if (reduce->attrs->reduce.axes.count == 1 && row >= LONG_ROW &&
        elements > (int64_t)MOST_PARTS * PART_ELEMENTS / 4)
        return length / STREAMS;
    int64_t most = tg_lesser(tg_lesser(MOST_PARTS, elements / PART_ELEMENTS),
                             tg_lesser(length, elements / results / SHORTEST_PART));
    return results > FEW_RESULTS || (row == 1 && results >= most) ? 0 : most;
}

const tg_node *tg_reduce_in_parts(tg_ir *ir, const tg_node *reduce)
{
    const tg_reduce_attrs *attrs = &reduce->attrs->reduce;
    const tg_node *x = reduce->in[0];
    int axis = axis_to_split(reduce);
    if (axis < 0 || tg_node_rank(x) == TG_MAX_RANK || tg_type_bytes(ir, x->type) <= 0)
        return reduce;
    int64_t length = tg_node_length(x, axis), most = parts_wanted(ir, reduce, axis);
    if (most < 8)
        return reduce;

    int64_t parts = part_count(length, most), each = tg_ceil_div(length, parts);
    const tg_node *identity = tg_ir_identity(ir, attrs->combine, x->type->dtype);
    x = tg_ir_pad_axis(ir, x, identity, axis, 0, parts * each - length);

    tg_shape split = {};
    tg_axes within = {};
    int parts_axis = 0;
    for (int i = 0; i < tg_node_rank(x); i++) {
        if (i == axis) {
            parts_axis = split.count - within.count;
            tg_ints_push(&split, parts);
        }
        if (tg_ints_find(&attrs->axes, i) >= 0)
            tg_ints_push(&within, split.count);
        tg_ints_push(&split, i == axis ? each : tg_node_length(x, i));
    }
    const tg_node *partial = tg_ir_reduce(ir, attrs->combine, tg_ir_reshape(ir, x, split), within);
    return tg_ir_reduce(ir, attrs->combine, partial, TG_AXES(parts_axis));
}

static const tg_node *concat_in_steps(tg_ir *ir, const tg_node *concat)
{
    int count = concat->in_count, axis = concat->attrs->concat.axis;
    if (count <= WIDEST_CONCAT)
        return concat;
    const tg_node **parts = (const tg_node **)tg_arena_copy(
        &ir->arena, (const void *)concat->in, (size_t)count * sizeof(const tg_node *));
    while (count > WIDEST_CONCAT) {
        int joined = 0;
        for (int first = 0; first < count; first += WIDEST_CONCAT) {
            int width = (int)tg_lesser(WIDEST_CONCAT, count - first);
            parts[joined++] = tg_ir_stored(ir, tg_ir_concat(ir, parts + first, width, axis));
        }
        count = joined;
    }
    return tg_ir_concat(ir, parts, count, axis);
}

static const tg_node *rewrite(const tg_layout *layout, const tg_node *node)
{
    switch (node->op) {
    case TG_OP_CONV:
        return tg_conv_over_windows(layout, node);
    case TG_OP_DOT: {
        const tg_node *quick = tg_integer_dot(layout, node, tg_is_known(layout, node->in[1]));
        quick = quick ? quick : tg_quick_weight_gradient(layout, node);
        return quick ? quick : tg_dot_in_slabs(layout, node);
    }
    case TG_OP_REDUCE:
        return tg_reduce_in_parts(layout->ir, node);
    case TG_OP_CONCAT:
        return concat_in_steps(layout->ir, node);
    default:
        return node;
    }
}

static const tg_node *lay_out(void *data, const tg_node *original, const tg_node *rebuilt)
{
    (void)original;
    tg_layout *layout = data;
    bool known = rebuilt->op != TG_OP_PARAM && rebuilt->op != TG_OP_SIZE && rebuilt->type &&
                 tg_is_number(tg_type_bytes(layout->ir, rebuilt->type));
    for (int i = 0; i < rebuilt->in_count; i++)
        known = known && tg_is_known(layout, rebuilt->in[i]);
    const tg_node *replacement = rewrite(layout, rebuilt);
    if (known)
        tg_map_put(&layout->ir->arena, &layout->constants, replacement, replacement);
    return replacement;
}

const tg_region *tg_assign_layouts(tg_ir *ir, const tg_target *target, const tg_region *body)
{
    tg_note_batch_symbols(ir, body);
    return tg_rewrite(ir, body, lay_out, &(tg_layout){ir, target});
}
