/* Random numbers. */
#include "formats/onnx/node.h"

#include <string.h>

/* The nodes of a model draw apart by their seeds, or else by the order of their import. */
static tg_tensor *key_of(tg_onnx_node *node, int64_t seed, bool has_seed)
{
    tg_onnx_importer *importer = node->importer;
    tg_onnx_obstruct(node, "random numbers");
    int64_t stream = has_seed ? seed : INT64_MIN + importer->node_count;
    return tg_random_stream(has_seed ? importer->scope.seeded_key : importer->scope.unseeded_key,
                            tg_integer(node->g, TG_I64, stream));
}

static tg_tensor *seeded_key(tg_onnx_node *node)
{
    const TgOnnx__AttributeProto *seed = TG_ONNX_ATTRIBUTE(node, "seed", FLOAT);
    uint32_t bits = 0;
    if (seed)
        memcpy(&bits, &seed->f, sizeof bits);
    return key_of(node, bits, seed != NULL);
}

typedef tg_tensor *distribution(tg_tensor *key, tg_dtype dtype, tg_shape shape);

/* In the dtype and shape of the input, where attributes do not give them. */
static tg_tensor *draw(tg_onnx_node *node, distribution *standard, double scale, double shift)
{
    tg_tensor *like = tg_onnx_input(node, 0);
    tg_dtype dtype =
        tg_onnx_dtype_attribute(node, "dtype", like ? tg_onnx_input_dtype(node, 0) : TG_F32);
    tg_shape shape = like ? tg_shape_of(like) : tg_onnx_short_list(tg_onnx_ints(node, "shape"));
    tg_tensor *numbers = tg_onnx_widened(standard(seeded_key(node), dtype, shape));
    return tg_onnx_declare_output(node, 0, tg_affine(numbers, scale, shift), dtype);
}

static tg_tensor *uniform(tg_onnx_node *node)
{
    double low = tg_onnx_real(node, "low", 0);
    return draw(node, tg_random_uniform, tg_onnx_real(node, "high", 1) - low, low);
}

static tg_tensor *normal(tg_onnx_node *node)
{
    return draw(node, tg_random_normal, tg_onnx_real(node, "scale", 1),
                tg_onnx_real(node, "mean", 0));
}

static tg_tensor *bernoulli(tg_onnx_node *node)
{
    tg_tensor *probability = tg_onnx_input(node, 0);
    return tg_onnx_declare_output(
        node, 0, tg_random_bernoulli(seeded_key(node), probability, tg_shape_of(probability)),
        tg_onnx_dtype_attribute(node, "dtype", tg_onnx_input_dtype(node, 0)));
}

/* A sample is the number of classes whose running total does not exceed a uniform draw. */
static tg_tensor *multinomial(tg_onnx_node *node)
{
    tg_onnx_expect_rank(node, 0, 2);
    tg_tensor *totals = tg_cumsum(tg_softmax(tg_cast(tg_onnx_input(node, 0), TG_F64), 1), 1, NULL);
    tg_shape shape = TG_SHAPE(tg_length(totals, 0), tg_onnx_count(node, "sample_size", 1), 1);
    totals = tg_unsqueeze(totals, 1);
    tg_tensor *draws = tg_mul(tg_random_uniform(seeded_key(node), TG_F64, shape),
                              tg_slice(totals, 2, -1, TG_END, 1));
    return tg_cast(tg_sum(tg_le(totals, draws), TG_AXES(2), TG_DROP_AXES),
                   tg_onnx_dtype_attribute(node, "dtype", TG_I32));
}

static tg_tensor *dropout(tg_onnx_node *node)
{
    tg_tensor *x = tg_onnx_input(node, 0);
    const TgOnnx__AttributeProto *seed = TG_ONNX_ATTRIBUTE(node, "seed", INT);
    tg_onnx_dismiss(node, "ratio"); /* of the opsets that have no training mode */
    if (!tg_onnx_has_input(node, 2) || tg_onnx_input_real(node, 2) == 0) {
        tg_dtype mask_dtype = tg_onnx_opset(node) < 10 ? tg_dtype_of(x) : TG_BOOL;
        tg_onnx_set_output(node, 1, tg_ones(node->g, mask_dtype, tg_shape_of(x)));
        return x;
    }

    x = tg_onnx_widened(x);
    tg_tensor *ratio = tg_onnx_has_input(node, 1) ? tg_onnx_input(node, 1) : tg_scalar_like(x, 0.5);
    tg_tensor *share = tg_scalar_sub(1, tg_cast(ratio, tg_dtype_of(x)));
    tg_tensor *key = key_of(node, seed ? seed->i : 0, seed != NULL);
    tg_tensor *kept = tg_random_bernoulli(key, share, tg_shape_of(x));
    tg_onnx_set_output(node, 1, kept);
    return tg_where(kept, tg_div(x, share), tg_scalar_like(x, 0));
}

const tg_onnx_operator tg_onnx_random_ops[] = {
    {"RandomUniform", 1, 0, 0, uniform},
    {"RandomUniformLike", 1, 1, 1, uniform},
    {"RandomNormal", 1, 0, 0, normal},
    {"RandomNormalLike", 1, 1, 1, normal},
    {"Bernoulli", 15, 1, 1, bernoulli},
    {"Multinomial", 7, 1, 1, multinomial},
    {"Dropout", 7, 1, 3, dropout, .halves = TG_HALVES_CARRIED},
    {0},
};
