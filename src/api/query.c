/* What can be asked of a tensor without computing it. */
#include "api/arrange.h"
#include "api/check.h"
#include "api/conform.h"
#include "api/handle.h"
#include "ir/build.h"
#include "tgraph/shape.h"
#include "tgraph/tensor.h"

static const tg_type *type_of(const tg_tensor *x)
{
    static const tg_type none = {TG_DTYPE_COUNT};
    return x && x->value ? x->value->type : &none;
}

tg_graph *tg_graph_of(const tg_tensor *x)
{
    return x ? x->graph : NULL;
}

tg_dtype tg_dtype_of(const tg_tensor *x)
{
    return type_of(x)->dtype;
}

tg_shape tg_shape_of(const tg_tensor *x)
{
    return type_of(x)->shape;
}

int tg_rank(const tg_tensor *x)
{
    return type_of(x)->shape.count;
}

/* A question whose answer is a list, and that may fail. */
typedef struct question {
    tg_ints (*answer)(tg_ir *ir, const struct question *asked);
    const tg_tensor *x;
    const tg_shape *shapes;
    int number;
    tg_graph *graph;
    tg_ints result;
} question;

static void answer(void *data)
{
    question *asked = data;
    if (asked->x)
        tg_handle_check(asked->graph, asked->x);
    asked->result = asked->answer(&asked->graph->ir, asked);
}

/* Answers even if the graph holds an error, which then stays the first. */
static tg_ints ask(const char *name, question asked)
{
    if (asked.x)
        asked.graph = asked.x->graph;
    tg_error error;
    if (asked.graph && tg_try(&error, answer, &asked))
        tg_graph_fail(asked.graph, error.status, "%s: %s", name, error.message);
    return asked.result;
}

static tg_ints answer_length(tg_ir *ir, const question *asked)
{
    (void)ir;
    return TG_INTS(type_of(asked->x)->shape.at[tg_checked_axis(asked->number, tg_rank(asked->x))]);
}

tg_dim tg_length(const tg_tensor *x, int axis)
{
    return ask("length", (question){answer_length, x, .number = axis}).at[0];
}

static tg_ints answer_element_count(tg_ir *ir, const question *asked)
{
    return TG_INTS(tg_expr_product(ir, &type_of(asked->x)->shape));
}

tg_dim tg_element_count(const tg_tensor *x)
{
    return ask("element_count", (question){answer_element_count, x}).at[0];
}

static tg_ints answer_broadcast_shapes(tg_ir *ir, const question *asked)
{
    if (asked->number < 0 || (asked->number && !asked->shapes))
        tg_fail(TG_ERR_ARG, "there is no list of %d shapes", asked->number);
    tg_shape common = {};
    for (int i = 0; i < asked->number; i++)
        common =
            tg_common_shape(ir, &common, &tg_checked_type(ir, TG_U8, &asked->shapes[i])->shape);
    return common;
}

tg_shape tg_broadcast_shapes(tg_graph *g, const tg_shape *shapes, int count)
{
    return ask("broadcast_shapes", (question){answer_broadcast_shapes, NULL, shapes, count, g});
}

static tg_ints answer_padded_shape(tg_ir *ir, const question *asked)
{
    (void)ir;
    if (asked->number < tg_rank(asked->x) || asked->number > TG_MAX_RANK)
        tg_fail(TG_ERR_ARG, "the rank %d is outside %d to %d", asked->number, tg_rank(asked->x),
                TG_MAX_RANK);
    return tg_ones_before(&type_of(asked->x)->shape, asked->number);
}

tg_shape tg_padded_shape(const tg_tensor *x, int rank)
{
    return ask("padded_shape", (question){answer_padded_shape, x, .number = rank});
}

/* From the last axis to the first, new axes use up runs of old ones that step evenly. */
static tg_ints reshaped_strides(tg_ir *ir, const tg_shape *from, const tg_ints *strides,
                                const tg_shape *to)
{
    tg_ints result = {to->count};
    tg_dim step = 1, run = 1, used = 1;
    int old = from->count - 1;
    for (int axis = to->count - 1; axis >= 0; axis--) {
        if (used == run && to->at[axis] != 1) {
            for (run = used = 1; old >= 0; old--) {
                if (run == 1)
                    step = strides->at[old];
                else if (from->at[old] != 1 && strides->at[old] != tg_expr_mul(ir, step, run))
                    break;
                run = tg_expr_mul(ir, run, from->at[old]);
            }
        }
        result.at[axis] = tg_expr_mul(ir, step, used);
        used = tg_expr_mul(ir, used, to->at[axis]);
    }
    return used == run && old < 0 ? result : tg_dense_strides(ir, to);
}

static tg_ints strides_after_step(tg_ir *ir, const tg_node *step, const tg_ints *strides)
{
    const tg_shape *from = &step->in[0]->type->shape, *to = &step->type->shape;
    if (step->op == TG_OP_TRANSPOSE)
        return tg_ints_pick(strides, &step->attrs->transpose.order);
    if (step->op == TG_OP_RESHAPE)
        return reshaped_strides(ir, from, strides, to);
    if (step->op == TG_OP_REFINE)
        return *strides;

    tg_ints result = tg_ints_filled(to->count, 0);
    for (int i = 0; i < from->count; i++) {
        int64_t axis = step->attrs->broadcast.axes.at[i];
        if (from->at[i] == to->at[axis])
            result.at[axis] = strides->at[i];
    }
    return result;
}

/* A view is at most two steps from its parameter. */
static tg_ints strides_after_view(tg_ir *ir, const tg_node *view, tg_ints strides)
{
    if (view->op == TG_OP_PARAM)
        return strides;
    strides = strides_after_view(ir, view->in[0], strides);
    return strides_after_step(ir, view, &strides);
}

static tg_ints answer_strides(tg_ir *ir, const question *asked)
{
    const tg_tensor *base = tg_handle_lineage((tg_tensor *)asked->x);
    tg_ints strides = tg_dense_strides(ir, &type_of(base)->shape);
    for (const tg_tensor *view = base->heir; view; view = view->heir)
        strides = strides_after_view(ir, view->view->results.at[0], strides);
    return strides;
}

tg_ints tg_strides_of(const tg_tensor *x)
{
    return ask("strides_of", (question){answer_strides, x});
}

static tg_ints answer_broadcast_strides(tg_ir *ir, const question *asked)
{
    const tg_type *from = type_of(asked->x), *to = tg_checked_type(ir, from->dtype, asked->shapes);
    const tg_node *view = tg_stretched(ir, tg_ir_param(ir, 0, from), &to->shape);
    return strides_after_view(ir, view, answer_strides(ir, asked));
}

tg_ints tg_broadcast_strides(const tg_tensor *x, tg_shape shape)
{
    /* NOLINTNEXTLINE(clang-analyzer-core.StackAddressEscape): the answer holds only integers */
    return ask("broadcast_strides", (question){answer_broadcast_strides, x, &shape});
}
