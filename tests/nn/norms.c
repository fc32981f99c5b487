#include "layers.h"

#include <math.h>

static const double epsilon = 0.03;

typedef struct {
    tg_tensor *(*call)(tg_tensor *x, int axis);
    int axis;
} softmax_options;

static tg_tensor *apply_softmax(tg_tensor *const *in, const void *options)
{
    const softmax_options *softmax = options;
    return softmax->call(in[0], softmax->axis);
}

START_TEST(softmax_matches_naive_loops)
{
    tg_dtype dtype = begin_case(_i);
    tg_shape shape = TG_SHAPE(awkward_length(0), awkward_length(0), awkward_length(0));
    int axis = (int)random_int(0, 2);
    bool is_log = random_int(0, 1);
    tg_tensor *x = random_tensor(dtype, shape, -8, 8);

    const double *in = elements(x);
    double *expected = new_numbers(count_in(shape));
    for (int64_t i = 0; i < count_in(shape); i++) {
        double total = 0;
        tg_ints other = index_at(i, shape);
        for (other.at[axis] = 0; other.at[axis] < shape.at[axis]; other.at[axis]++)
            total += exp(in[offset_of(other, shape)]);
        expected[i] = is_log ? in[i] - log(total) : exp(in[i]) / total;
    }
    softmax_options options = {is_log ? tg_log_softmax : tg_softmax, _i % 2 ? axis : axis - 3};
    check_layer(&(layer){apply_softmax, &options, {x}, {EVERY_AXIS}}, shape, expected);
}
END_TEST

START_TEST(softmax_survives_extreme_scores)
{
    CHECK_TENSOR(tg_softmax(VECTOR(TG_F32, -INFINITY, -INFINITY, 0, 0), 0), "f32[4]", 0, 0, 0.5,
                 0.5);
    CHECK_TENSOR(tg_softmax(VECTOR(TG_F32, -1e5, -1e5), 0), "f32[2]", 0.5, 0.5);
    CHECK_TENSOR(tg_softmax(VECTOR(TG_F32, -INFINITY, -INFINITY), 0), "f32[2]", NAN, NAN);
    CHECK_CLOSE(tg_log_softmax(VECTOR(TG_F32, 100, 100, -900), 0), "f32[3]", 1e-6, -M_LN2, -M_LN2,
                -1000 - M_LN2);
}
END_TEST

/* Normalizes each run of `length` elements. */
static double *normalized(numbers in, int64_t length, bool centre)
{
    double *out = new_numbers(in.count);
    for (int64_t start = 0; start < in.count; start += length) {
        double mean = 0, power = 0;
        for (int64_t i = start; centre && i < start + length; i++)
            mean += in.at[i] / (double)length;
        for (int64_t i = start; i < start + length; i++)
            power += pow(in.at[i] - mean, 2) / (double)length;
        for (int64_t i = start; i < start + length; i++)
            out[i] = (in.at[i] - mean) / sqrt(power + epsilon);
    }
    return out;
}

/* For elements that are [..., length, inner], with the scale and the bias along `length`. */
static void scale_and_shift(double *values, int64_t count, tg_tensor *scale, tg_tensor *bias,
                            int64_t length, int64_t inner)
{
    const double *factor = elements_or(scale, length, 1), *addend = elements_or(bias, length, 0);
    for (int64_t i = 0; i < count; i++)
        values[i] = values[i] * factor[i / inner % length] + addend[i / inner % length];
}

static tg_tensor *apply_layer_norm(tg_tensor *const *in, const void *first_axis)
{
    return tg_layer_norm(in[0], *(const int *)first_axis, in[1], in[2], epsilon);
}

static tg_tensor *apply_rms_norm(tg_tensor *const *in, const void *first_axis)
{
    return tg_rms_norm(in[0], *(const int *)first_axis, in[1], epsilon);
}

