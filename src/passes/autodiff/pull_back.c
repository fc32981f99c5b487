/* The sweep from outputs back to inputs, and the table of rules. */
#include "ir/walk.h"
#include "passes/autodiff/rules.h"
#include "passes/halves.h"

#include <assert.h>

/* A module op without a row is differentiated through its lowering. */
static const struct {
    tg_adjoint *adjoint;
    tg_stand_in *stand_in; /* tried first */
    tg_joint_adjoint *joint;
} rules[TG_OP_COUNT] = {
    [TG_OP_ADD] = {tg_adjoint_copy},
    [TG_OP_SUB] = {tg_adjoint_sub},
    [TG_OP_MUL] = {tg_adjoint_mul},
    [TG_OP_DIV] = {tg_adjoint_div},
    [TG_OP_REM] = {tg_adjoint_rem},
    [TG_OP_POW] = {tg_adjoint_pow},
    [TG_OP_MAXIMUM] = {tg_adjoint_extremum},
    [TG_OP_MINIMUM] = {tg_adjoint_extremum},
    [TG_OP_SELECT] = {tg_adjoint_select},
    [TG_OP_CAST] = {tg_adjoint_cast},
    [TG_OP_NEG] = {tg_adjoint_neg},
    [TG_OP_ABS] = {tg_adjoint_abs},
    [TG_OP_FLOOR] = {tg_adjoint_flat},
    [TG_OP_CEIL] = {tg_adjoint_flat},
    [TG_OP_ROUND] = {tg_adjoint_flat},
    [TG_OP_SQRT] = {tg_adjoint_sqrt},
    [TG_OP_EXP] = {tg_adjoint_exp},
    [TG_OP_EXPM1] = {tg_adjoint_expm1},
    [TG_OP_LOG] = {tg_adjoint_log},
    [TG_OP_LOG1P] = {tg_adjoint_log1p},
    [TG_OP_SIN] = {tg_adjoint_sin},
    [TG_OP_COS] = {tg_adjoint_cos},
    [TG_OP_TANH] = {tg_adjoint_tanh},
    [TG_OP_SIGMOID] = {tg_adjoint_sigmoid},
    [TG_OP_ERF] = {tg_adjoint_erf},
    [TG_OP_ATAN2] = {tg_adjoint_atan2},
    [TG_OP_HYPOT] = {tg_adjoint_hypot},
    [TG_OP_REAL] = {tg_adjoint_part},
    [TG_OP_IMAG] = {tg_adjoint_part},
    [TG_OP_COMPLEX] = {tg_adjoint_complex},

    [TG_OP_BROADCAST] = {tg_adjoint_broadcast},
    [TG_OP_RESHAPE] = {tg_adjoint_reshape},
    [TG_OP_REFINE] = {tg_adjoint_reshape},
    [TG_OP_TRANSPOSE] = {tg_adjoint_transpose},
    [TG_OP_SLICE] = {tg_adjoint_slice},
    [TG_OP_WINDOW] = {tg_adjoint_window},
    [TG_OP_PAD] = {tg_adjoint_pad},
    [TG_OP_CONCAT] = {.joint = tg_adjoint_concat},

    [TG_OP_GATHER] = {tg_adjoint_gather},
    [TG_OP_SCATTER] = {tg_adjoint_scatter},
    [TG_OP_UPDATE_SLICE] = {tg_adjoint_update_slice},
    [TG_OP_REDUCE] = {tg_adjoint_reduce, tg_product_by_axis},
    [TG_OP_CUMULATIVE] = {tg_adjoint_cumsum, tg_cumulative_stand_in},
    [TG_OP_DOT] = {tg_adjoint_dot},
    [TG_OP_CONV] = {tg_adjoint_conv},

    [TG_OP_BUFFER] = {tg_adjoint_copy},
    [TG_OP_KERNEL] = {.joint = tg_adjoint_kernel},
    [TG_OP_CHECK] = {tg_adjoint_copy},
    [TG_OP_APPLY_C] = {tg_adjoint_apply_c},
    [TG_OP_COND] = {.joint = tg_adjoint_cond},
    [TG_OP_SCAN] = {.joint = tg_adjoint_scan},

    [TG_OP_AT_LEAST] = {tg_adjoint_bound},
    [TG_OP_AT_MOST] = {tg_adjoint_bound},
    [TG_OP_RELU] = {tg_adjoint_relu},
    [TG_OP_ELU] = {tg_adjoint_elu},
    [TG_OP_SILU] = {tg_adjoint_silu},
    [TG_OP_GELU_TANH] = {tg_adjoint_gelu_tanh},
    [TG_OP_SOFTPLUS] = {tg_adjoint_softplus},
    [TG_OP_SOFTMAX] = {tg_adjoint_softmax},
    [TG_OP_LOG_SOFTMAX] = {tg_adjoint_log_softmax},
    [TG_OP_LAYER_NORM] = {tg_adjoint_row_norm},
    [TG_OP_RMS_NORM] = {tg_adjoint_row_norm},
    [TG_OP_GROUP_NORM] = {.stand_in = tg_group_norm_by_rows},
    [TG_OP_ATTENTION] = {.stand_in = tg_attention_below_fixed_peak},
    [TG_OP_MAX_POOL] = {.stand_in = tg_max_pool_by_selection},
};

