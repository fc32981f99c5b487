#include "tgraph/in_place.h"

#include "api/conform.h"
#include "api/failed_writes.h"
#include "api/gradients/variable.h"
#include "api/journal.h"
#include "ir/build.h"
#include "tgraph/foreign.h"
#include "tgraph/nn.h"
#include "tgraph/tensor.h"

#include <string.h>

/* Takes `x`, which has the type of `step`, back to the arrangement of that step's operand. */
static const tg_node *undo_step(tg_ir *ir, const tg_node *step, const tg_node *x)
{
    const tg_shape *before = &step->in[0]->type->shape;
    if (step->op == TG_OP_TRANSPOSE)
        return tg_ir_transpose(ir, x, tg_axes_inverse(&step->attrs->transpose.order));

    if (step->op == TG_OP_BROADCAST) {
        if (tg_expr_product(ir, before) != tg_expr_product(ir, &step->type->shape))
            tg_fail(TG_ERR_ARG, "the destination is a view that repeats %s over %s",
                    tg_ints_text(ir, before), tg_ints_text(ir, &step->type->shape));
        const tg_axes *landed = &step->attrs->broadcast.axes;
        tg_axes added = tg_axes_other(landed, tg_node_rank(step));
        x = tg_ir_transpose(ir, x, tg_ints_join(landed, &added));
    }
    return tg_ir_reshape(ir, x, *before);
}

static const tg_region *inverse_of(tg_ir *ir, const tg_region *view)
{
    const tg_node *param = tg_ir_param(ir, 0, view->results.at[0]->type), *x = param;
    for (const tg_node *step = view->results.at[0]; step->op != TG_OP_PARAM; step = step->in[0])
        x = undo_step(ir, step, x);
    return tg_ir_region(ir, (tg_nodes){&param, 1}, (tg_nodes){&x, 1});
}

typedef struct {
    tg_tensor *destination;
    tg_tensor *carrier; /* a temporary, whose value is handed from view to base */
} transfer;

static void write_through_views(void *data)
{
    const transfer *write = data;
    tg_tensor *x = write->destination, *carrier = write->carrier;
    tg_graph *g = x->graph;
    for (; x->base; x = x->base)
        tg_handle_bind(
            carrier, tg_value_pending(&g->values, inverse_of(&g->ir, x->view), 0, &carrier->value));
    if (g->journal && x->changed_at <= g->journal->since)
        tg_journal_add(g->journal, x);
    if (!g->journal)
        x->training_runs = tg_training_runs(g);
    tg_handle_unlist(x);
    LIST_INSERT_HEAD(&g->written, x, written);
    x->is_listed = true;

    tg_value *replaced = x->value->kind == TG_VALUE_DATA ? x->value : x->value->predecessor;
    tg_keep_fallback(x, carrier->value);
    tg_handle_bind(x, tg_value_retain(carrier->value));
    x->changed_at = ++g->writes;
    if (x->variable)
        tg_variable_restart(x);
    x->value->predecessor = replaced;
    x->value->written_to = x;
    x->value->written_at = g->writes;
}

static const tg_node *build_same_type(tg_ir *ir, const tg_node **in, const tg_call *call)
{
    (void)call;
    const tg_type *kept = in[0]->type, *given = in[1]->type;
    if (given->dtype != kept->dtype)
        tg_fail(TG_ERR_DTYPE, "the dtype of the destination cannot become %s",
                tg_dtype_name(given->dtype));

    bool fits = given->shape.count == kept->shape.count;
    for (int i = 0; fits && i < kept->shape.count; i++)
        fits = tg_may_be_equal(ir, given->shape.at[i], kept->shape.at[i]);
    if (!fits)
        tg_fail(TG_ERR_SHAPE, "the shape of the destination cannot become %s",
                tg_ints_text(ir, &given->shape));
    return tg_refined(ir, in[1], &kept->shape);
}

static tg_tensor *assign(const char *name, tg_tensor *x, tg_tensor *source)
{
    transfer write = {x, TG_RECORD(name, build_same_type, TG_OPERANDS(x, source))};
    tg_status status = tg_graph_try(tg_graph_of(write.carrier), name, write_through_views, &write);
    tg_release(write.carrier);
    return status ? NULL : x;
}

tg_tensor *tg_assign(tg_tensor *x, tg_tensor *source)
{
    return assign("assign", x, source);
}

/* Assigns the result of the plain form of the call `name`. `was_sound` tells whether an error in
 * the graph is that call's, which then gets the name that the user wrote. */
static tg_tensor *assign_result(const char *name, tg_tensor *x, bool was_sound, tg_tensor *result)
{
    if (was_sound && !result) {
        tg_error *error = &x->graph->error;
        size_t plain_length = strlen(name) - 1;
        if (!strncmp(error->message, name, plain_length) &&
            strchr("(:", error->message[plain_length]))
            tg_set_error(error, error->status, "%s%s", name, error->message + plain_length);
    }
    tg_tensor *written = assign(name, x, result);
    tg_release(result);
    return written;
}

/* NOLINTBEGIN(bugprone-macro-parentheses): it takes the pointer type for a product */
#define IN_PLACE(name, parameters, arguments)                               \
    tg_tensor *tg_##name##_ parameters                                      \
    {                                                                       \
        bool was_sound = tg_graph_status(tg_graph_of(x)) == TG_OK;          \
        return assign_result(#name "_", x, was_sound, tg_##name arguments); \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

/* clang-format off */
#define UNARY(name) IN_PLACE(name, (tg_tensor *x), (x))
#define BINARY(name)                                             \
    IN_PLACE(name, (tg_tensor *x, tg_tensor *other), (x, other)) \
    IN_PLACE(name##_scalar, (tg_tensor *x, double scalar), (x, scalar))

BINARY(add) BINARY(sub) BINARY(mul) BINARY(div) BINARY(pow) BINARY(maximum) BINARY(minimum)

UNARY(neg) UNARY(abs) UNARY(sign) UNARY(floor) UNARY(ceil) UNARY(round)
UNARY(exp) UNARY(expm1) UNARY(log) UNARY(log1p) UNARY(sin) UNARY(cos) UNARY(tanh) UNARY(erf)
UNARY(sqrt) UNARY(rsqrt) UNARY(square) UNARY(reciprocal)
UNARY(relu) UNARY(sigmoid) UNARY(silu) UNARY(gelu) UNARY(gelu_tanh)

IN_PLACE(leaky_relu, (tg_tensor *x, double slope), (x, slope))
IN_PLACE(clamp, (tg_tensor *x, tg_tensor *low, tg_tensor *high), (x, low, high))
IN_PLACE(clamp_scalar, (tg_tensor *x, double low, double high), (x, low, high))
IN_PLACE(affine, (tg_tensor *x, double scale, double shift), (x, scale, shift))
IN_PLACE(apply, (tg_tensor *x, tg_unary_function *function, void *context), (x, function, context))
IN_PLACE(apply_binary,
         (tg_tensor *x, tg_tensor *other, tg_binary_function *function, void *context),
         (x, other, function, context))
IN_PLACE(apply_scalar, (tg_tensor *x, double scalar, tg_binary_function *function, void *context),
         (x, scalar, function, context))
    IN_PLACE(apply_c, (tg_tensor *x, const tg_c_kernel *kernel), (x, kernel))
IN_PLACE(apply_c_binary, (tg_tensor *x, tg_tensor *other, const tg_c_kernel *kernel),
         (x, other, kernel))
IN_PLACE(apply_c_scalar, (tg_tensor *x, double scalar, const tg_c_kernel *kernel),
         (x, scalar, kernel))
    /* clang-format on */
