/* Reductions. */
#include "formats/onnx/node.h"

#include <math.h>

static tg_tensor *mean(tg_tensor *x, tg_axes axes, tg_reduced_axes reduced)
{
    if (tg_dtype_is(tg_dtype_of(x), TG_FLOAT))
        return tg_mean(x, axes, reduced);
    tg_graph *g = tg_graph_of(x);
    tg_dim count = 1;
    TG_EACH (axis, axes)
        count = tg_dim_mul(g, count, tg_length(x, (int)*axis));
    return tg_div(tg_sum(x, axes, reduced), tg_from_dim(g, count));
}

static tg_tensor *sum_of_squares(tg_tensor *x, tg_axes axes, tg_reduced_axes reduced)
{
    return tg_sum(tg_mul(x, x), axes, reduced);
}

/* A sum may overflow its integers although its root or logarithm fits. */
static tg_tensor *as_wide_float(tg_tensor *x)
{
    return tg_dtype_is(tg_dtype_of(x), TG_FLOAT) ? x : tg_cast(x, TG_F64);
}

static tg_tensor *l1_norm(tg_tensor *x, tg_axes axes, tg_reduced_axes reduced)
{
    return tg_sum(tg_abs(x), axes, reduced);
}

static tg_tensor *l2_norm(tg_tensor *x, tg_axes axes, tg_reduced_axes reduced)
{
    return tg_sqrt(sum_of_squares(as_wide_float(x), axes, reduced));
}

static tg_tensor *log_sum(tg_tensor *x, tg_axes axes, tg_reduced_axes reduced)
{
    return tg_log(tg_sum(as_wide_float(x), axes, reduced));
}

/* The maximum is taken out against overflow, unless it is infinite and would leave a NaN. */
static tg_tensor *log_sum_exp(tg_tensor *x, tg_axes axes, tg_reduced_axes reduced)
{
    x = as_wide_float(x);
    tg_tensor *peak = tg_max(x, axes, TG_KEEP_AXES);
    peak = tg_where(tg_lt_scalar(tg_abs(peak), INFINITY), peak, tg_scalar_like(x, 0));
    tg_tensor *rest = log_sum(tg_exp(tg_sub(x, peak)), axes, reduced);
    return tg_add(rest, tg_reshape(peak, tg_shape_of(rest)));
}

static tg_reduced_axes keepdims(tg_onnx_node *node)
{
    return tg_onnx_int(node, "keepdims", 1) ? TG_KEEP_AXES : TG_DROP_AXES;
}

static tg_tensor *reduce_with_axes_input_since(tg_onnx_node *node, int opset)
{
    tg_tensor *x = tg_onnx_input(node, 0);
    tg_axes axes = tg_onnx_moved_axes(node, "axes", 1, opset, tg_rank(x));
    bool none_means_all = !tg_onnx_int(node, "noop_with_empty_axes", 0);
    if (!axes.count && none_means_all)
        axes = tg_ints_span(0, tg_rank(x));
    return tg_cast(node->op->reduce(x, axes, keepdims(node)), tg_dtype_of(x));
}

static tg_tensor *reduce(tg_onnx_node *node)
{
    return reduce_with_axes_input_since(node, 18);
}

static tg_tensor *reduce_sum(tg_onnx_node *node)
{
    return reduce_with_axes_input_since(node, 13);
}

static tg_tensor *global_pool(tg_onnx_node *node)
{
    tg_tensor *x = tg_onnx_input(node, 0);
    if (tg_rank(x) < 2)
        tg_fail(TG_ERR_SHAPE, "the input has rank %d, but must be [N, C, ...]", tg_rank(x));
    return node->op->reduce(x, tg_ints_span(2, tg_rank(x)), TG_KEEP_AXES);
}

static tg_tensor *find_extreme(tg_onnx_node *node,
                               tg_tensor *(*find_first)(tg_tensor *, int, tg_reduced_axes))
{
    tg_tensor *x = tg_onnx_input(node, 0);
    int axis = tg_onnx_int(node, "axis", 0);
    if (!tg_onnx_int(node, "select_last_index", 0))
        return find_first(x, axis, keepdims(node));
    tg_tensor *last = tg_from_dim(node->g, tg_dim_sub(node->g, tg_length(x, axis), 1));
    return tg_sub(last, find_first(tg_flip(x, TG_AXES(axis)), axis, keepdims(node)));
}

static tg_tensor *argmax(tg_onnx_node *node)
{
    return find_extreme(node, tg_argmax);
}

static tg_tensor *argmin(tg_onnx_node *node)
{
    return find_extreme(node, tg_argmin);
}

static tg_tensor *lp_normalization(tg_onnx_node *node)
{
    tg_tensor *x = tg_onnx_input(node, 0);
    int order = tg_onnx_int(node, "p", 2);
    if (order != 1)
        tg_onnx_only(node, "p", 2);
    tg_axes axes = TG_AXES(tg_onnx_int(node, "axis", -1));
    tg_tensor *norm = (order == 1 ? l1_norm : l2_norm)(x, axes, TG_KEEP_AXES);
    return tg_cast(tg_where(tg_eq_scalar(norm, 0), norm, tg_div(x, norm)), tg_dtype_of(x));
}

const tg_onnx_operator tg_onnx_reduce_ops[] = {
    {"ReduceSum", 1, 1, 2, reduce_sum, .reduce = tg_sum},
    {"ReduceMean", 1, 1, 2, reduce, .reduce = mean},
    {"ReduceMax", 1, 1, 2, reduce, .reduce = tg_max},
    {"ReduceMin", 1, 1, 2, reduce, .reduce = tg_min},
    {"ReduceProd", 1, 1, 2, reduce, TG_FOLD_PRODUCT, .reduce = tg_product},
    {"ReduceSumSquare", 1, 1, 2, reduce, .reduce = sum_of_squares},
    {"ReduceL1", 1, 1, 2, reduce, .reduce = l1_norm},
    {"ReduceL2", 1, 1, 2, reduce, .reduce = l2_norm},
    {"ReduceLogSum", 1, 1, 2, reduce, .reduce = log_sum},
    {"ReduceLogSumExp", 1, 1, 2, reduce, .reduce = log_sum_exp},
    {"GlobalAveragePool", 1, 1, 1, global_pool, .reduce = tg_mean},
    {"GlobalMaxPool", 1, 1, 1, global_pool, .reduce = tg_max},
    {"ArgMax", 1, 1, 1, argmax},
    {"ArgMin", 1, 1, 1, argmin},
    {"LpNormalization", 1, 1, 1, lp_normalization},
    {0},
};
