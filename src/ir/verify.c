#include "ir/verify.h"

#include "ir/fields.h"
#include "ir/infer.h"
#include "ir/walk.h"

static bool is_allowed(tg_op op, tg_form form)
{
    if (form == TG_FORM_PRIMITIVES)
        return !tg_op_is(op, TG_MODULE) && op != TG_OP_KERNEL;
    if (form == TG_FORM_KERNELS)
        return op == TG_OP_PARAM || op == TG_OP_CONSTANT || op == TG_OP_KERNEL ||
               op == TG_OP_RESULT || tg_op_is(op, TG_OPAQUE);
    return true;
}

static void verify_param(tg_ir *ir, const tg_region *region, const tg_node *param)
{
    int index = param->attrs->param.index;
    if (index >= region->params.count || region->params.at[index] != param)
        tg_fail(TG_ERR_INTERNAL, "a region reads parameter %d as %s, which is not its own", index,
                tg_type_text(ir, param->type));
}

/* Interning gives the node back only if it belongs to this context and nobody has edited it. */
static void verify_node(tg_ir *ir, const tg_node *node)
{
    tg_typing typing = tg_typing_of(ir, node);
    if (tg_ir_node(ir, node->op, node->attrs, node->in, node->in_count) != node ||
        (node->type && tg_infer(&typing) != node->type))
        tg_fail(TG_ERR_INTERNAL, "a %s node was edited, or belongs to another context",
                tg_op_text(node->op));
}

static void verify_outputs(tg_ir *ir, const tg_region *region)
{
    tg_map seen = {};
    for (int i = 0; i < region->results.count; i++) {
        const tg_node *output = region->results.at[i];
        if (tg_op_is(output->op, TG_LEAF) || tg_map_get(&seen, output))
            tg_fail(TG_ERR_INTERNAL, "output %d is not a kernel's result of its own", i);
        tg_map_put(&ir->arena, &seen, output, output);
    }
}

void tg_verify(tg_ir *ir, const tg_region *region, tg_form form)
{
    tg_order order = tg_order_of_region(ir, region);
    for (int i = 0; i < order.count; i++) {
        const tg_node *node = order.at[i];
        if (!is_allowed(node->op, form))
            tg_fail(TG_ERR_INTERNAL, "%s remains where only %s may", tg_op_text(node->op),
                    form == TG_FORM_KERNELS ? "kernels" : "primitives");
        if (node->op == TG_OP_PARAM)
            verify_param(ir, region, node);
        verify_node(ir, node);
        TG_EACH (field, *tg_op_fields(node->op))
            if (field->kind == TG_FIELD_REGION)
                tg_verify(ir, TG_FIELD(const tg_region *const, node->attrs, field),
                          form == TG_FORM_KERNELS && node->op == TG_OP_KERNEL ? TG_FORM_PRIMITIVES
                                                                              : form);
    }
    if (form == TG_FORM_KERNELS)
        verify_outputs(ir, region);
}
