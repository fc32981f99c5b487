/* User functions that build expressions. */
#include "api/conform.h"
#include "tgraph/elementwise.h"
#include "tgraph/tensor.h"

typedef struct {
    const char *name;
    tg_tensor *operands[2];
    int count;
    bool has_scalars;
    tg_unary_function *unary;
    tg_binary_function *binary;
    void *context;
} application;

static const tg_node *build_argument(tg_ir *ir, const tg_node **in, const tg_call *call)
{
    tg_promote_all(ir, in, call->count, call);
    tg_stretch_all(ir, in, call->count, call);
    return in[*(const int *)call->args];
}

/* A tensor of the function's own, so that what it writes in place stays inside. */
static tg_tensor *argument(const application *call, int index)
{
    return TG_RECORD(call->name, build_argument, call->operands, call->count, .args = &index,
                     .has_scalars = call->has_scalars);
}

static const tg_node *build_result(tg_ir *ir, const tg_node **in, const tg_call *call)
{
    const tg_shape *shape = call->args;
    if (!tg_ints_equal(&in[0]->type->shape, shape))
        tg_fail(TG_ERR_SHAPE, "the function returned this for operands of shape %s",
                tg_ints_text(ir, shape));
    return in[0];
}

static tg_tensor *call_function(tg_graph *g, const application *call)
{
    if (!call->unary && !call->binary)
        tg_graph_fail(g, TG_ERR_ARG, "%s: the function is NULL", call->name);
    tg_tensor *first = argument(call, 0), *result = NULL;
    if (!first)
        return NULL;

    tg_shape shape = tg_shape_of(first);
    if (call->unary)
        result = call->unary(first, call->context);
    else if (call->binary)
        result = call->binary(first, argument(call, 1), call->context);
    return TG_RECORD(call->name, build_result, TG_OPERANDS(result), .args = &shape, .graph = g);
}

static tg_tensor *apply(const application *call)
{
    tg_graph *g = tg_graph_of(call->operands[0] ? call->operands[0] : call->operands[1]);
    tg_scope_begin(g);
    tg_tensor *result = tg_keep(call_function(g, call));
    tg_scope_end(g);
    return result;
}

tg_tensor *tg_apply(tg_tensor *x, tg_unary_function *function, void *context)
{
    return apply(&(application){"apply", {x}, 1, .unary = function, .context = context});
}

tg_tensor *tg_apply_binary(tg_tensor *a, tg_tensor *b, tg_binary_function *function, void *context)
{
    return apply(&(application){"apply_binary", {a, b}, 2, .binary = function, .context = context});
}

tg_tensor *tg_apply_scalar(tg_tensor *x, double scalar, tg_binary_function *function, void *context)
{
    tg_tensor *operand = tg_scalar_operand("apply_scalar", x, scalar);
    tg_tensor *result = apply(&(application){"apply_scalar",
                                             {x, operand},
                                             2,
                                             .has_scalars = true,
                                             .binary = function,
                                             .context = context});
    tg_release(operand);
    return result;
}
