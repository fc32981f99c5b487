#include "tgraph/cumulative.h"

#include "api/check.h"
#include "api/record.h"
#include "ir/build.h"

static const tg_node *build_cumulative(tg_ir *ir, const tg_node **in, const tg_call *call)
{
    tg_cumulative_attrs how = *(const tg_cumulative_attrs *)call->args;
    how.axis = tg_checked_axis(how.axis, tg_node_rank(in[0]));
    bool grows = how.combine == TG_OP_ADD || how.combine == TG_OP_MUL;
    if (grows && tg_dtype_is(in[0]->type->dtype, TG_BITS))
        in[0] = tg_ir_cast(ir, in[0], TG_I64);
    return tg_ir_node(ir, TG_OP_CUMULATIVE, &how, in, 1);
}

static tg_tensor *record(const char *name, tg_op combine, tg_tensor *x, int axis,
                         const tg_cumulative_options *options)
{
    tg_cumulative_attrs how = {combine, axis, options && options->reverse,
                               options && options->exclusive};
    return TG_RECORD(name, build_cumulative, TG_OPERANDS(x), .args = &how);
}

tg_tensor *tg_cumsum(tg_tensor *x, int axis, const tg_cumulative_options *options)
{
    return record("cumsum", TG_OP_ADD, x, axis, options);
}

tg_tensor *tg_cumprod(tg_tensor *x, int axis, const tg_cumulative_options *options)
{
    return record("cumprod", TG_OP_MUL, x, axis, options);
}

tg_tensor *tg_cummax(tg_tensor *x, int axis, const tg_cumulative_options *options)
{
    return record("cummax", TG_OP_MAXIMUM, x, axis, options);
}

tg_tensor *tg_cummin(tg_tensor *x, int axis, const tg_cumulative_options *options)
{
    return record("cummin", TG_OP_MINIMUM, x, axis, options);
}
