#include "ir/regions.h"

#include "ir/fields.h"
#include "ir/walk.h"

#include <string.h>

tg_attrs tg_rewritten_regions(const tg_node *node, tg_region_rewriter *rewrite, void *data)
{
    const tg_fields *fields = tg_op_fields(node->op);
    tg_attrs attrs;
    memcpy(&attrs, node->attrs, fields->size);
    TG_EACH (field, *fields) {
        if (field->kind != TG_FIELD_REGION)
            continue;
        const tg_region **region = &TG_FIELD(const tg_region *, &attrs, field);
        *region = rewrite(data, *region);
    }
    return attrs;
}

bool tg_has_nested(tg_ir *ir, const tg_region *region)
{
    tg_order order = tg_order_of(ir, region->results);
    TG_EACH (node, order)
        if (tg_op_is((*node)->op, TG_CONTROL))
            return true;
    return false;
}

typedef struct {
    tg_ir *ir;
    tg_region_rewriter *rewrite;
    void *data;
} descent;

static const tg_node *descend(void *data, const tg_node *original, const tg_node *node)
{
    (void)original;
    const descent *d = data;
    if (!tg_op_is(node->op, TG_CONTROL))
        return node;
    tg_attrs attrs = tg_rewritten_regions(node, d->rewrite, d->data);
    return tg_ir_node(d->ir, node->op, &attrs, node->in, node->in_count);
}

const tg_region *tg_rewrite_nested(tg_ir *ir, const tg_region *region, tg_region_rewriter *rewrite,
                                   void *data)
{
    return tg_rewrite(ir, region, descend, &(descent){ir, rewrite, data});
}

int tg_first_passed(const tg_node *node)
{
    return node->op == TG_OP_COND;
}

int tg_first_captured(const tg_node *node)
{
    if (node->op == TG_OP_SCAN)
        return node->attrs->scan.carried + node->attrs->scan.sliced;
    return node->op == TG_OP_WHILE ? node->attrs->loop.body->results.count : 1;
}

const tg_function *tg_function_called(const tg_node *node)
{
    if (node->op == TG_OP_APPLY_C)
        return &node->attrs->apply_c.function;
    return node->op == TG_OP_CALL_C ? &node->attrs->call_c.function : NULL;
}

tg_c_address tg_address_of(const tg_function *function)
{
    if (!function->address)
        tg_fail(TG_ERR_ARG,
                "the C function \"%s\" has no address in this process; give it one with "
                "tg_provide_function, or write an object file",
                function->name);
    return function->address;
}
