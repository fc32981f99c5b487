/* The sweep from outputs back to inputs. */
#include "ir/walk.h"
#include "passes/autodiff/rules.h"
#include "passes/halves.h"

#include <assert.h>

const tg_gradient_rule tg_gradient_of_none = {};

static const tg_gradient_rule *const rules[] = {
#define TG_OP(id, text, inputs, traits, dtypes, attributes, type_rule, gradient) \
    &tg_gradient_of_##gradient,
#include "ir/ops.def"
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
    return rules[node->op]->stand_in ? rules[node->op]->stand_in(ir, node) : NULL;
}

/* conj(g * f'(x)) conjugated again is g * conj(f'(x)), which is PyTorch's convention. */
static const tg_node *adjoint_of(tg_ir *ir, const tg_node *node, const tg_node *g, int index)
{
    tg_adjoint *rule = rules[node->op]->adjoint;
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
    if (rules[node->op]->joint) {
        rules[node->op]->joint(ir, &(tg_pulling){node, cotangents, wanted, pulled});
        return pulled;
    }
    if (!rules[node->op]->adjoint)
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
