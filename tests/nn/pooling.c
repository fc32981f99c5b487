#include "layers.h"

#include <math.h>

typedef struct {
    tg_shape plane, kernel, windows;
    tg_pool_options options;
} problem;

static int64_t window_count(const problem *p, int i)
{
    const tg_pool_options *o = &p->options;
    int64_t input_end = p->plane.at[i] + o->padding.at[i];
    double room =
        (double)(input_end + o->padding_end.at[i] - o->dilation.at[i] * (p->kernel.at[i] - 1) - 1);
    int64_t count = (int64_t)(o->ceil_mode ? ceil : floor)(room / (double)o->stride.at[i]) + 1;
    return count - (o->ceil_mode && (count - 1) * o->stride.at[i] >= input_end);
}

static problem random_problem(int spatial)
{
    problem p = {.kernel = random_ints(spatial, 1, 3), .plane = {spatial}, .windows = {spatial}};
    p.options.stride = random_ints(spatial, 1, 3);
    p.options.dilation = random_ints(spatial, 1, 2);
    p.options.padding = random_ints(spatial, 0, 3);
    p.options.padding_end = random_ints(spatial, 0, 3);
    p.options.ceil_mode = random_int(0, 1);
    p.options.exclude_padding = random_int(0, 1);
    for (int i = 0; i < spatial; i++) {
        while (p.windows.at[i] < 1) {
            p.plane.at[i] = spatial < 3 ? awkward_length(0) : random_int(1, 6);
            p.windows.at[i] = window_count(&p, i);
        }
    }
    return p;
}

typedef struct {
    double greatest, index, mean;
} pooled;

static pooled naive_pool(const problem *p, const double *plane, int64_t window)
{
    const tg_pool_options *o = &p->options;
    pooled result = {-INFINITY, -1, 0};
    int counted = 0;
    for (int64_t tap = 0; tap < count_in(p->kernel); tap++) {
        tg_ints at = index_at(window, p->windows), taps = index_at(tap, p->kernel);
        bool within_padding = true;
        for (int i = 0; i < at.count; i++) {
            at.at[i] =
                at.at[i] * o->stride.at[i] - o->padding.at[i] + taps.at[i] * o->dilation.at[i];
            within_padding &= at.at[i] < p->plane.at[i] + o->padding_end.at[i];
        }
        int64_t place = offset_of(at, p->plane);
        counted += o->exclude_padding ? place >= 0 : within_padding;
        if (place < 0)
            continue;
        result.mean += plane[place];
        if (result.index < 0 || plane[place] > result.greatest || isnan(plane[place])) {
            result.greatest = plane[place];
            result.index = (double)place;
        }
    }
    result.mean /= counted ? counted : 1;
    return result;
}

static tg_tensor *apply_max_pool(tg_tensor *const *in, const void *data)
{
    const problem *p = data;
    return tg_max_pool(in[0], p->kernel, &p->options);
}

static tg_tensor *apply_indices(tg_tensor *const *in, const void *data)
{
    const problem *p = data;
    tg_tensor *indices;
    return tg_max_pool_with_indices(in[0], p->kernel, &p->options, &indices) ? indices : NULL;
}

static tg_tensor *apply_avg_pool(tg_tensor *const *in, const void *data)
{
    const problem *p = data;
    return tg_avg_pool(in[0], p->kernel, &p->options);
}

/* Few distinct values, so that there are ties, and now and then a NaN or -inf. */
static tg_tensor *tensor_with_ties(tg_dtype dtype, tg_shape shape)
{
    double *values = new_numbers(count_in(shape));
    for (int64_t i = 0; i < count_in(shape); i++) {
        int64_t choice = random_int(0, 29);
        values[i] = choice == 0 ? NAN : choice == 1 ? -INFINITY : (double)(choice % 7) - 5;
    }
    return tensor_of(dtype, shape, (numbers){values, count_in(shape)});
}

START_TEST(pooling_matches_naive_loops)
{
    tg_dtype dtype = begin_case(_i);
    problem p = random_problem(1 + _i % 3);
    int64_t batch = random_int(1, 2), channels = awkward_length(0);
    tg_tensor *x = tensor_with_ties(dtype, image_shape(batch, channels, p.plane));

    tg_shape shape = image_shape(batch, channels, p.windows);
    int64_t count = count_in(shape), windows = count_in(p.windows);
    const double *in = elements(x);
    double *greatest = new_numbers(count), *indices = new_numbers(count),
           *means = new_numbers(count);
    for (int64_t i = 0; i < count; i++) {
        pooled result = naive_pool(&p, in + i / windows * count_in(p.plane), i % windows);
        greatest[i] = result.greatest;
        indices[i] = result.index;
        means[i] = result.mean;
    }
    check_layer(&(layer){apply_max_pool, &p, {x}, {EVERY_AXIS}}, shape, greatest);
    check_layer(&(layer){apply_indices, &p, {x}, {EVERY_AXIS}}, shape, indices);
    check_layer(&(layer){apply_avg_pool, &p, {x}, {EVERY_AXIS}}, shape, means);
}
END_TEST

