/* Scalars, and tensors that are computed from nothing. */
#include "api/arrange.h"
#include "api/check.h"
#include "api/handle.h"
#include "api/record.h"
#include "ir/build.h"
#include "ir/element.h"
#include "tgraph/tensor.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

typedef struct {
    tg_graph *graph;
    tg_dtype dtype;
    bool is_integer;
    double real;
    int64_t integer;
    tg_tensor *tensor;
} scalar;

static int64_t exact_integer(tg_dtype dtype, double real)
{
    if (!isfinite(real) || real != trunc(real))
        tg_fail(TG_ERR_DTYPE, "the scalar %g is not an integer, as %s needs", real,
                tg_dtype_name(dtype));
    if (fabs(real) >= 0x1p53)
        tg_fail(TG_ERR_ARG, "the scalar %.17g may have been rounded; tg_integer is exact", real);
    return (int64_t)real;
}

static void store_integer(tg_dtype dtype, void *element, int64_t integer)
{
    int bits = dtype == TG_BOOL ? 1 : 8 * (int)tg_dtype_size(dtype);
    bool is_signed = tg_dtype_is(dtype, TG_SIGNED);
    int64_t magnitude = is_signed && integer < 0 ? ~integer : integer;
    if (magnitude < 0 || (bits < 64 && magnitude >> (bits - is_signed)))
        tg_fail(TG_ERR_ARG, "the scalar %" PRId64 " does not fit %s", integer,
                tg_dtype_name(dtype));
    if (bits == 64)
        memcpy(element, &integer, sizeof integer);
    else
        tg_element_set(dtype, element, 0, (double)integer);
}

static void make_scalar(void *data)
{
    static const tg_shape no_axes;
    scalar *given = data;
    tg_graph *g = given->graph;
    tg_dtype dtype = given->dtype;
    tg_check_dtype(dtype);

    alignas(TG_LARGEST_ELEMENT) char element[TG_LARGEST_ELEMENT] = {};
    if (tg_dtype_is(dtype, TG_INEXACT))
        tg_element_set(dtype, element, 0, given->is_integer ? (double)given->integer : given->real);
    else
        store_integer(dtype, element,
                      given->is_integer ? given->integer : exact_integer(dtype, given->real));

    if (!g->scalar_types[dtype])
        g->scalar_types[dtype] = tg_ir_type(&g->ir, dtype, &no_axes);
    tg_tensor *tensor = tg_handle_new(g);
    tensor->value = tg_value_new(&g->values, TG_VALUE_DATA, g->scalar_types[dtype]);
    memcpy(tensor->value->element, element, sizeof element);
    given->tensor = tensor;
}

static tg_tensor *scalar_for(const char *name, scalar given)
{
    tg_graph_try(given.graph, name, make_scalar, &given);
    return given.tensor;
}

tg_tensor *tg_scalar(tg_graph *g, tg_dtype dtype, double value)
{
    return scalar_for("scalar", (scalar){g, dtype, .real = value});
}

tg_tensor *tg_integer(tg_graph *g, tg_dtype dtype, int64_t value)
{
    return scalar_for("integer", (scalar){g, dtype, .is_integer = true, .integer = value});
}

tg_tensor *tg_complex_scalar(tg_graph *g, tg_dtype dtype, double real, double imag)
{
    if (tg_dtype_name(dtype) && !tg_dtype_is(dtype, TG_COMPLEX))
        tg_graph_fail(g, TG_ERR_DTYPE, "complex_scalar: %s is not complex", tg_dtype_name(dtype));
    tg_tensor *z = scalar_for("complex_scalar", (scalar){g, dtype, .real = real});
    if (z)
        tg_element_set(tg_dtype_part(dtype), z->value->element, 1, imag);
    return z;
}

tg_tensor *tg_scalar_operand(const char *name, tg_tensor *like, double value)
{
    if (like && !like->value)
        tg_graph_fail(like->graph, TG_ERR_ARG, "%s: a tensor was already released", name);
    return scalar_for(name, (scalar){tg_graph_of(like), tg_dtype_of(like), .real = value});
}

tg_tensor *tg_scalar_like(tg_tensor *x, double value)
{
    return tg_scalar_operand("scalar_like", x, value);
}

