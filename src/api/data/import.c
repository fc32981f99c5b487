/* Tensors from the caller's memory. */
#include "api/arrange.h"
#include "api/check.h"
#include "api/data/strided.h"
#include "api/handle.h"
#include "api/record.h"
#include "ir/build.h"
#include "tgraph/tensor.h"

#include <inttypes.h>
#include <stdckdint.h>

typedef struct {
    tg_graph *graph;
    tg_dtype dtype;
    const tg_shape *shape;
    const void *data;
    tg_import_options options; /* `release` is cleared once a blob has taken it over */

    tg_ints strides;
    int64_t lowest, highest; /* offsets from `data`, in elements */
    bool needs_view;
    tg_tensor *tensor;
} import;

static void measure_strides(import *source, const tg_ints *dense)
{
    const tg_import_options *options = &source->options;
    if (options->strides && options->column_major)
        tg_fail(TG_ERR_ARG, "strides and column_major exclude each other");
    source->strides = options->column_major ? tg_column_major_strides(source->shape) : *dense;

    int64_t limit = TG_DIM_LIMIT / (int64_t)tg_dtype_size(source->dtype);
    for (int axis = 0; axis < dense->count; axis++) {
        int64_t *stride = &source->strides.at[axis], steps = source->shape->at[axis] - 1, reach;
        if (steps < 1)
            *stride = dense->at[axis];
        else if (options->strides)
            *stride = options->strides[axis];
        int64_t room = limit - (source->highest - source->lowest);
        if (ckd_mul(&reach, *stride, steps) || reach >= room || reach <= -room)
            tg_fail(TG_ERR_ARG, "the stride %" PRId64 " of axis %d is too large", *stride, axis);
        *(reach < 0 ? &source->lowest : &source->highest) += reach;
    }
}

static tg_value *add_leaf(import *source, const tg_type *type)
{
    tg_graph *g = source->graph;
    source->tensor = tg_handle_new(g);
    tg_value_kind kind = source->options.constant ? TG_VALUE_CONSTANT : TG_VALUE_DATA;
    tg_handle_bind(source->tensor, tg_value_new(&g->values, kind, type));
    return source->tensor->value;
}

static void copy(import *source, const tg_type *type, const tg_ints *dense)
{
    tg_value *value = add_leaf(source, type);
    size_t size = tg_value_size(value);
    if (size > sizeof value->element)
        tg_value_fill(&source->graph->values, value, tg_blob_new(size));
    tg_copy_strided(type, value->bytes, dense, source->data, &source->strides);

    /* Compiled code counts on 0 and 1. */
    unsigned char *bools = value->bytes;
    for (size_t i = 0; type->dtype == TG_BOOL && i < size; i++)
        bools[i] = bools[i] != 0;
}

/* Strided memory is borrowed as the flat run from its lowest to its highest element. */
static void borrow(import *source, const tg_type *type, const tg_ints *dense)
{
    tg_graph *g = source->graph;
    source->needs_view = !tg_ints_equal(&source->strides, dense);
    if (source->needs_view)
        type = tg_ir_type(&g->ir, type->dtype, &TG_SHAPE(source->highest - source->lowest + 1));
    tg_value *value = add_leaf(source, type);

    char *first = (char *)source->data + source->lowest * (int64_t)tg_dtype_size(type->dtype);
    void (*release)(void *owner) = source->options.release;
    source->options.release = NULL;
    tg_value_fill(&g->values, value,
                  tg_blob_wrap(first, tg_value_size(value), release, source->options.owner));
}

static void take_data(void *data)
{
    import *source = data;
    tg_ir *ir = &source->graph->ir;
    const tg_type *type = tg_checked_type(ir, source->dtype, source->shape);
    TG_EACH (length, type->shape)
        if (!tg_is_number(*length))
            tg_fail(TG_ERR_SHAPE, "data cannot have the symbolic shape %s",
                    tg_ints_text(ir, &type->shape));
    bool is_empty = tg_ints_find(&type->shape, 0) >= 0;
    if (!source->data && !is_empty)
        tg_fail(TG_ERR_ARG, "the data of %s is NULL", tg_type_text(ir, type));

    tg_ints dense = tg_dense_strides(ir, &type->shape);
    measure_strides(source, &dense);
    size_t alignment = tg_dtype_size(tg_dtype_part(type->dtype));
    if (source->options.borrow && !is_empty && type->dtype != TG_BOOL &&
        (uintptr_t)source->data % alignment == 0)
        borrow(source, type, &dense);
    else
        copy(source, type, &dense);
}

/* A window whose taps lie a stride apart is an axis of that stride. Taking one for each axis uses
 * up the flat run, down to a single position. */
static const tg_node *build_strided_view(tg_ir *ir, const tg_node **in, const tg_call *call)
{
    const import *source = call->args;
    const tg_node *x = in[0];
    tg_axes stepping = {};
    for (int axis = 0; axis < source->shape->count; axis++) {
        int64_t length = source->shape->at[axis], stride = source->strides.at[axis];
        if (length == 1 || stride == 0)
            continue;
        tg_window_attrs window = {TG_AXES(0), TG_INTS(length), TG_INTS(1),
                                  TG_INTS(imaxabs(stride))};
        x = tg_ir_window(ir, x, window);
        if (stride < 0)
            x = tg_reversed(ir, x, tg_node_rank(x) - 1);
        tg_ints_push(&stepping, axis);
    }
    x = tg_ir_reshape(ir, x, tg_ints_pick(source->shape, &stepping));
    return tg_ir_broadcast(ir, x, *source->shape, stepping);
}

static tg_tensor *import_as(const char *name, import source)
{
    tg_status status = tg_graph_try(source.graph, name, take_data, &source);
    if (source.options.release)
        source.options.release(source.options.owner);
    if (!status && !source.needs_view)
        return source.tensor;

    tg_tensor *view =
        TG_RECORD(name, build_strided_view, TG_OPERANDS(source.tensor), .args = &source);
    tg_release(source.tensor);
    return view;
}

tg_tensor *tg_import(tg_graph *g, tg_dtype dtype, tg_shape shape, const void *data,
                     const tg_import_options *options)
{
    return import_as("import",
                     (import){g, dtype, &shape, data, options ? *options : (tg_import_options){}});
}

tg_tensor *tg_from_data(tg_graph *g, tg_dtype dtype, tg_shape shape, const void *data)
{
    return import_as("from_data", (import){g, dtype, &shape, data});
}

tg_tensor *tg_constant(tg_graph *g, tg_dtype dtype, tg_shape shape, const void *data)
{
    return import_as("constant", (import){g, dtype, &shape, data, {.constant = true}});
}