START_TEST(layer_and_rms_norm_match_naive_loops)
{
    tg_dtype dtype = begin_case(_i);
    tg_shape shape = TG_SHAPE(awkward_length(0), awkward_length(0), awkward_length(0));
    int first_axis = (int)random_int(-3, -1);
    bool centre = _i % 3;
    tg_axes axes = tg_ints_span(3 + first_axis, 3);
    tg_shape row = tg_ints_pick(&shape, &axes);
    tg_tensor *x = random_tensor(dtype, shape, -2, 4);
    tg_tensor *scale = maybe(random_tensor(dtype, row, -2, 2));
    tg_tensor *bias = centre ? maybe(random_tensor(dtype, row, -2, 2)) : NULL;

    double *expected = normalized(numbers_of(x), count_in(row), centre);
    scale_and_shift(expected, count_in(shape), scale, bias, count_in(row), 1);
    check_layer(&(layer){centre ? apply_layer_norm : apply_rms_norm,
                         &first_axis,
                         {x, scale, bias},
                         {EVERY_AXIS, EVERY_AXIS, EVERY_AXIS}},
                shape, expected);
}
END_TEST

START_TEST(layer_norm_subtracts_the_mean_before_squaring)
{
    CHECK_CLOSE(tg_layer_norm(VECTOR(TG_F32, 40000, 40001, 40002, 40003), 0, NULL, NULL, 1e-5),
                "f32[4]", 1e-5, -1.341635, -0.447212, 0.447212, 1.341635);
}
END_TEST

START_TEST(half_precision_norms_compute_in_f32)
{
    /* The squares overflow f16. */
    CHECK_TENSOR(tg_rms_norm(VECTOR(TG_F16, 3000, -3000), 0, NULL, 0), "f16[2]", 1, -1);
}
END_TEST

static tg_tensor *apply_group_norm(tg_tensor *const *in, const void *groups)
{
    return tg_group_norm(in[0], *(const int *)groups, in[1], in[2], epsilon);
}

START_TEST(group_norm_matches_naive_loops)
{
    tg_dtype dtype = begin_case(_i);
    int groups = (int)random_int(1, 3);
    int64_t block = random_int(1, 3), channels = groups * block;
    tg_shape plane = random_ints((int)random_int(0, 2), 1, 7);
    tg_shape shape = image_shape(awkward_length(0), channels, plane);
    tg_tensor *x = random_tensor(dtype, shape, -2, 4);
    tg_tensor *scale = maybe(random_tensor(dtype, TG_SHAPE(channels), -2, 2));
    tg_tensor *bias = maybe(random_tensor(dtype, TG_SHAPE(channels), -2, 2));

    double *expected = normalized(numbers_of(x), block * count_in(plane), true);
    scale_and_shift(expected, count_in(shape), scale, bias, channels, count_in(plane));
    check_layer(&(layer){apply_group_norm, &groups, {x, scale, bias}, {EVERY_AXIS, AXIS_0}}, shape,
                expected);
}
END_TEST

static tg_tensor *apply_batch_norm(tg_tensor *const *in, const void *unused)
{
    (void)unused;
    return tg_batch_norm(in[0], in[1], in[2], in[3], in[4], epsilon);
}

START_TEST(batch_norm_matches_naive_loops)
{
    tg_dtype dtype = begin_case(_i);
    int64_t channels = awkward_length(1);
    tg_shape plane = random_ints((int)random_int(0, 2), 1, 7);
    tg_shape shape = image_shape(random_int(0, 3), channels, plane);
    layer norm = {
        apply_batch_norm, NULL, {random_tensor(dtype, shape, -2, 4)}, {EVERY_AXIS, AXIS_0}};
    for (int i = 1; i < MOST_OPERANDS; i++) {
        tg_tensor *vector = random_tensor(dtype, TG_SHAPE(channels), 0, 2);
        norm.in[i] = i <= 2 ? vector : maybe(vector);
    }

    const double *x = elements(norm.in[0]), *mean = elements(norm.in[1]),
                 *variance = elements(norm.in[2]);
    double *expected = new_numbers(count_in(shape));
    for (int64_t i = 0; i < count_in(shape); i++) {
        int64_t channel = index_at(i, shape).at[1];
        expected[i] = (x[i] - mean[channel]) / sqrt(variance[channel] + epsilon);
    }
    scale_and_shift(expected, count_in(shape), norm.in[3], norm.in[4], channels, count_in(plane));
    check_layer(&norm, shape, expected);
}
END_TEST

