/* Gather and scatter are each other's adjoints. */
#include "passes/autodiff/cofactors.h"
#include "passes/autodiff/rules.h"

/* The elements that a gather or a scatter reaches. */
typedef struct {
    tg_ir *ir;
    tg_axes follows;
    const tg_node *const *indices;
    int count;
    const tg_shape *shape;
} places;

static const tg_node *put(const places *p, const tg_node *x, const tg_node *updates,
                          tg_scatter_mode mode)
{
    const tg_node **in = TG_NEW(&p->ir->arena, const tg_node *, 2 + p->count);
    in[0] = x;
    in[1] = updates;
    for (int i = 0; i < p->count; i++)
        in[2 + i] = p->indices[i];
    return tg_ir_node(p->ir, TG_OP_SCATTER, &(tg_scatter_attrs){p->follows, mode}, in,
                      2 + p->count);
}

static const tg_node *take(const places *p, const tg_node *x)
{
    const tg_node **in = TG_NEW(&p->ir->arena, const tg_node *, 1 + p->count);
    in[0] = x;
    for (int i = 0; i < p->count; i++)
        in[1 + i] =
            tg_ir_broadcast(p->ir, p->indices[i], *p->shape, tg_ints_span(0, p->shape->count));
    return tg_ir_node(p->ir, TG_OP_GATHER, &(tg_gather_attrs){p->follows}, in, 1 + p->count);
}

/* Where each row gives one element, as in picking a label's score, none collide, and a comparison
 * that fuses does the scatter's work. NULL for any other gather. */
static const tg_node *one_in_each_row(const places *p, const tg_node *x, const tg_node *g)
{
    tg_ir *ir = p->ir;
    tg_axes rows = {};
    for (int axis = 0; axis < p->shape->count; axis++) {
        int source = tg_ints_find(&p->follows, axis);
        if (source < 0 || tg_node_length(x, source) != p->shape->at[axis])
            return NULL;
        tg_ints_push(&rows, source);
    }
    if (rows.count + p->count != p->follows.count)
        return NULL;

    g = along(ir, g, x, rows);
    for (int axis = 0, next = 0; axis < p->follows.count; axis++) {
        if (p->follows.at[axis] >= 0)
            continue;
        tg_dtype dtype = tg_position_dtype(ir, tg_node_length(x, axis));
        const tg_node *index = along(ir, tg_ir_cast(ir, p->indices[next++], dtype), x, rows);
        g = only_where(ir, equal(ir, index, positions(ir, dtype, x->type->shape, axis)), g);
    }
    return g;
}

static const tg_node *gather_adjoint(tg_ir *ir, const tg_node *node, const tg_node *g, int index)
{
    const tg_node *x = node->in[index];
    places p = {ir, node->attrs->gather.follows, node->in + 1, node->in_count - 1,
                &node->type->shape};
    const tg_node *selected = one_in_each_row(&p, x, g);
    return selected ? selected : put(&p, number(ir, x, 0), g, TG_SCATTER_ADD);
}

const tg_gradient_rule tg_gradient_of_gather = {gather_adjoint};

/* Of the updates of one element, only the last counts. */
static const tg_node *to_last_update(const places *p, const tg_node *g)
{
    tg_ir *ir = p->ir;
    const tg_node *flat = positions(ir, TG_I64, TG_SHAPE(tg_expr_product(ir, p->shape)), 0);
    const tg_node *turn = tg_ir_reshape(ir, flat, *p->shape);
    const tg_node *none = tg_ir_filled(ir, tg_ir_type(ir, TG_I64, &g->type->shape), 0);
    const tg_node *last = take(p, put(p, none, turn, TG_SCATTER_REPLACE));
    return only_where(ir, equal(ir, last, turn), take(p, g));
}

static const tg_node *to_factors(const places *p, const tg_node *node, const tg_node *g)
{
    tg_ir *ir = p->ir;
    return times(ir, take(p, times(ir, g, node->in[0])),
                 tg_scatter_cofactors(ir, node, p->indices));
}

/* Those that tie share equally. */
static const tg_node *to_extremes(const places *p, const tg_node *node, const tg_node *g, int index)
{
    tg_ir *ir = p->ir;
    tg_dtype dtype = g->type->dtype;
    const tg_node *stays = equal(ir, node->in[0], node);
    const tg_node *wins = equal(ir, node->in[1], take(p, node));
    const tg_node *ties =
        put(p, tg_ir_cast(ir, stays, dtype), tg_ir_cast(ir, wins, dtype), TG_SCATTER_ADD);
    const tg_node *share = over(ir, g, ties);
    return index ? times(ir, tg_ir_cast(ir, wins, dtype), take(p, share))
                 : times(ir, tg_ir_cast(ir, stays, dtype), share);
}

static const tg_node *scatter_adjoint(tg_ir *ir, const tg_node *node, const tg_node *g, int index)
{
    const tg_scatter_attrs *scatter = &node->attrs->scatter;
    const tg_node *updates = node->in[1];
    const tg_node *indices[TG_MAX_RANK] = {};
    for (int axis = 0, i = 0; axis < scatter->follows.count; axis++) {
        if (scatter->follows.at[axis] >= 0)
            continue;
        const tg_node *given = node->in[2 + i];
        indices[i++] =
            scatter->from_end ? tg_ir_wrapped(ir, given, tg_node_length(node, axis)) : given;
    }
    places p = {ir, scatter->follows, indices, node->in_count - 2, &updates->type->shape};
    switch (scatter->mode) {
    case TG_SCATTER_ADD:
        return index ? take(&p, g) : g;
    case TG_SCATTER_REPLACE:
        return index ? to_last_update(&p, g) : put(&p, g, number(ir, updates, 0), scatter->mode);
    case TG_SCATTER_MUL:
        return index ? to_factors(&p, node, g) : put(&p, g, updates, scatter->mode);
    default:
        return to_extremes(&p, node, g, index);
    }
}

const tg_gradient_rule tg_gradient_of_scatter = {scatter_adjoint};

static const tg_node *slice_at_offsets(tg_ir *ir, const tg_node *node, const tg_node *g)
{
    const tg_update_slice_attrs *update = &node->attrs->update_slice;
    const tg_shape *shape = &node->in[1]->type->shape;
    tg_slice_attrs fixed = {*shape, update->start, tg_ints_filled(shape->count, 1)};
    const tg_node *indices[TG_MAX_RANK];
    places p = {ir, tg_ints_span(0, shape->count), indices, 0, shape};
    for (int axis = 0; axis < shape->count; axis++) {
        int moved = tg_ints_find(&update->moved, axis);
        if (moved < 0)
            continue;
        fixed.shape.at[axis] = tg_expr_sub(ir, tg_node_length(g, axis), update->start.at[axis]);
        p.follows.at[axis] = -1;
        const tg_node *step = positions(ir, TG_I64, *shape, axis);
        indices[p.count++] = plus(ir, step, along(ir, node->in[2 + moved], step, TG_NO_INTS));
    }
    g = tg_ir_slice(ir, g, fixed);
    return p.count ? take(&p, g) : g;
}

static const tg_node *update_slice_adjoint(tg_ir *ir, const tg_node *node, const tg_node *g,
                                           int index)
{
    if (index)
        return slice_at_offsets(ir, node, g);
    const tg_node *in[2 + TG_MAX_RANK] = {g, number(ir, node->in[1], 0)};
    for (int i = 2; i < node->in_count; i++)
        in[i] = node->in[i];
    return tg_ir_with_inputs(ir, node, in);
}

const tg_gradient_rule tg_gradient_of_update_slice = {update_slice_adjoint};
