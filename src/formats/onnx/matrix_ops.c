/* Products of matrices, and determinants. */
#include "formats/onnx/node.h"
#include "formats/onnx/stretch.h"

static tg_tensor *scaled(tg_tensor *x, double factor)
{
    return factor == 1 ? x : tg_mul_scalar(x, factor);
}

static tg_tensor *matmul(tg_onnx_node *node)
{
    tg_onnx_stretch_operands(node->operands, 2, 2);
    return tg_matmul(tg_onnx_input(node, 0), tg_onnx_input(node, 1));
}

/* From opset 29 on, the left operand may have any rank but 0. */
static tg_tensor *gemm_operand(tg_onnx_node *node, int index, const char *transposed)
{
    tg_tensor *x = tg_onnx_input(node, index);
    if (tg_rank(x) != 2 && (index == 1 || tg_onnx_opset(node) < 29))
        tg_fail(TG_ERR_SHAPE, "input %d has rank %d, but must be a matrix", index, tg_rank(x));
    return tg_onnx_int(node, transposed, 0) && tg_rank(x) > 1 ? tg_swap_axes(x, -2, -1) : x;
}

static tg_tensor *gemm(tg_onnx_node *node)
{
    tg_tensor *a = gemm_operand(node, 0, "transA");
    tg_tensor *b = gemm_operand(node, 1, "transB");
    tg_tensor *product = scaled(tg_matmul(a, b), tg_onnx_real(node, "alpha", 1));
    double beta = tg_onnx_real(node, "beta", 1);
    if (!tg_onnx_has_input(node, 2) || beta == 0)
        return product;
    tg_tensor *addend = scaled(tg_onnx_input(node, 2), beta);
    return tg_add(product, tg_broadcast_to(addend, tg_shape_of(product)));
}

static tg_tensor *einsum(tg_onnx_node *node)
{
    const TgOnnx__AttributeProto *equation = TG_ONNX_ATTRIBUTE(node, "equation", STRING);
    if (!equation)
        tg_fail(TG_ERR_FORMAT, "the attribute 'equation' is missing");
    return tg_onnx_like_input(node, tg_einsum(tg_onnx_string(tg_onnx_arena(node), equation->s),
                                              node->operands, node->inputs.count));
}

static tg_tensor *grouped_matmul(tg_onnx_node *node)
{
    tg_tensor *groups = tg_onnx_input(node, 2);
    tg_tensor *operands[] = {tg_onnx_widened(tg_onnx_input(node, 0)),
                             tg_take(tg_onnx_input(node, 1), groups, 0)};
    tg_tensor *products =
        tg_einsum(tg_onnx_int(node, "transB", 0) ? "mk,msnk->msn" : "mk,mskn->msn", operands, 2);
    if (tg_onnx_has_input(node, 3))
        products = tg_add(products, tg_take(tg_onnx_input(node, 3), groups, 0));
    return products;
}

enum { MATRIX, PRODUCT };

/* One step of Gaussian elimination, on the row with the largest entry of that column. */
static void eliminate(tg_tensor **carried, tg_tensor *const *step, tg_tensor **outputs,
                      void *context)
{
    (void)outputs;
    (void)context;
    tg_tensor *matrix = carried[MATRIX], *k = tg_flatten(*step);
    tg_tensor *row = tg_iota(tg_graph_of(k), TG_I64, TG_SHAPE(tg_length(matrix, -1), 1), 0);
    tg_tensor *sizes =
        tg_where(tg_ge(row, k), tg_abs(tg_take(matrix, k, -1)), tg_scalar_like(matrix, -1));
    tg_tensor *best = tg_argmax(sizes, -2, TG_KEEP_AXES);
    tg_tensor *pivot_row = tg_take_along_axis(matrix, best, -2), *pivot = tg_take(pivot_row, k, -1);
    carried[PRODUCT] = tg_mul(carried[PRODUCT], tg_where(tg_eq(best, k), pivot, tg_neg(pivot)));

    matrix = tg_where(tg_eq(row, best), tg_take(matrix, k, -2), matrix);
    tg_tensor *factors =
        tg_where(tg_eq_scalar(pivot, 0), pivot, tg_div(tg_take(matrix, k, -1), pivot));
    carried[MATRIX] = tg_sub(matrix, tg_mul(factors, pivot_row));
}

static tg_tensor *determinant(tg_onnx_node *node)
{
    tg_tensor *x = tg_onnx_input(node, 0);
    tg_onnx_axis(-2, tg_rank(x));
    tg_shape square = tg_shape_of(x), single = square, batch = square;
    batch.count -= 2;
    square.at[batch.count] = tg_length(x, -1);
    single.at[batch.count] = single.at[batch.count + 1] = 1;
    tg_tensor *carried[] = {tg_expect_shape(x, square), tg_ones(node->g, tg_dtype_of(x), single)};
    tg_tensor *steps = tg_arange(node->g, TG_I64, 0, tg_length(x, -1), 1);
    if (tg_length(x, -1) != 0)
        tg_scan(node->g, &(tg_scan_arguments){carried, &steps, NULL, 2, 1}, eliminate, NULL);
    return tg_reshape(carried[PRODUCT], batch);
}

const tg_onnx_operator tg_onnx_matrix_ops[] = {
    {"MatMul", 1, 2, 2, matmul},
    {"Gemm", 1, 2, 3, gemm},
    {"Einsum", 12, 1, TG_VARIADIC, einsum},
    {"GroupedMatMul", 29, 3, 4, grouped_matmul, .halves = TG_HALVES_CARRIED},
    {"Det", 11, 1, 1, determinant},
    {0},
};
