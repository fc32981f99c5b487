#include "passes/constants.h"

#include "ir/build.h"
#include "ir/element.h"
#include "ir/fields.h"
#include "ir/interpret.h"
#include "ir/regions.h"
#include "ir/walk.h"
#include "support/limits.h"
#include "support/numbers.h"

static bool are_numbers(const tg_ints *dims)
{
    TG_EACH (dim, *dims)
        if (!tg_is_number(*dim))
            return false;
    return true;
}

static bool is_static_call(const tg_call_c_attrs *call)
{
    TG_EACH (argument, call->signature->params)
        if (!are_numbers(&(*argument)->type->shape))
            return false;
    return !call->impure;
}

/* Whether the node itself reads no parameter and no symbol, and the interpreter knows it. */
static bool is_static(const tg_node *node)
{
    const tg_function *function = tg_function_called(node);
    if (node->op == TG_OP_PARAM || node->op == TG_OP_FRESH_KEY || tg_op_is(node->op, TG_MODULE) ||
        (function && !function->address))
        return false;
    if (node->op == TG_OP_CALL_C)
        return is_static_call(&node->attrs->call_c);
    if (!node->type || !are_numbers(&node->type->shape))
        return false;
    TG_EACH (field, *tg_op_fields(node->op)) {
        if (field->kind == TG_FIELD_DIM &&
            !tg_is_number(TG_FIELD(const tg_dim, node->attrs, field)))
            return false;
        if (field->kind == TG_FIELD_DIMS &&
            !are_numbers(&TG_FIELD(const tg_ints, node->attrs, field)))
            return false;
    }
    return true;
}

static const tg_constness *learn(tg_constants *constants, const tg_node *node)
{
    static const tg_constness variable = {};
    if (!is_static(node))
        return &variable;

    int64_t count = node->type ? tg_expr_product(constants->ir, &node->type->shape) : 0;
    tg_constness facts = {.is_constant = true, .count = count, .peak = count};
    for (int i = 0; i < node->in_count; i++) {
        const tg_constness *input = tg_map_get(&constants->known, node->in[i]);
        if (!input->is_constant)
            return &variable;
        facts.depth = (int)tg_greater(facts.depth, input->depth + 1);
        facts.peak = tg_greater(facts.peak, input->peak);
        facts.source = node->op == TG_OP_CONCAT ? tg_lesser(facts.source + input->source, count)
                                                : tg_greater(facts.source, input->source);
        facts.given = tg_greater(facts.given, input->given);
    }
    if (node->op == TG_OP_CONSTANT)
        facts.given = count;
    if (tg_interpreter_steps(node) > tg_allowed_steps((double)facts.given))
        return &variable;
    if (node->op == TG_OP_CONSTANT || node->op == TG_OP_BUFFER)
        facts.source = tg_greater(facts.source, count);
    return tg_arena_copy(&constants->ir->arena, &facts, sizeof facts);
}

static bool is_known(void *data, const tg_node *node)
{
    const tg_constants *constants = data;
    return tg_map_get(&constants->known, node);
}

static void remember(tg_constants *constants, const tg_node *node)
{
    if (!is_known(constants, node))
        tg_map_put(&constants->ir->arena, &constants->known, node, learn(constants, node));
}

const tg_constness *tg_constness_of(tg_constants *constants, const tg_node *node)
{
    for (int i = 0; i < node->in_count; i++) {
        if (is_known(constants, node->in[i]))
            continue;
        const tg_node *input = node->in[i];
        tg_order order = tg_order_within(constants->ir, (tg_nodes){&input, 1}, is_known, constants);
        TG_EACH (beneath, order)
            remember(constants, *beneath);
    }
    remember(constants, node);
    return tg_map_get(&constants->known, node);
}

typedef struct {
    tg_ir *ir;
    tg_nodes nodes, values;
} evaluation;

static void evaluate(tg_arena *scratch, void *data)
{
    evaluation *job = data;
    tg_blob **blobs = tg_evaluate(job->ir, scratch, job->nodes, (tg_bindings){});
    for (int i = 0; i < job->nodes.count; i++)
        TG_PUSH(&job->ir->arena, job->values,
                tg_ir_constant(job->ir, job->nodes.at[i]->type, blobs[i]));
}

tg_nodes tg_evaluate_constants(tg_ir *ir, tg_nodes nodes)
{
    evaluation job = {ir, nodes};
    tg_error error;
    if (tg_try_in_arena(&error, evaluate, &job))
        tg_fail(error.status, "while folding constants: %s", error.message);
    return job.values;
}

bool tg_is_uniform(const tg_node *node, double *value)
{
    if (node->op == TG_OP_BROADCAST)
        node = node->in[0];
    if (node->op != TG_OP_CONSTANT || tg_node_rank(node) ||
        !tg_dtype_is(node->type->dtype, TG_ORDERED))
        return false;
    *value = tg_element_get(node->type->dtype, node->attrs->constant.data->bytes, 0);
    return true;
}