/* A rule of several steps would round each of them to half precision. */
static bool needs_widening(const tg_node *node)
{
    bool has_steps = tg_op_is(node->op, TG_COSTLY | TG_MODULE) || node->op == TG_OP_REDUCE ||
                     node->op == TG_OP_WINDOW;
    return has_steps && tg_working_dtype(node->type->dtype) != node->type->dtype;
}

static const tg_node *stand_in_for(tg_ir *ir, const tg_node *node)
{
    if (needs_widening(node))
        return tg_ir_cast(ir, tg_on_widened_operands(ir, node), node->type->dtype);
    if (rules[node->op].stand_in)
        return rules[node->op].stand_in(ir, node);
    if (rules[node->op].adjoint || !tg_op_is(node->op, TG_MODULE))
        return NULL;
    return tg_lower_module(ir, node);
}

/* conj(g * f'(x)) conjugated again is g * conj(f'(x)), which is PyTorch's convention. */
static const tg_node *adjoint_of(tg_ir *ir, const tg_node *node, const tg_node *g, int index)
{
    tg_adjoint *rule = rules[node->op].adjoint;
    bool is_holomorphic = tg_dtype_is(node->type->dtype, TG_COMPLEX) &&
                          node->in[index]->type->dtype == node->type->dtype &&
                          !tg_op_is(node->op, TG_VIEW);
    if (!is_holomorphic)
        return rule(ir, node, g, index);
    const tg_node *pulled = rule(ir, node, tg_ir_conj(ir, g), index);
    return pulled ? tg_ir_conj(ir, pulled) : NULL;
}

static const tg_node **pull_through(tg_ir *ir, const tg_node *node,
                                    const tg_node *const *cotangents, const bool *wanted)
{
    const tg_node *stand_in = node->type ? stand_in_for(ir, node) : NULL;
    if (stand_in)
        return tg_pull_back(ir, (tg_nodes){&stand_in, 1}, cotangents,
                            (tg_nodes){(const tg_node **)node->in, node->in_count}, wanted);

    const tg_node **pulled = TG_NEW(&ir->arena, const tg_node *, node->in_count);
    if (rules[node->op].joint) {
        rules[node->op].joint(ir, &(tg_pulling){node, cotangents, wanted, pulled});
        return pulled;
    }
    if (!rules[node->op].adjoint)
        tg_fail(TG_ERR_UNSUPPORTED, "%s has no gradient", tg_op_text(node->op));
    assert(node->type);
    for (int i = 0; i < node->in_count; i++)
        if (wanted[i])
            pulled[i] = adjoint_of(ir, node, cotangents[0], i);
    return pulled;
}

typedef struct {
    bool is_active;             /* it changes with a wanted input */
    const tg_node **cotangents; /* by result; NULL until one arrives */
} progress;

