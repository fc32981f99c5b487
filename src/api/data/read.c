/* Handing the elements of a tensor to the caller. */
#include "api/arrange.h"
#include "api/data/strided.h"
#include "api/handle.h"
#include "api/realize.h"
#include "ir/element.h"
#include "tgraph/tensor.h"

#include <math.h>
#include <string.h>

const void *tg_data(tg_tensor *x)
{
    return tg_realize_for("data", &x, 1) ? NULL : x->value->bytes;
}

static tg_status prepare_to_read(const char *name, tg_tensor *x, const void *buffer, size_t size)
{
    tg_status status = tg_realize_for(name, &x, 1);
    if (status)
        return status;
    if (size != tg_value_size(x->value))
        return tg_graph_fail(x->graph, TG_ERR_ARG,
                             "%s: the tensor has %zu bytes but the buffer has %zu", name,
                             tg_value_size(x->value), size);
    if (size && !buffer)
        return tg_graph_fail(x->graph, TG_ERR_ARG, "%s: the buffer is NULL", name);
    return TG_OK;
}

tg_status tg_read(tg_tensor *x, void *buffer, size_t size)
{
    tg_status status = prepare_to_read("read", x, buffer, size);
    if (!status && size)
        memmove(buffer, x->value->bytes, size);
    return status;
}

tg_status tg_read_column_major(tg_tensor *x, void *buffer, size_t size)
{
    tg_status status = prepare_to_read("read_column_major", x, buffer, size);
    if (status)
        return status;
    const tg_type *type = x->value->type;
    tg_ints rows = tg_dense_strides(&x->graph->ir, &type->shape);
    tg_ints columns = tg_column_major_strides(&type->shape);
    tg_copy_strided(type, buffer, &columns, x->value->bytes, &rows);
    return TG_OK;
}

static void check_item(void *data)
{
    const tg_tensor *x = data;
    tg_handle_check(x->graph, x);
    tg_ir *ir = &x->graph->ir;
    const tg_type *type = x->value->type;
    if (tg_expr_product(ir, &type->shape) != 1)
        tg_fail(TG_ERR_SHAPE, "%s is not one element", tg_type_text(ir, type));
    if (tg_dtype_is(type->dtype, TG_COMPLEX))
        tg_fail(TG_ERR_DTYPE, "%s is not real", tg_type_text(ir, type));
}

double tg_item(tg_tensor *x)
{
    if (tg_graph_try(tg_graph_of(x), "item", check_item, x) || tg_realize_for("item", &x, 1))
        return NAN;
    return tg_element_get(x->value->type->dtype, x->value->bytes, 0);
}
