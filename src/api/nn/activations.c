/* The activations that take a number. The others are expanded in calls/elementwise.c. */
#include "api/record.h"
#include "tgraph/nn.h"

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
