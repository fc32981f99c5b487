#include "api/nn/fit.h"
#include "tgraph/nn.h"

static const tg_node *build_ctc_loss(tg_ir *ir, const tg_node **in, const tg_call *call)
{
    const tg_ctc_options *options = call->args ? call->args : &(tg_ctc_options){};
    for (int i = 1; i < call->count; i++)
        tg_fit_length(ir, &in[i], 0, tg_length_or_zero(in[0], 1));
    return tg_build_layer(ir, in, call, &(tg_ctc_attrs){options->blank, options->zero_infinity});
}

tg_tensor *tg_ctc_loss(tg_tensor *log_probs, tg_tensor *targets, tg_tensor *input_lengths,
                       tg_tensor *target_lengths, const tg_ctc_options *options)
{
    return TG_RECORD("ctc_loss", build_ctc_loss,
                     TG_OPERANDS(log_probs, targets, input_lengths, target_lengths),
                     .op = TG_OP_CTC_LOSS, .args = options);
}
