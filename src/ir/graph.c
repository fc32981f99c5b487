#include "ir/graph.h"

#include "ir/fields.h"
#include "ir/infer.h"

#include <string.h>

static size_t list_bytes(int count)
{
    return (size_t)count * sizeof(const tg_node *);
}

static bool same_list(const tg_node *const *a, const tg_node *const *b, int count)
{
    for (int i = 0; i < count; i++)
        if (a[i] != b[i])
            return false;
    return true;
}

static uint64_t hash_list(const tg_node *const *nodes, int count, uint64_t seed)
{
    return tg_hash((const void *)nodes, list_bytes(count), seed);
}

static bool same_node(const void *item, const void *key)
{
    const tg_node *node = item;
    const tg_typing *wanted = key;
    return node->op == wanted->op && node->in_count == wanted->in_count &&
           same_list(node->in, wanted->in, node->in_count) &&
           tg_attrs_equal(node->op, node->attrs, wanted->attrs);
}

bool tg_checks_data(const tg_node *node)
{
    switch (node->op) {
    case TG_OP_DIV:
    case TG_OP_REM:
        return tg_dtype_is(node->type->dtype, TG_INTEGER);
    case TG_OP_POW:
        return tg_dtype_is(node->type->dtype, TG_SIGNED);
    case TG_OP_UPDATE_SLICE:
        return node->attrs->update_slice.moved.count > 0;
    case TG_OP_GATHER:
    case TG_OP_SCATTER:
    case TG_OP_CHECK:
    case TG_OP_LENGTH:
    case TG_OP_EMBEDDING:
    case TG_OP_CTC_LOSS:
        return true;
    default:
        return false;
    }
}

static bool may_fail(const tg_node *node)
{
    bool may = tg_checks_data(node);
    for (int i = 0; i < node->in_count; i++)
        may |= node->in[i]->may_fail;
    TG_EACH (field, *tg_op_fields(node->op))
        if (field->kind == TG_FIELD_REGION)
            TG_EACH (result, TG_FIELD(const tg_region *, node->attrs, field)->results)
                may |= (*result)->may_fail;
    return may;
}

const tg_node *tg_ir_node(tg_ir *ir, tg_op op, const void *attrs, const tg_node *const *in,
                          int in_count)
{
    tg_attrs_check(ir, op, attrs);
    tg_typing wanted = {ir, op, attrs, in, in_count};
    uint64_t hash = tg_attrs_hash(op, attrs, hash_list(in, in_count, op));
    tg_node *node = tg_table_find(&ir->node_table, hash, same_node, &wanted);
    if (node)
        return node;

    const tg_type *type = tg_infer(&wanted);
    node = tg_alloc(&ir->arena, 1, sizeof *node + list_bytes(in_count));
    node->op = op;
    node->id = ir->node_count++;
    node->type = tg_op_is(op, TG_TUPLE) ? NULL : type;
    node->attrs = tg_attrs_copy(&ir->arena, op, attrs);
    node->in_count = in_count;
    for (int i = 0; i < in_count; i++)
        node->in[i] = in[i];
    node->may_fail = may_fail(node);
    tg_table_add(&ir->arena, &ir->node_table, hash, node);
    return node;
}

const tg_node *tg_ir_with_inputs(tg_ir *ir, const tg_node *node, const tg_node *const *in)
{
    if (same_list(node->in, in, node->in_count))
        return node;
    return tg_ir_node(ir, node->op, node->attrs, in, node->in_count);
}

int tg_result_count(tg_ir *ir, const tg_node *node)
{
    if (node->type)
        return 1;
    tg_typing tuple = tg_typing_of(ir, node);
    while (tg_infer(&tuple))
        tuple.result++;
    return tuple.result;
}

static bool same_nodes(tg_nodes a, tg_nodes b)
{
    return a.count == b.count && same_list(a.at, b.at, a.count);
}

static bool same_region(const void *item, const void *key)
{
    const tg_region *a = item, *b = key;
    return same_nodes(a->params, b->params) && same_nodes(a->results, b->results);
}

static tg_nodes copy_nodes(tg_ir *ir, tg_nodes nodes)
{
    void *copy = tg_arena_copy(&ir->arena, (const void *)nodes.at, list_bytes(nodes.count));
    return (tg_nodes){(const tg_node **)copy, nodes.count, nodes.count};
}

const tg_region *tg_ir_region(tg_ir *ir, tg_nodes params, tg_nodes results)
{
    tg_region wanted = {params, results};
    uint64_t hash = hash_list(results.at, results.count, hash_list(params.at, params.count, 0));
    tg_region *region = tg_table_find(&ir->region_table, hash, same_region, &wanted);
    if (region)
        return region;

    for (int i = 0; i < params.count; i++)
        if (params.at[i]->op != TG_OP_PARAM || params.at[i]->attrs->param.index != i)
            tg_fail(TG_ERR_INTERNAL, "parameter %d of a region is not param{index = %d}", i, i);
    for (int i = 0; i < results.count; i++)
        if (!results.at[i]->type)
            tg_fail(TG_ERR_ARG, "result %d of a region is a tuple, not one of its results", i);
    region = TG_NEW(&ir->arena, tg_region, 1);
    *region = (tg_region){copy_nodes(ir, params), copy_nodes(ir, results)};
    tg_table_add(&ir->arena, &ir->region_table, hash, region);
    return region;
}
