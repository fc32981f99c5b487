#include "layers.h"
#include "support/numbers.h"

#include <math.h>

enum { MODES = TG_RESAMPLE_NEAREST_HALF_UP + 1, COORDINATE_RULES = TG_COORDINATES_ASYMMETRIC + 1 };

typedef struct {
    tg_shape size;
    tg_interpolate_options options;
} problem;

typedef struct {
    int64_t above, below;
} fraction;

static fraction coordinate(tg_coordinates rule, int64_t o, int64_t n, int64_t m)
{
    if (rule == TG_COORDINATES_HALF_PIXEL)
        return (fraction){(2 * o + 1) * n - m, 2 * m};
    if (rule == TG_COORDINATES_ALIGN_CORNERS)
        return m > 1 ? (fraction){o * (n - 1), m - 1} : (fraction){0, 1};
    return (fraction){o * n, m};
}

static int64_t nearest(tg_interpolation mode, fraction u, int64_t o, int64_t n, int64_t m)
{
    const int64_t choices[MODES] = {
        [TG_RESAMPLE_NEAREST] = o * n / m,
        [TG_RESAMPLE_NEAREST_EXACT] = (2 * o + 1) * n / (2 * m),
        [TG_RESAMPLE_NEAREST_FLOOR] = tg_floor_div(u.above, u.below),
        [TG_RESAMPLE_NEAREST_CEIL] = tg_ceil_div(u.above, u.below),
        [TG_RESAMPLE_NEAREST_HALF_DOWN] = tg_ceil_div(2 * u.above - u.below, 2 * u.below),
        [TG_RESAMPLE_NEAREST_HALF_UP] = tg_floor_div(2 * u.above + u.below, 2 * u.below),
    };
    return choices[mode];
}

static double sinc(double t)
{
    return t ? sin(M_PI * t) / (M_PI * t) : 1;
}

static double kernel(tg_interpolation mode, double t)
{
    if (mode == TG_RESAMPLE_LINEAR)
        return fmax(0, 1 - t);
    if (mode == TG_RESAMPLE_LANCZOS3)
        return t < 3 ? sinc(t) * sinc(t / 3) : 0;
    if (t <= 1)
        return 1.25 * pow(t, 3) - 2.25 * t * t + 1;
    return t < 2 ? -0.75 * pow(t, 3) + 3.75 * t * t - 6 * t + 3 : 0;
}

/* What each of n inputs contributes to output o of m. */
static double *contributions(const tg_interpolate_options *options, int64_t o, int64_t n, int64_t m)
{
    tg_interpolation mode = options->mode;
    fraction u = coordinate(options->coordinates, o, n, m);
    double *weights = new_numbers(n), total = 0;
    if (mode != TG_RESAMPLE_LINEAR && mode != TG_RESAMPLE_CUBIC && mode != TG_RESAMPLE_LANCZOS3) {
        weights[tg_lesser(tg_greater(nearest(mode, u, o, n, m), 0), n - 1)] = 1;
        return weights;
    }

    int64_t margin = mode == TG_RESAMPLE_LANCZOS3 ? 0 : 3;
    for (int64_t i = -margin; i < n + margin; i++) {
        double weight = kernel(mode, fabs((double)u.above / (double)u.below - (double)i));
        weights[tg_lesser(tg_greater(i, 0), n - 1)] += weight;
        total += weight;
    }
    for (int64_t i = 0; i < n; i++)
        weights[i] /= total;
    return weights;
}

static tg_tensor *apply_interpolate(tg_tensor *const *in, const void *data)
{
    const problem *p = data;
    return tg_interpolate(in[0], p->size, &p->options);
}

static void check_resampling(tg_dtype dtype, tg_shape plane, const problem *p)
{
    int64_t height = plane.at[0], width = plane.at[1];
    tg_tensor *x = random_tensor(dtype, image_shape(1, 2, plane), -1, 1);
    tg_shape shape = image_shape(1, 2, p->size);
    const double *in = elements(x);
    double *expected = new_numbers(count_in(shape));
    for (int64_t i = 0; i < count_in(shape); i++) {
        tg_ints at = index_at(i, shape);
        const double *rows = contributions(&p->options, at.at[2], height, p->size.at[0]);
        const double *columns = contributions(&p->options, at.at[3], width, p->size.at[1]);
        for (int64_t j = 0; j < height * width; j++)
            expected[i] += rows[j / width] * columns[j % width] * in[at.at[1] * height * width + j];
    }
    check_layer(&(layer){apply_interpolate, p, {x}, {EVERY_AXIS}}, shape, expected);
}

START_TEST(every_mode_matches_naive_loops)
{
    tg_dtype dtype = begin_case(_i);
    tg_shape plane = TG_SHAPE(awkward_length(1), awkward_length(1));
    problem p = {random_ints(2, 1, 20),
                 {(tg_interpolation)(_i % MODES), (tg_coordinates)(_i / MODES % COORDINATE_RULES)}};
    if (_i >= MODES * COORDINATE_RULES)
        p.size = TG_SHAPE(plane.at[0] * random_int(1, 3), plane.at[1] * 2);
    check_resampling(dtype, plane, &p);
}
END_TEST

