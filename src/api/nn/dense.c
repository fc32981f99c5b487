/* Linear layers and embeddings. */
#include "api/nn/fit.h"
#include "tgraph/nn.h"

static const tg_node *build_linear(tg_ir *ir, const tg_node **in, const tg_call *call)
{
    if (tg_node_rank(in[0]))
        tg_fit_length(ir, &in[0], tg_node_rank(in[0]) - 1, tg_length_or_zero(in[1], 0));
    tg_fit_length(ir, &in[2], 0, tg_length_or_zero(in[1], 1));
    return tg_build_op(ir, in, call);
}

tg_tensor *tg_linear(tg_tensor *x, tg_tensor *weight, tg_tensor *bias)
{
    return TG_RECORD("linear", build_linear, TG_OPERANDS(x, weight, bias), .optional = 1,
                     .op = TG_OP_LINEAR);
}

tg_tensor *tg_embedding(tg_tensor *table, tg_tensor *indices)
{
    return TG_RECORD("embedding", tg_build_op, TG_OPERANDS(table, indices), .op = TG_OP_EMBEDDING);
}