START_TEST(ceil_mode_drops_a_window_that_starts_in_the_padding)
{
    tg_tensor *x = TENSOR(TG_F32, TG_SHAPE(1, 1, 5), 1, 2, 3, 4, 5);
    tg_pool_options options = {.padding = TG_INTS(1), .ceil_mode = true};
    CHECK_TENSOR(tg_max_pool(x, TG_INTS(2), &options), "f32[1,1,3]", 1, 3, 5);
}
END_TEST

START_TEST(explicit_padding_is_not_the_padding_of_a_pool)
{
    tg_tensor *x = TENSOR(TG_F32, TG_SHAPE(1, 1, 4), -1, -2, -3, -4);
    tg_tensor *padded = tg_pad_with(x, TG_INTS(1), TG_INTS(1), tg_scalar_like(x, 0));
    CHECK_TENSOR(tg_max_pool(padded, TG_INTS(2), NULL), "f32[1,1,3]", 0, -2, 0);
    CHECK_TENSOR(tg_max_pool(x, TG_INTS(2), &(tg_pool_options){.padding = TG_INTS(1)}),
                 "f32[1,1,3]", -1, -2, -4);
}
END_TEST

static tg_tensor *apply_adaptive_pool(tg_tensor *const *in, const void *size)
{
    return tg_adaptive_avg_pool(in[0], *(const tg_shape *)size);
}

static bool is_in_cell(tg_ints at, tg_shape plane, tg_ints cell, tg_shape size)
{
    for (int i = 0; i < at.count; i++)
        if (at.at[i] < cell.at[i] * plane.at[i] / size.at[i] ||
            at.at[i] * size.at[i] >= (cell.at[i] + 1) * plane.at[i])
            return false;
    return true;
}

START_TEST(adaptive_pooling_matches_naive_loops)
{
    tg_dtype dtype = begin_case(_i);
    int spatial = 1 + _i % 2;
    tg_shape plane = random_ints(spatial, 1, 17), size = random_ints(spatial, 1, _i % 3 ? 8 : 2);
    int64_t channels = awkward_length(0), area = count_in(plane), cells = count_in(size);
    tg_tensor *x = random_tensor(dtype, image_shape(1, channels, plane), -1, 1);

    const double *in = elements(x);
    double *expected = new_numbers(channels * cells);
    for (int64_t i = 0; i < channels * cells; i++) {
        int counted = 0;
        for (int64_t place = 0; place < area; place++) {
            if (is_in_cell(index_at(place, plane), plane, index_at(i % cells, size), size)) {
                expected[i] += in[i / cells * area + place];
                counted++;
            }
        }
        expected[i] /= counted;
    }
    check_layer(&(layer){apply_adaptive_pool, &size, {x}, {EVERY_AXIS}},
                image_shape(1, channels, size), expected);
}
END_TEST

START_TEST(bad_pooling_is_refused)
{
    tg_tensor *x = tg_zeros(graph, TG_F32, TG_SHAPE(1, 1, 3)), *indices = x;
    CHECK_REFUSED(tg_max_pool_with_indices(x, TG_INTS(4), NULL, &indices), TG_ERR_SHAPE,
                  "max_pool_with_indices(f32[1,1,3]): "
                  "a window that spans 4 must fit in axis 2, of length 3");
    ck_assert_ptr_null(indices);
    CHECK_REFUSED(tg_avg_pool(x, TG_INTS(2), &(tg_pool_options){.padding = TG_INTS(-1)}),
                  TG_ERR_ARG, "avg_pool(f32[1,1,3]): each entry of before [-1] must be at least 0");
    CHECK_REFUSED(tg_max_pool(VECTOR(TG_F32, 1), TG_INTS(1), NULL), TG_ERR_SHAPE,
                  "max_pool(f32[1]): the input has rank 1 but must have rank 3 or more");
    CHECK_REFUSED(tg_adaptive_avg_pool(x, TG_SHAPE(0)), TG_ERR_ARG,
                  "adaptive_avg_pool(f32[1,1,3]): each entry of size [0] must be at least 1");
    CHECK_REFUSED(tg_adaptive_avg_pool(tg_zeros(graph, TG_F32, TG_SHAPE(1, 1, 0)), TG_SHAPE(1)),
                  TG_ERR_SHAPE,
                  "adaptive_avg_pool(f32[1,1,0]): "
                  "axis 2 of the input has length 0 but must have at least 1");
}
END_TEST

void add_tests(TCase *tests)
{
    use_graph(tests);
    tcase_add_loop_test(tests, pooling_matches_naive_loops, 0, RANDOM_CASES);
    tcase_add_test(tests, ceil_mode_drops_a_window_that_starts_in_the_padding);
    tcase_add_test(tests, explicit_padding_is_not_the_padding_of_a_pool);
    tcase_add_loop_test(tests, adaptive_pooling_matches_naive_loops, 0, RANDOM_CASES);
    tcase_add_test(tests, bad_pooling_is_refused);
}
