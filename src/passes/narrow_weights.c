#include "passes/narrow_weights.h"

#include "ir/build.h"
#include "ir/walk.h"
#include "passes/passes.h"

enum { SMALL_BYTES = 4096, MOST_STEPS = 32 };

static bool moves_first_operand(const tg_node *node)
{
    return (tg_op_is(node->op, TG_VIEW) && node->op != TG_OP_CONCAT) || node->op == TG_OP_BUFFER;
}

static bool only_indexes(const tg_node *node)
{
    return moves_first_operand(node) && node->op != TG_OP_PAD && node->op != TG_OP_BUFFER;
}

static bool repeats(const tg_node *node)
{
    for (int i = 0; i < MOST_STEPS && only_indexes(node); i++, node = node->in[0])
        if (node->op == TG_OP_BROADCAST)
            return true;
    return false;
}

/* Which operand holds the weights, if `node` can be a step of decoding; else -1. */
static int decoded_operand(const tg_node *node)
{
    if (node->op == TG_OP_CAST ||
        ((node->op == TG_OP_SUB || node->op == TG_OP_MUL) && repeats(node->in[1])))
        return 0;
    return node->op == TG_OP_MUL && repeats(node->in[0]) ? 1 : -1;
}

/* The views and steps from a node down to the narrow weights, which come last. */
typedef struct {
    const tg_node *at[MOST_STEPS + 1];
    int count; /* without the weights */
} decoding;

static bool is_narrow_constant(const tg_node *node)
{
    for (int i = 0; i < MOST_STEPS && moves_first_operand(node); i++)
        node = node->in[0];
    if (node->op != TG_OP_CONSTANT || node->attrs->constant.data->size <= SMALL_BYTES)
        return false;
    tg_dtype dtype = node->type->dtype;
    return dtype == TG_I8 || dtype == TG_U8 || tg_working_dtype(dtype) != dtype;
}

/* It has no steps unless `node` decodes weights. */
static decoding decoding_of(const tg_node *node)
{
    decoding chain = {{node}};
    for (const tg_node *step = node; chain.count < MOST_STEPS;) {
        int operand = only_indexes(step) ? 0 : decoded_operand(step);
        if (operand < 0)
            break;
        const tg_node *source = chain.at[++chain.count] = step->in[operand];
        if (step->op == TG_OP_CAST && is_narrow_constant(source) &&
            tg_dtype_size(node->type->dtype) > tg_dtype_size(source->type->dtype))
            return chain;
        step = source;
    }
    return (decoding){{node}};
}

bool tg_widens_weights(const tg_node *node)
{
    return decoded_operand(node) >= 0 && decoding_of(node).count > 0;
}

/* `x` through the views of the chain that come after position `from`. */
static const tg_node *viewed(tg_ir *ir, const decoding *chain, int from, const tg_node *x)
{
    for (int i = from - 1; i >= 0; i--)
        if (only_indexes(chain->at[i]))
            x = tg_ir_with_inputs(ir, chain->at[i], &x);
    return x;
}

const tg_node *tg_before_decoding(tg_ir *ir, const tg_node *node)
{
    decoding chain = decoding_of(node);
    return viewed(ir, &chain, chain.count, chain.at[chain.count]);
}

const tg_node *tg_decoded_from(tg_ir *ir, const tg_node *node, const tg_node *narrow)
{
    decoding chain = decoding_of(node);
    for (int i = chain.count - 1; i >= 0; i--) {
        const tg_node *step = chain.at[i];
        if (step->op == TG_OP_CAST)
            narrow = tg_ir_cast(ir, narrow, step->type->dtype);
        else if (!only_indexes(step))
            narrow = tg_ir_binary(ir, step->op, narrow,
                                  viewed(ir, &chain, i, step->in[1 - decoded_operand(step)]));
    }
    return narrow;
}

/* move(widen(weights)) -> widen(move(weights)) */
static const tg_node *widen_last(void *ir, const tg_node *original, const tg_node *node)
{
    (void)original;
    if (!moves_first_operand(node) || decoding_of(node->in[0]).count != 1)
        return node;
    tg_dtype wide = node->type->dtype;
    const tg_node *in[] = {node->in[0]->in[0], NULL};
    if (node->op == TG_OP_PAD) {
        if (node->in[1] != tg_ir_scalar(ir, wide, 0))
            return node;
        in[1] = tg_ir_scalar(ir, in[0]->type->dtype, 0);
    }
    return tg_ir_cast(ir, tg_ir_with_inputs(ir, node, in), wide);
}

const tg_region *tg_keep_narrow_weights(tg_ir *ir, const tg_target *target, const tg_region *body)
{
    (void)target;
    return tg_rewrite(ir, body, widen_last, ir);
}
