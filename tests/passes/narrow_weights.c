#include "tensors.h"

#include <stdlib.h>
#include <string.h>

static tg_tensor *random_constant(tg_dtype dtype, tg_shape shape, double min, double max)
{
    return tg_constant(graph, dtype, shape, tg_data(random_tensor(dtype, shape, min, max)));
}

/* With a zero point and a scale for each position of the first axis. */
static tg_tensor *quantized_weights(tg_shape shape)
{
    tg_shape channels = shape;
    for (int axis = 1; axis < shape.count; axis++)
        channels.at[axis] = 1;
    tg_tensor *codes = tg_cast(random_constant(TG_U8, shape, 0, 255), TG_F32);
    return tg_mul(tg_sub(codes, tg_cast(random_constant(TG_U8, channels, 100, 150), TG_F32)),
                  random_constant(TG_F32, channels, 1e-3, 2e-3));
}

static tg_tensor *layer(bool convolves, tg_tensor *x, tg_tensor *weights)
{
    return convolves ? tg_conv(x, weights, NULL, NULL) : tg_matmul(x, tg_transpose(weights));
}

START_TEST(weights_of_8_bits_stay_8_bits)
{
    tg_shape input = _i ? TG_SHAPE(1, 64, 26, 26) : TG_SHAPE(7, 200);
    tg_shape shape = _i ? TG_SHAPE(75, 64, 3, 3) : TG_SHAPE(75, 200);
    tg_tensor *weights = quantized_weights(shape);
    tg_tensor *y = layer(_i, random_tensor(TG_F32, input, -1, 1), weights);
    CHECK_NUMBERS(y, numbers_of(y), 1e-4);

    tg_output(graph, "y", layer(_i, tg_input(graph, "x", TG_F32, input), weights));
    static const char label[] = "weight bytes";
    char *stats = tg_dump(graph, TG_DUMP_STATS, NULL, NULL);
    long bytes = strtol(strstr(stats, label) + strlen(label), NULL, 10);
    ck_assert_int_ge(bytes, count_in(shape));
    ck_assert_int_lt(bytes, count_in(shape) * 3 / 2);
    free(stats);
}
END_TEST

void add_tests(TCase *tests)
{
    use_graph(tests);
    tcase_add_loop_test(tests, weights_of_8_bits_stay_8_bits, 0, 2);
}
