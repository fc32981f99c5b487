#include "api/record.h"
#include "tgraph/nn.h"

tg_tensor *tg_relu(tg_tensor *x)
{
    return TG_RECORD("relu", tg_build_op, TG_OPERANDS(x), .op = TG_OP_RELU);
}

tg_tensor *tg_leaky_relu(tg_tensor *x, double slope)
{
    return TG_RECORD("leaky_relu", tg_build_op, TG_OPERANDS(x), .op = TG_OP_LEAKY_RELU,
                     .args = &(tg_negative_side_attrs){slope});
}

tg_tensor *tg_elu(tg_tensor *x, double alpha)
{
    return TG_RECORD("elu", tg_build_op, TG_OPERANDS(x), .op = TG_OP_ELU,
                     .args = &(tg_negative_side_attrs){alpha});
}

tg_tensor *tg_sigmoid(tg_tensor *x)
{
    return TG_RECORD("sigmoid", tg_build_op, TG_OPERANDS(x), .op = TG_OP_SIGMOID);
}

tg_tensor *tg_silu(tg_tensor *x)
{
    return TG_RECORD("silu", tg_build_op, TG_OPERANDS(x), .op = TG_OP_SILU);
}

tg_tensor *tg_gelu(tg_tensor *x)
{
    return TG_RECORD("gelu", tg_build_op, TG_OPERANDS(x), .op = TG_OP_GELU);
}

tg_tensor *tg_gelu_tanh(tg_tensor *x)
{
    return TG_RECORD("gelu_tanh", tg_build_op, TG_OPERANDS(x), .op = TG_OP_GELU_TANH);
}

tg_tensor *tg_softplus(tg_tensor *x)
{
    return TG_RECORD("softplus", tg_build_op, TG_OPERANDS(x), .op = TG_OP_SOFTPLUS);
}