typedef struct {
    tg_ir *ir;
    tg_map inputs; /* each gives its entry of `wanted` */
    tg_order order;
    progress *of; /* by position */
} sweep;

static bool is_input(void *data, const tg_node *node)
{
    return tg_map_get(&((const sweep *)data)->inputs, node) != NULL;
}

static progress *progress_of(const sweep *s, const tg_node *node)
{
    return &s->of[tg_position(&s->order, node)];
}

static bool is_active(const sweep *s, const tg_node *node)
{
    if (node->type && (!tg_is_differentiable(node->type) || tg_type_bytes(s->ir, node->type) == 0))
        return false;
    const bool *wanted = tg_map_get(&s->inputs, node);
    if (wanted)
        return *wanted;
    for (int i = 0; i < node->in_count && node->op != TG_OP_DETACH; i++)
        if (progress_of(s, node->in[i])->is_active)
            return true;
    return false;
}

static void add_cotangent(const sweep *s, const tg_node *node, int result, const tg_node *g)
{
    progress *p = progress_of(s, node);
    if (!g || !p->is_active)
        return;
    assert(!node->type || g->type == node->type);
    if (!p->cotangents)
        p->cotangents = TG_NEW(&s->ir->arena, const tg_node *, tg_result_count(s->ir, node));
    p->cotangents[result] = p->cotangents[result] ? plus(s->ir, p->cotangents[result], g) : g;
}

static void pass_back(const sweep *s, const tg_node *node, const tg_node *const *cotangents)
{
    if (node->op == TG_OP_RESULT) {
        add_cotangent(s, node->in[0], node->attrs->result.index, cotangents[0]);
        return;
    }
    bool *wanted = TG_NEW(&s->ir->arena, bool, node->in_count);
    for (int i = 0; i < node->in_count; i++)
        wanted[i] = progress_of(s, node->in[i])->is_active;
    const tg_node **pulled = pull_through(s->ir, node, cotangents, wanted);
    for (int i = 0; i < node->in_count; i++)
        add_cotangent(s, node->in[i], 0, pulled[i]);
}

static sweep begin(tg_ir *ir, tg_nodes outputs, tg_nodes inputs, const bool *wanted)
{
    sweep s = {ir};
    for (int i = 0; i < inputs.count; i++)
        tg_map_put(&ir->arena, &s.inputs, inputs.at[i], &wanted[i]);
    s.order = tg_order_within(ir, outputs, is_input, &s);
    s.of = TG_NEW(&ir->arena, progress, s.order.count);
    for (int i = 0; i < s.order.count; i++)
        s.of[i].is_active = is_active(&s, s.order.at[i]);
    return s;
}

const bool *tg_active_outputs(tg_ir *ir, tg_nodes outputs, tg_nodes inputs, const bool *wanted)
{
    sweep s = begin(ir, outputs, inputs, wanted);
    bool *active = TG_NEW(&ir->arena, bool, outputs.count);
    for (int i = 0; i < outputs.count; i++)
        active[i] = progress_of(&s, outputs.at[i])->is_active;
    return active;
}

const tg_node **tg_pull_back(tg_ir *ir, tg_nodes outputs, const tg_node *const *cotangents,
                             tg_nodes inputs, const bool *wanted)
{
    sweep s = begin(ir, outputs, inputs, wanted);
    for (int i = 0; i < outputs.count; i++)
        add_cotangent(&s, outputs.at[i], 0, cotangents[i]);
    /* A node that is listed twice gets its whole cotangent in one of the places. */
    const tg_node **pulled = TG_NEW(&ir->arena, const tg_node *, inputs.count);
    for (int i = s.order.count - 1; i >= 0; i--) {
        if (!s.of[i].cotangents)
            continue;
        const bool *entry = tg_map_get(&s.inputs, s.order.at[i]);
        if (entry)
            pulled[entry - wanted] = s.of[i].cotangents[0];
        else
            pass_back(&s, s.order.at[i], s.of[i].cotangents);
    }
    return pulled;
}
