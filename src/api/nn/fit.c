#include "api/nn/fit.h"

#include "api/check.h"
#include "api/conform.h"

void tg_fit_length(tg_ir *ir, const tg_node **x, int axis, tg_dim length)
{
    if (*x && axis < tg_node_rank(*x) && tg_may_be_equal(ir, tg_node_length(*x, axis), length))
        *x = tg_refined_axis(ir, *x, axis, length);
}

void tg_fit_shape(tg_ir *ir, const tg_node **x, tg_shape shape)
{
    for (int axis = 0; axis < shape.count; axis++)
        tg_fit_length(ir, x, axis, shape.at[axis]);
}

tg_dim tg_length_or_zero(const tg_node *x, int axis)
{
    int position = axis < 0 ? axis + tg_node_rank(x) : axis;
    return position >= 0 && position < tg_node_rank(x) ? tg_node_length(x, position) : 0;
}

tg_ints tg_by_spatial_axis(tg_ir *ir, const tg_node *image, const tg_ints *list, tg_ints otherwise)
{
    tg_check_dims(ir, list);
    tg_ints given = list->count ? *list : otherwise;
    int spatial = tg_node_rank(image) - 2;
    return given.count == 1 && spatial > 1 ? tg_ints_filled(spatial, given.at[0]) : given;
}

const tg_node *tg_build_layer(tg_ir *ir, const tg_node **in, const tg_call *call, const void *attrs)
{
    tg_call with_attrs = *call;
    with_attrs.args = attrs;
    return tg_build_op(ir, in, &with_attrs);
}
