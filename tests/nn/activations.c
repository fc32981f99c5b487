#include "layers.h"

#include <math.h>

static double relu(double x)
{
    return x < 0 ? 0 : x;
}

static double leaky_relu(double x)
{
    return x > 0 ? x : 0.25 * x;
}

static double elu(double x)
{
    return x > 0 ? x : 1.5 * (exp(x) - 1);
}

static double sigmoid(double x)
{
    return (1 + tanh(x / 2)) / 2;
}

static double silu(double x)
{
    return x * sigmoid(x);
}

static double gelu(double x)
{
    return x / 2 * erfc(-x / M_SQRT2);
}

static double gelu_tanh(double x)
{
    return x / 2 * (1 + tanh(sqrt(2 / M_PI) * (x + 0.044715 * pow(x, 3))));
}

static double softplus(double x)
{
    return x > 50 ? x : log(1 + exp(x));
}

static tg_tensor *leaky_relu_of(tg_tensor *x)
{
    return tg_leaky_relu(x, 0.25);
}

static tg_tensor *elu_of(tg_tensor *x)
{
    return tg_elu(x, 1.5);
}

static const struct activation {
    tg_tensor *(*call)(tg_tensor *x);
    double (*formula)(double x);
} activations[] = {
    {tg_relu, relu},
    {leaky_relu_of, leaky_relu},
    {elu_of, elu},
    {tg_sigmoid, sigmoid},
    {tg_silu, silu},
    {tg_gelu, gelu},
    {tg_gelu_tanh, gelu_tanh},
    {tg_softplus, softplus},
};

static const tg_dtype dtypes[] = {TG_F32, TG_F64, TG_F16, TG_BF16};

static tg_tensor *apply_activation(tg_tensor *const *in, const void *activation)
{
    return ((const struct activation *)activation)->call(in[0]);
}

START_TEST(activations_follow_their_formulas_to_the_extremes)
{
    const struct activation *activation = &activations[_i / TG_COUNT_OF(dtypes)];
    tg_tensor *x =
        VECTOR(dtypes[_i % TG_COUNT_OF(dtypes)], 0, -0.0, 1e-8, -1e-8, 0.3, -0.3, 1, -1, 2.5, -2.5,
               6, -6, 12, -14, 100, -100, 6e4, -6e4, 3e38, -3e38, INFINITY, -INFINITY, NAN);
    numbers in = numbers_of(x);
    double *expected = new_numbers(in.count);
    for (int64_t i = 0; i < in.count; i++)
        expected[i] = activation->formula(in.at[i]);
    check_layer(&(layer){apply_activation, activation, {x}, {EVERY_AXIS}}, tg_shape_of(x),
                expected);
}
END_TEST

START_TEST(activations_need_floats)
{
    CHECK_REFUSED(tg_relu(VECTOR(TG_I32, 1)), TG_ERR_DTYPE, "relu(i32[1]): not defined on i32");
}
END_TEST

void add_tests(TCase *tests)
{
    use_graph(tests);
    tcase_add_loop_test(tests, activations_follow_their_formulas_to_the_extremes, 0,
                        TG_COUNT_OF(activations) * TG_COUNT_OF(dtypes));
    tcase_add_test(tests, activations_need_floats);
}
