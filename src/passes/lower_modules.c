/* Spells module ops in primitives, and undoes the kernels and buffers of text from later passes. */
#include "ir/regions.h"
#include "ir/walk.h"
#include "passes/halves.h"
#include "passes/lower/lower.h"
#include "passes/passes.h"

#include <assert.h>

static const struct {
    tg_lowering *lower;
    bool is_exact; /* it only moves or compares elements */
} lowerings[TG_OP_COUNT] = {
    [TG_OP_DETACH] = {tg_lower_detach, .is_exact = true},
    [TG_OP_AT_LEAST] = {tg_lower_bound, .is_exact = true},
    [TG_OP_AT_MOST] = {tg_lower_bound, .is_exact = true},
    [TG_OP_RELU] = {tg_lower_relu, .is_exact = true},
    [TG_OP_LEAKY_RELU] = {tg_lower_leaky_relu},
    [TG_OP_ELU] = {tg_lower_elu},
    [TG_OP_SILU] = {tg_lower_silu},
    [TG_OP_GELU] = {tg_lower_gelu},
    [TG_OP_GELU_TANH] = {tg_lower_gelu_tanh},
    [TG_OP_SOFTPLUS] = {tg_lower_softplus},
    [TG_OP_SOFTMAX] = {tg_lower_softmax},
    [TG_OP_LOG_SOFTMAX] = {tg_lower_log_softmax},
    [TG_OP_LAYER_NORM] = {tg_lower_row_norm},
    [TG_OP_RMS_NORM] = {tg_lower_row_norm},
    [TG_OP_BATCH_NORM] = {tg_lower_batch_norm},
    [TG_OP_GROUP_NORM] = {tg_lower_group_norm},
    [TG_OP_LINEAR] = {tg_lower_linear},
    [TG_OP_EMBEDDING] = {tg_lower_embedding, .is_exact = true},
    [TG_OP_ATTENTION] = {tg_lower_attention},
    [TG_OP_THREEFRY] = {tg_lower_threefry, .is_exact = true},
    [TG_OP_BIASED_CONV] = {tg_lower_biased_conv},
    [TG_OP_CONV_TRANSPOSE] = {tg_lower_conv_transpose},
    [TG_OP_DEFORM_CONV] = {tg_lower_deform_conv},
    [TG_OP_UNFOLD] = {tg_lower_unfold, .is_exact = true},
    [TG_OP_MAX_POOL] = {tg_lower_max_pool, .is_exact = true},
    [TG_OP_MAX_POOL_INDICES] = {tg_lower_max_pool_indices, .is_exact = true},
    [TG_OP_AVG_POOL] = {tg_lower_avg_pool},
    [TG_OP_ADAPTIVE_AVG_POOL] = {tg_lower_adaptive_avg_pool},
    [TG_OP_INTERPOLATE] = {tg_lower_interpolate},
    [TG_OP_CTC_LOSS] = {tg_lower_ctc_loss},
};

/* Half precision is only for storage: the whole op computes in f32, and rounds once. */
const tg_node *tg_lower_module(tg_ir *ir, const tg_node *node)
{
    assert(lowerings[node->op].lower);
    const tg_node *source = lowerings[node->op].is_exact ? node : tg_on_widened_operands(ir, node);
    const tg_node *x = tg_ir_cast(ir, lowerings[node->op].lower(ir, source), node->type->dtype);
    if (x->type == node->type)
        return x;
    return tg_ir_node(ir, TG_OP_REFINE, &(tg_reshape_attrs){node->type->shape}, &x, 1);
}

typedef struct {
    tg_ir *ir;
    tg_map inlined; /* the results of each kernel */
} lowering;

static const tg_node *inlined_result(lowering *l, const tg_node *result)
{
    const tg_node *kernel = result->in[0];
    const tg_node *const *results = (const tg_node *const *)tg_map_get(&l->inlined, kernel);
    if (!results) {
        const tg_region *body = tg_lower_modules(l->ir, NULL, kernel->attrs->call.body);
        results = tg_inline(l->ir, body, kernel->in).at;
        tg_map_put(&l->ir->arena, &l->inlined, kernel, (const void *)results);
    }
    return results[result->attrs->result.index];
}

static const tg_region *lower_region(void *ir, const tg_region *region)
{
    return tg_lower_modules(ir, NULL, region);
}

static const tg_node *lower(void *data, const tg_node *original, const tg_node *node)
{
    (void)original;
    lowering *l = data;
    if (node->op == TG_OP_BUFFER)
        return node->in[0];
    if (node->op == TG_OP_RESULT && node->in[0]->op == TG_OP_KERNEL)
        return inlined_result(l, node);
    if (tg_op_is(node->op, TG_CONTROL)) {
        tg_attrs attrs = tg_rewritten_regions(node, lower_region, l->ir);
        return tg_ir_node(l->ir, node->op, &attrs, node->in, node->in_count);
    }
    return tg_op_is(node->op, TG_MODULE) ? tg_lower_module(l->ir, node) : node;
}

const tg_region *tg_lower_modules(tg_ir *ir, const tg_target *target, const tg_region *body)
{
    (void)target;
    return tg_rewrite(ir, body, lower, &(lowering){ir});
}
