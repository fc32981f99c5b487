#include "layers.h"

static tg_tensor *apply_linear(tg_tensor *const *in, const void *unused)
{
    (void)unused;
    return tg_linear(in[0], in[1], in[2]);
}

START_TEST(linear_matches_naive_loops)
{
    tg_dtype dtype = begin_case(_i);
    int64_t inputs = awkward_length(0), outputs = awkward_length(0);
    tg_shape rows = {(int)random_int(0, 2), {awkward_length(0), awkward_length(0)}};
    tg_tensor *x = random_tensor(dtype, tg_ints_join(&rows, &TG_SHAPE(inputs)), -1, 1);
    tg_tensor *weight = random_tensor(dtype, TG_SHAPE(inputs, outputs), -1, 1);
    tg_tensor *bias = maybe(random_tensor(dtype, TG_SHAPE(outputs), -1, 1));

    const double *in = elements(x), *w = elements(weight), *b = elements_or(bias, outputs, 0);
    tg_shape shape = tg_ints_join(&rows, &TG_SHAPE(outputs));
    double *expected = new_numbers(count_in(shape));
    for (int64_t i = 0; i < count_in(shape); i++) {
        expected[i] = b[i % outputs];
        for (int64_t k = 0; k < inputs; k++)
            expected[i] += in[i / outputs * inputs + k] * w[k * outputs + i % outputs];
    }
    unsigned of_weight = _i % 2 ? EVERY_AXIS : 0;
    check_layer(&(layer){apply_linear, NULL, {x, weight, bias}, {EVERY_AXIS, of_weight, AXIS_0}},
                shape, expected);
}
END_TEST

static tg_tensor *apply_embedding(tg_tensor *const *in, const void *unused)
{
    (void)unused;
    return tg_embedding(in[0], in[1]);
}

START_TEST(embedding_copies_rows)
{
    static const tg_dtype index_dtypes[] = {TG_I64, TG_I32, TG_U8};
    tg_dtype dtype = begin_case(_i);
    int64_t rows = awkward_length(1), width = awkward_length(0);
    tg_shape lookups = {(int)random_int(0, 2), {awkward_length(0), awkward_length(0)}};
    tg_tensor *table = random_tensor(dtype, TG_SHAPE(rows, width), -1, 1);
    tg_tensor *indices = random_tensor(index_dtypes[_i % 3], lookups, 0, (double)rows - 1);

    const double *entries = elements(table), *index = elements(indices);
    tg_shape shape = tg_ints_join(&lookups, &TG_SHAPE(width));
    double *expected = new_numbers(count_in(shape));
    for (int64_t i = 0; i < count_in(shape); i++)
        expected[i] = entries[(int64_t)index[i / width] * width + i % width];
    check_layer(&(layer){apply_embedding, NULL, {table, indices}, {EVERY_AXIS, EVERY_AXIS}}, shape,
                expected);
}
END_TEST

START_TEST(embedding_indices_do_not_wrap)
{
    tg_tensor *table = counting_tensor(TG_F32, TG_SHAPE(3, 2));
    CHECK_RUN_FAILS(tg_embedding(table, VECTOR(TG_I64, 0, -1)), TG_ERR_RANGE);
    CHECK_RUN_FAILS(tg_embedding(table, VECTOR(TG_I64, 3, 0)), TG_ERR_RANGE);
}
END_TEST

START_TEST(bad_dense_layers_are_refused)
{
    tg_tensor *weight = counting_tensor(TG_F32, TG_SHAPE(3, 2)), *two = VECTOR(TG_F32, 1, 1);
    tg_tensor *three = VECTOR(TG_F32, 1, 1, 1);
    CHECK_REFUSED(tg_linear(two, weight, NULL), TG_ERR_SHAPE,
                  "linear(f32[2], f32[3,2]): the input has 2 features but the weight takes 3");
    CHECK_REFUSED(tg_linear(three, weight, three), TG_ERR_SHAPE,
                  "linear(f32[3], f32[3,2], f32[3]): the bias is [3] but must be [2]");
    CHECK_REFUSED(tg_linear(tg_scalar(graph, TG_F32, 1), weight, NULL), TG_ERR_SHAPE,
                  "linear(f32[], f32[3,2]): the input has rank 0 but must have rank 1 or more");
    CHECK_REFUSED(tg_embedding(weight, two), TG_ERR_DTYPE,
                  "embedding(f32[3,2], f32[2]): indices must be integers");
}
END_TEST

void add_tests(TCase *tests)
{
    use_graph(tests);
    tcase_add_loop_test(tests, linear_matches_naive_loops, 0, RANDOM_CASES);
    tcase_add_loop_test(tests, embedding_copies_rows, 0, RANDOM_CASES);
    tcase_add_test(tests, embedding_indices_do_not_wrap);
    tcase_add_test(tests, bad_dense_layers_are_refused);
}
