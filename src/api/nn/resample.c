/* Pooling and interpolation. */
#include "api/check.h"
#include "api/nn/fit.h"
#include "ir/build.h"
#include "tgraph/nn.h"

typedef struct {
    const tg_ints *kernel;
    const tg_pool_options *options;
} pool_args;

static const tg_node *build_pool(tg_ir *ir, const tg_node **in, const tg_call *call)
{
    const pool_args *args = call->args;
    const tg_pool_options *options = args->options ? args->options : &(tg_pool_options){};
    tg_ints size = tg_by_spatial_axis(ir, in[0], args->kernel, TG_NO_INTS);
    tg_ints before = tg_by_spatial_axis(ir, in[0], &options->padding, TG_INTS(0));
    tg_sliding_attrs sliding = {
        .size = size,
        .stride = tg_by_spatial_axis(ir, in[0], &options->stride, size),
        .dilation = tg_by_spatial_axis(ir, in[0], &options->dilation, TG_INTS(1)),
        .before = before,
        .after = tg_by_spatial_axis(ir, in[0], &options->padding_end, before),
        .ceil_mode = options->ceil_mode,
    };
    /* The other pools read only the part that this begins with. */
    return tg_build_layer(ir, in, call, &(tg_avg_pool_attrs){sliding, options->exclude_padding});
}

static tg_tensor *record_pool(const char *name, tg_op op, tg_tensor *x, const tg_ints *kernel,
                              const tg_pool_options *options)
{
    return TG_RECORD(name, build_pool, TG_OPERANDS(x), .op = op,
                     .args = &(pool_args){kernel, options});
}

tg_tensor *tg_max_pool(tg_tensor *x, tg_ints kernel, const tg_pool_options *options)
{
    return record_pool("max_pool", TG_OP_MAX_POOL, x, &kernel, options);
}

tg_tensor *tg_max_pool_with_indices(tg_tensor *x, tg_ints kernel, const tg_pool_options *options,
                                    tg_tensor **indices)
{
    static const char name[] = "max_pool_with_indices";
    if (indices)
        *indices = record_pool(name, TG_OP_MAX_POOL_INDICES, x, &kernel, options);
    return record_pool(name, TG_OP_MAX_POOL, x, &kernel, options);
}

tg_tensor *tg_avg_pool(tg_tensor *x, tg_ints kernel, const tg_pool_options *options)
{
    return record_pool("avg_pool", TG_OP_AVG_POOL, x, &kernel, options);
}

static const tg_node *build_adaptive_pool(tg_ir *ir, const tg_node **in, const tg_call *call)
{
    tg_adaptive_pool_attrs pool = {tg_by_spatial_axis(ir, in[0], call->args, TG_NO_INTS)};
    return tg_build_layer(ir, in, call, &pool);
}

tg_tensor *tg_adaptive_avg_pool(tg_tensor *x, tg_shape size)
{
    return TG_RECORD("adaptive_avg_pool", build_adaptive_pool, TG_OPERANDS(x),
                     .op = TG_OP_ADAPTIVE_AVG_POOL, .args = &size);
}

typedef struct {
    const tg_shape *size;
    const tg_interpolate_options *options;
} interpolate_args;

/* The last axis goes first: its gathers take single elements, and the others take whole rows. */
static const tg_node *build_interpolate(tg_ir *ir, const tg_node **in, const tg_call *call)
{
    const interpolate_args *args = call->args;
    const tg_interpolate_options *options =
        args->options ? args->options : &(tg_interpolate_options){};
    tg_dtype dtype = in[0]->type->dtype;
    tg_check_family(dtype, TG_FLOAT);
    tg_check_dims(ir, args->size);
    int first = tg_node_rank(in[0]) - args->size->count;
    if (first < 0)
        tg_fail(TG_ERR_SHAPE, "the size %s has more axes than the input",
                tg_ints_text(ir, args->size));

    const tg_node *x = tg_ir_widened(ir, in[0]);
    for (int i = args->size->count - 1; i >= 0; i--) {
        tg_interpolate_attrs resample = {first + i,          args->size->at[i],
                                         options->mode,      options->coordinates,
                                         options->scale[i],  options->cubic_coefficient,
                                         options->antialias, options->exclude_outside,
                                         options->first[i],  options->last[i],
                                         options->outside};
        x = tg_ir_node(ir, call->op, &resample, &x, 1);
    }
    return tg_ir_cast(ir, x, dtype);
}

tg_tensor *tg_interpolate(tg_tensor *x, tg_shape size, const tg_interpolate_options *options)
{
    return TG_RECORD("interpolate", build_interpolate, TG_OPERANDS(x), .op = TG_OP_INTERPOLATE,
                     .args = &(interpolate_args){&size, options});
}