START_TEST(bad_norms_are_refused)
{
    tg_tensor *x = counting_tensor(TG_F32, TG_SHAPE(2, 3)), *two = VECTOR(TG_F32, 1, 1);
    CHECK_REFUSED(tg_softmax(x, 2), TG_ERR_ARG,
                  "softmax(f32[2,3]): axis 2 is out of range for rank 2");
    CHECK_REFUSED(tg_layer_norm(x, -1, NULL, NULL, -1), TG_ERR_ARG,
                  "layer_norm(f32[2,3]): epsilon is -1 but must be finite and not negative");
    CHECK_REFUSED(tg_rms_norm(x, -1, VECTOR(TG_F64, 1), 0), TG_ERR_DTYPE,
                  "rms_norm(f32[2,3], f64[1]): the dtypes f32 and f64 differ");
    CHECK_REFUSED(tg_batch_norm(x, two, two, NULL, NULL, 0), TG_ERR_SHAPE,
                  "batch_norm(f32[2,3], f32[2], f32[2]): the mean is [2] but must be [3]");
    CHECK_REFUSED(tg_group_norm(x, 2, NULL, NULL, 0), TG_ERR_SHAPE,
                  "group_norm(f32[2,3]): 3 channels must divide into 2 groups");
    CHECK_REFUSED(tg_group_norm(x, 0, NULL, NULL, 0), TG_ERR_ARG,
                  "group_norm(f32[2,3]): groups is 0 but must be at least 1");
    CHECK_REFUSED(tg_group_norm(two, 1, NULL, NULL, 0), TG_ERR_SHAPE,
                  "group_norm(f32[2]): the input has rank 1 but must have rank 2 or more");
}
END_TEST

START_TEST(normalize_gives_unit_vectors_and_leaves_zeros)
{
    tg_tensor *x = tg_require_grad(TENSOR(TG_F32, TG_SHAPE(2, 2), 3, -4, 0, 0));
    CHECK_CLOSE(tg_normalize(x, -1), "f32[2,2]", 1e-6, 0.6, -0.8, 0, 0);
    CHECK_CLOSE(tg_normalize(x, 0), "f32[2,2]", 1e-6, 1, -1, 0, 0);
    CHECK_CLOSE(tg_grad(tg_sum(tg_normalize(x, 1), TG_ALL_AXES, TG_DROP_AXES), x), "f32[2,2]", 1e-6,
                0.224, 0.168, 1e12, 1e12);
    CHECK_CLOSE(tg_normalize(VECTOR(TG_F16, 3000, 4000), 0), "f16[2]", 1e-3, 0.6, 0.8);
    CHECK_REFUSED(tg_normalize(x, 2), TG_ERR_ARG,
                  "normalize(f32[2,2]): axis 2 is out of range for rank 2");
}
END_TEST

void add_tests(TCase *tests)
{
    use_graph(tests);
    tcase_add_loop_test(tests, softmax_matches_naive_loops, 0, RANDOM_CASES);
    tcase_add_test(tests, softmax_survives_extreme_scores);
    tcase_add_loop_test(tests, layer_and_rms_norm_match_naive_loops, 0, RANDOM_CASES);
    tcase_add_test(tests, layer_norm_subtracts_the_mean_before_squaring);
    tcase_add_test(tests, half_precision_norms_compute_in_f32);
    tcase_add_loop_test(tests, group_norm_matches_naive_loops, 0, RANDOM_CASES);
    tcase_add_loop_test(tests, batch_norm_matches_naive_loops, 0, RANDOM_CASES);
    tcase_add_test(tests, normalize_gives_unit_vectors_and_leaves_zeros);
    tcase_add_test(tests, bad_norms_are_refused);
}
