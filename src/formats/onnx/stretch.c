#include "formats/onnx/stretch.h"

#include "api/graph.h"
#include "support/text.h"

#include <assert.h>

enum { MOST_OPERANDS = 3 };

typedef struct {
    const tg_ir *ir;
    tg_dim other;
    bool is_missing;
} search;

static tg_dim look_for(void *data, const tg_atom *symbol)
{
    search *s = data;
    s->is_missing |= !tg_expr_uses(s->ir, s->other, symbol->alone);
    return symbol->alone;
}

static bool has_symbol_beyond(tg_graph *g, tg_dim length, tg_dim other)
{
    search s = {&g->ir, other};
    tg_expr_map(&g->ir, &g->ir, length, look_for, &s);
    return s.is_missing;
}

/* Gives the lengths that meet on one axis the value to which they stretch. Those made of the same
 * symbols are left to be equal: exporters spell one length in many ways, and a stretch costs time.
 */
static void meet(tg_graph *g, tg_dim *const *lengths, int count)
{
    bool are_unrelated = false;
    tg_dim common = *lengths[0];
    for (int i = 1; i < count; i++) {
        tg_dim length = *lengths[i];
        are_unrelated |=
            has_symbol_beyond(g, length, *lengths[0]) || has_symbol_beyond(g, *lengths[0], length);
        if (tg_dim_lower_bound(g, common) <= 1)
            common = tg_dim_lower_bound(g, length) > 1 ? length : tg_dim_max(g, common, length);
    }
    for (int i = 0; i < count && are_unrelated; i++)
        if (tg_dim_lower_bound(g, *lengths[i]) <= 1)
            *lengths[i] = common;
}

/* Lengths that cannot pass 1 are left to the tensor calls. */
static void meet_shapes(tg_graph *g, tg_shape *shapes, int count, int matrix_axes)
{
    for (int back = matrix_axes + 1; back <= TG_MAX_RANK; back++) {
        tg_dim *lengths[MOST_OPERANDS];
        int meeting = 0;
        for (tg_shape *shape = shapes; shape < shapes + count; shape++)
            if (back <= shape->count && tg_dim_upper_bound(g, shape->at[shape->count - back]) > 1)
                lengths[meeting++] = &shape->at[shape->count - back];
        if (meeting > 1)
            meet(g, lengths, meeting);
    }
}

static void require_one_or(tg_graph *g, tg_dim length, tg_dim wanted)
{
    tg_ir *ir = &g->ir;
    const char *message = tg_format(&ir->arena, "the length %s must be 1 or %s to broadcast",
                                    tg_expr_text(ir, length), tg_expr_text(ir, wanted));
    tg_dim from_one = tg_expr_max(ir, tg_expr_sub(ir, length, 1), tg_expr_sub(ir, 1, length));
    tg_dim room = tg_expr_sub(ir, wanted, length);
    TG_PUSH(&ir->arena, g->requirements, (tg_requirement){room, message});
    TG_PUSH(&ir->arena, g->requirements,
            (tg_requirement){tg_expr_sub(ir, 0, tg_expr_min(ir, from_one, room)), message});
}

/* Each position reads itself, or else the only one. */
static tg_tensor *stretched_along(tg_tensor *x, int axis, tg_dim wanted)
{
    tg_graph *g = tg_graph_of(x);
    tg_dim length = tg_length(x, axis);
    require_one_or(g, length, wanted);
    tg_tensor *last = tg_from_dim(g, tg_dim_max(g, tg_dim_sub(g, length, 1), 0));
    return tg_take(x, tg_minimum(tg_iota(g, TG_I64, TG_SHAPE(wanted), 0), last), axis);
}

static tg_tensor *stretched(tg_tensor *x, const tg_shape *shape)
{
    for (int axis = 0; x && axis < shape->count; axis++)
        if (tg_length(x, axis) != shape->at[axis])
            x = stretched_along(x, axis, shape->at[axis]);
    return x;
}

void tg_onnx_stretch_operands(tg_tensor **operands, int count, int matrix_axes)
{
    assert(count <= MOST_OPERANDS);
    tg_shape shapes[MOST_OPERANDS];
    for (int i = 0; i < count; i++) {
        if (!operands[i])
            return;
        shapes[i] = tg_shape_of(operands[i]);
    }
    meet_shapes(tg_graph_of(operands[0]), shapes, count, matrix_axes);
    for (int i = 0; i < count; i++)
        operands[i] = stretched(operands[i], &shapes[i]);
}

tg_tensor *tg_onnx_broadcast(tg_tensor *x, tg_shape shape)
{
    tg_shape shapes[] = {tg_shape_of(x), shape};
    if (x)
        meet_shapes(tg_graph_of(x), shapes, TG_COUNT_OF(shapes), 0);
    return tg_broadcast(stretched(x, &shapes[0]), shapes[1]);
}