/* A scale in float picks a neighbour at these lengths. */
START_TEST(nearest_indices_are_exact)
{
    check_resampling(TG_F32, TG_SHAPE(26, 2), &(problem){TG_SHAPE(22, 41), {TG_RESAMPLE_NEAREST}});
    check_resampling(TG_F32, TG_SHAPE(26, 2),
                     &(problem){TG_SHAPE(22, 41), {TG_RESAMPLE_NEAREST_EXACT}});
}
END_TEST

START_TEST(doubling_by_half_pixels_is_not_always_repetition)
{
    tg_tensor *x = VECTOR(TG_F32, 1, 2, 3, 4);
    CHECK_TENSOR(
        tg_interpolate(x, TG_SHAPE(8), &(tg_interpolate_options){TG_RESAMPLE_NEAREST_FLOOR}),
        "f32[8]", 1, 1, 1, 2, 2, 3, 3, 4);
    CHECK_TENSOR(
        tg_interpolate(x, TG_SHAPE(8), &(tg_interpolate_options){TG_RESAMPLE_NEAREST_CEIL}),
        "f32[8]", 1, 2, 2, 3, 3, 4, 4, 4);
}
END_TEST

START_TEST(an_explicit_scale_replaces_the_ratio_of_lengths)
{
    tg_interpolate_options options = {TG_RESAMPLE_LINEAR, .scale = {0.625}};
    CHECK_CLOSE(tg_interpolate(VECTOR(TG_F32, 0, 1, 2, 3), TG_SHAPE(2), &options), "f32[2]", 1e-6,
                0.3, 1.9);
}
END_TEST

START_TEST(bad_resampling_is_refused)
{
    tg_tensor *x = VECTOR(TG_F32, 1, 2);
    CHECK_REFUSED(tg_interpolate(x, TG_SHAPE(0), NULL), TG_ERR_ARG,
                  "interpolate(f32[2]): each entry of the new length [0] must be at least 1");
    CHECK_REFUSED(tg_interpolate(x, TG_SHAPE(1, 1), NULL), TG_ERR_SHAPE,
                  "interpolate(f32[2]): the size [1,1] has more axes than the input");
    CHECK_REFUSED(
        tg_interpolate(x, TG_SHAPE(1), &(tg_interpolate_options){(tg_interpolation)MODES}),
        TG_ERR_ARG, "interpolate(f32[2]): 9 is not a choice for mode");
    CHECK_REFUSED(tg_interpolate(tg_zeros(graph, TG_F32, TG_SHAPE(0)), TG_SHAPE(1), NULL),
                  TG_ERR_SHAPE,
                  "interpolate(f32[0]): axis 0 of the input has length 0 but must have at least 1");
}
END_TEST

START_TEST(a_small_cubic_weight_keeps_its_digits)
{
    tg_tensor *y =
        tg_interpolate(VECTOR(TG_F64, 1e6, 0, 0), TG_SHAPE(2001),
                       &(tg_interpolate_options){TG_RESAMPLE_CUBIC, TG_COORDINATES_ALIGN_CORNERS});
    CHECK_CLOSE(tg_narrow(y, 0, 1999, 1), "f64[1]", 1e-12, -0.75 * 0.999);
}
END_TEST

START_TEST(a_large_coordinate_costs_its_weights_no_digits)
{
    enum { LENGTH = 3001 };
    tg_tensor *x =
        tg_cast(tg_eq_scalar(counting_tensor(TG_I32, TG_SHAPE(LENGTH)), LENGTH - 1), TG_F64);
    tg_tensor *y =
        tg_interpolate(x, TG_SHAPE(3 * LENGTH - 2),
                       &(tg_interpolate_options){TG_RESAMPLE_LINEAR, TG_COORDINATES_ALIGN_CORNERS});
    CHECK_CLOSE(tg_slice(y, 0, -3, TG_END, 1), "f64[3]", 1e-15, 1.0 / 3, 2.0 / 3, 1);
}
END_TEST

void add_tests(TCase *tests)
{
    use_graph(tests);
    tcase_add_test(tests, a_small_cubic_weight_keeps_its_digits);
    tcase_add_test(tests, a_large_coordinate_costs_its_weights_no_digits);
    tcase_add_loop_test(tests, every_mode_matches_naive_loops, 0, 2 * MODES * COORDINATE_RULES);
    tcase_add_test(tests, nearest_indices_are_exact);
    tcase_add_test(tests, doubling_by_half_pixels_is_not_always_repetition);
    tcase_add_test(tests, an_explicit_scale_replaces_the_ratio_of_lengths);
    tcase_add_test(tests, bad_resampling_is_refused);
}
