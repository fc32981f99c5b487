#include "api/check.h"

#include <inttypes.h>

void tg_check_name(const char *name)
{
    if (!name || !*name)
        tg_fail(TG_ERR_ARG, "the name is %s", name ? "empty" : "NULL");
}

void tg_check_dtype(tg_dtype dtype)
{
    if (!tg_dtype_name(dtype))
        tg_fail(TG_ERR_ARG, "%d is not a dtype", (int)dtype);
}

void tg_check_family(tg_dtype dtype, unsigned families)
{
    if (!tg_dtype_is(dtype, families))
        tg_fail(TG_ERR_DTYPE, "not defined on %s", tg_dtype_name(dtype));
}

void tg_check_dim(const tg_ir *ir, tg_dim dim)
{
    if (!tg_expr_is_valid(ir, dim))
        tg_fail(TG_ERR_ARG, "%" PRId64 " is too large for a length, and no symbol of this graph",
                dim);
}

static void check_count(const tg_ints *ints)
{
    if (ints->count < 0 || ints->count > TG_MAX_RANK)
        tg_fail(TG_ERR_ARG, "a list has %d items, outside 0 to %d", ints->count, TG_MAX_RANK);
}

void tg_check_dims(const tg_ir *ir, const tg_ints *dims)
{
    check_count(dims);
    TG_EACH (dim, *dims)
        tg_check_dim(ir, *dim);
}

const tg_type *tg_checked_type(tg_ir *ir, tg_dtype dtype, const tg_shape *shape)
{
    tg_check_dtype(dtype);
    tg_check_dims(ir, shape);
    return tg_ir_type(ir, dtype, shape);
}

int tg_checked_axis(int64_t axis, int rank)
{
    if (axis < -rank || axis >= rank)
        tg_fail(TG_ERR_ARG, "axis %" PRId64 " is out of range for rank %d", axis, rank);
    return (int)(axis < 0 ? axis + rank : axis);
}

tg_axes tg_checked_axes(const tg_axes *axes, int rank)
{
    check_count(axes);
    tg_axes checked = {};
    TG_EACH (given, *axes) {
        int axis = tg_checked_axis(*given, rank);
        if (tg_ints_find(&checked, axis) >= 0)
            tg_fail(TG_ERR_ARG, "axis %d is repeated", axis);
        tg_ints_push(&checked, axis);
    }
    return checked;
}