static const tg_node *build_from_dim(tg_ir *ir, const tg_node **in, const tg_call *call)
{
    (void)in;
    tg_dim dim = *(const tg_dim *)call->args;
    tg_check_dim(ir, dim);
    return tg_ir_size(ir, dim);
}

tg_tensor *tg_from_dim(tg_graph *g, tg_dim dim)
{
    if (tg_is_number(dim))
        return tg_integer(g, TG_I64, dim);
    return TG_RECORD("from_dim", build_from_dim, .args = &dim, .graph = g);
}

typedef struct {
    tg_dtype dtype;
    const tg_shape *shape;
    int number;
} filling;

static const tg_node *build_filled(tg_ir *ir, const tg_node **in, const tg_call *call)
{
    const filling *given = call->args;
    const tg_type *type = tg_checked_type(ir, given->dtype, given->shape);
    if (call->count)
        return tg_ir_broadcast(ir, in[0], type->shape, TG_NO_INTS);
    return tg_ir_filled(ir, type, given->number);
}

tg_tensor *tg_zeros(tg_graph *g, tg_dtype dtype, tg_shape shape)
{
    return TG_RECORD("zeros", build_filled, .args = &(filling){dtype, &shape, 0}, .graph = g);
}

tg_tensor *tg_ones(tg_graph *g, tg_dtype dtype, tg_shape shape)
{
    return TG_RECORD("ones", build_filled, .args = &(filling){dtype, &shape, 1}, .graph = g);
}

tg_tensor *tg_full(tg_graph *g, tg_dtype dtype, tg_shape shape, double value)
{
    tg_tensor *element = scalar_for("full", (scalar){g, dtype, .real = value});
    tg_tensor *full =
        TG_RECORD("full", build_filled, TG_OPERANDS(element), .args = &(filling){dtype, &shape});
    tg_release(element);
    return full;
}

tg_tensor *tg_zeros_like(const tg_tensor *x)
{
    return tg_zeros(tg_graph_of(x), tg_dtype_of(x), tg_shape_of(x));
}

tg_tensor *tg_ones_like(const tg_tensor *x)
{
    return tg_ones(tg_graph_of(x), tg_dtype_of(x), tg_shape_of(x));
}

tg_tensor *tg_full_like(const tg_tensor *x, double value)
{
    return tg_full(tg_graph_of(x), tg_dtype_of(x), tg_shape_of(x), value);
}

static const tg_node *build_iota(tg_ir *ir, const tg_node **in, const tg_call *call)
{
    (void)in;
    const filling *given = call->args;
    const tg_type *type = tg_checked_type(ir, given->dtype, given->shape);
    return tg_ir_iota(ir, type, tg_checked_axis(given->number, type->shape.count));
}

tg_tensor *tg_iota(tg_graph *g, tg_dtype dtype, tg_shape shape, int axis)
{
    return TG_RECORD("iota", build_iota, .args = &(filling){dtype, &shape, axis}, .graph = g);
}

typedef struct {
    tg_dtype dtype;
    tg_dim start, end;
    int64_t step;
} sequence;

static const tg_node *build_arange(tg_ir *ir, const tg_node **in, const tg_call *call)
{
    (void)in;
    const sequence *given = call->args;
    tg_check_dtype(given->dtype);
    tg_check_dims(ir, &TG_INTS(given->start, given->end));
    tg_dim count = tg_step_count(ir, given->start, given->end, given->step);
    const tg_type *type = tg_ir_type(ir, TG_I64, &TG_SHAPE(count));

    const tg_node *x = tg_ir_iota(ir, type, 0);
    if (given->step != 1 && tg_is_number(given->step))
        x = tg_ir_binary(ir, TG_OP_MUL, x, tg_ir_filled_with_dim(ir, type, given->step));
    if (given->start != 0)
        x = tg_ir_binary(ir, TG_OP_ADD, x, tg_ir_filled_with_dim(ir, type, given->start));
    return tg_ir_cast(ir, x, given->dtype);
}

tg_tensor *tg_arange(tg_graph *g, tg_dtype dtype, tg_dim start, tg_dim end, int64_t step)
{
    return TG_RECORD("arange", build_arange, .args = &(sequence){dtype, start, end, step},
                     .graph = g);
}
