#include "layers.h"

#include <math.h>

typedef struct {
    tg_dtype dtype;
    int64_t batch, inputs, outputs; /* channels in each group */
    tg_shape plane, kernel, windows;
    tg_conv_options options;
    int offset_groups;
} problem;

static int64_t extent(const problem *p, int axis)
{
    return p->options.dilation.at[axis] * (p->kernel.at[axis] - 1) + 1;
}

/* `scale` multiplies the greatest kernel, stride, dilation and padding. */
static problem scaled_problem(tg_dtype dtype, int spatial, int64_t scale)
{
    problem p = {dtype};
    p.batch = random_int(0, 7) ? random_int(1, 2) : 0;
    p.inputs = spatial < 3 ? awkward_length(1) : 2;
    p.outputs = spatial < 3 ? awkward_length(1) : 3;
    p.kernel = random_ints(spatial, 1, 4 * scale);
    p.options.stride = random_ints(spatial, 1, 3 * scale);
    p.options.dilation = random_ints(spatial, 1, 2 * scale);
    p.options.padding = random_ints(spatial, 0, 3 * scale);
    p.options.padding_end = random_ints(spatial, 0, 3 * scale);
    p.options.groups = (int)random_int(1, 3);
    for (int i = 0; i < spatial; i++) {
        int64_t shortest = extent(&p, i) - p.options.padding.at[i] - p.options.padding_end.at[i];
        int64_t length =
            (shortest > 1 ? shortest : 1) + random_int(0, 18 * scale / spatial / spatial);
        tg_ints_push(&p.plane, length);
        tg_ints_push(&p.windows, (length - shortest) / p.options.stride.at[i] + 1);
    }
    return p;
}

static problem random_problem(tg_dtype dtype, int spatial)
{
    return scaled_problem(dtype, spatial, 1);
}

/* Where a tap of a window falls in the plane. */
static tg_ints tap_position(const problem *p, int64_t window, int64_t tap)
{
    tg_ints position = index_at(window, p->windows), taps = index_at(tap, p->kernel);
    for (int i = 0; i < position.count; i++)
        position.at[i] = position.at[i] * p->options.stride.at[i] - p->options.padding.at[i] +
                         taps.at[i] * p->options.dilation.at[i];
    return position;
}

static tg_shape input_shape(const problem *p)
{
    return image_shape(p->batch, p->inputs * p->options.groups, p->plane);
}

static tg_shape output_shape(const problem *p)
{
    return image_shape(p->batch, p->outputs * p->options.groups, p->windows);
}

static tg_shape column_shape(const problem *p)
{
    return TG_SHAPE(p->batch * p->inputs * p->options.groups, count_in(p->kernel),
                    count_in(p->windows));
}

/* What each tap of each window reads, for each channel of each sample. */
static double *naive_columns(const problem *p, const double *x)
{
    double *columns = new_numbers(count_in(column_shape(p)));
    for (int64_t i = 0; i < count_in(column_shape(p)); i++) {
        tg_ints at = index_at(i, column_shape(p));
        int64_t place = offset_of(tap_position(p, at.at[2], at.at[1]), p->plane);
        columns[i] = place < 0 ? 0 : x[at.at[0] * count_in(p->plane) + place];
    }
    return columns;
}

static double *naive_conv(const problem *p, const double *columns, tg_tensor *weight,
                          tg_tensor *bias)
{
    int64_t channels = p->outputs * p->options.groups, windows = count_in(p->windows);
    int64_t depth = p->inputs * count_in(p->kernel);
    const double *w = elements(weight), *b = elements_or(bias, channels, 0);
    double *out = new_numbers(count_in(output_shape(p)));
    for (int64_t i = 0; i < count_in(output_shape(p)); i++) {
        int64_t channel = i / windows % channels, block = i / windows / p->outputs;
        out[i] = b[channel];
        for (int64_t k = 0; k < depth; k++)
            out[i] += w[channel * depth + k] * columns[(block * depth + k) * windows + i % windows];
    }
    return out;
}

/* x, the weight and a bias, of a convolution or of its transpose. */
static layer random_layer(const problem *p, tg_shape input, tg_shape output)
{
    tg_shape weight = image_shape(p->outputs * p->options.groups, p->inputs, p->kernel);
    layer tested = {.options = p, .symbolic = {EVERY_AXIS, 0, AXIS_0}};
    tested.in[0] = random_tensor(p->dtype, input, -1, 1);
    tested.in[1] = random_tensor(p->dtype, weight, -0.5, 0.5);
    tested.in[2] = maybe(random_tensor(p->dtype, TG_SHAPE(output.at[1]), -1, 1));
    return tested;
}

static tg_tensor *apply_conv(tg_tensor *const *in, const void *p)
{
    return tg_conv(in[0], in[1], in[2], &((const problem *)p)->options);
}

START_TEST(conv_matches_naive_loops)
{
    problem p = random_problem(begin_case(_i), 1 + _i % 3);
    layer tested = random_layer(&p, input_shape(&p), output_shape(&p));
    tested.apply = apply_conv;
    const double *columns = naive_columns(&p, elements(tested.in[0]));
    check_layer(&tested, output_shape(&p), naive_conv(&p, columns, tested.in[1], tested.in[2]));
}
END_TEST

static tg_tensor *apply_unfold(tg_tensor *const *in, const void *data)
{
    const problem *p = data;
    return tg_unfold(in[0], p->kernel, &p->options);
}

START_TEST(unfold_copies_each_window)
{
    problem p = random_problem(begin_case(_i), 1 + _i % 3);
    p.options.groups = 1;
    tg_tensor *x = counting_tensor(p.dtype, input_shape(&p));
    check_layer(&(layer){apply_unfold, &p, {x}, {EVERY_AXIS}},
                TG_SHAPE(p.batch, p.inputs * count_in(p.kernel), count_in(p.windows)),
                naive_columns(&p, elements(x)));
}
END_TEST

/* From the windows back to the plane, which output_padding fills up. */
static tg_tensor *apply_conv_transpose(tg_tensor *const *in, const void *data)
{
    const problem *p = data;
    const tg_conv_options *conv = &p->options;
    tg_conv_transpose_options options = {conv->stride,      conv->dilation, conv->padding,
                                         conv->padding_end, p->plane,       conv->groups};
    for (int i = 0; i < p->plane.count; i++)
        options.output_padding.at[i] -= (p->windows.at[i] - 1) * conv->stride.at[i] + extent(p, i) -
                                        conv->padding.at[i] - conv->padding_end.at[i];
    return tg_conv_transpose(in[0], in[1], in[2], &options);
}

static void check_conv_transpose(problem p)
{
    p.plane.at[0] += random_int(0, 1) * 4; /* output padding beyond the stride */
    layer tested = random_layer(&p, output_shape(&p), input_shape(&p));
    tested.apply = apply_conv_transpose;

    int64_t channels = p.inputs * p.options.groups, area = count_in(p.plane);
    const double *x = elements(tested.in[0]), *w = elements(tested.in[1]);
    const double *b = elements_or(tested.in[2], channels, 0);
    double *expected = new_numbers(count_in(input_shape(&p)));
    for (int64_t i = 0; i < count_in(input_shape(&p)); i++)
        expected[i] = b[i / area % channels];

    int64_t windows = count_in(p.windows), taps = count_in(p.kernel);
    for (int64_t i = 0; i < count_in(output_shape(&p)); i++) {
        int64_t from = i / windows % (p.outputs * p.options.groups),
                block = i / windows / p.outputs;
        for (int64_t tap = 0; tap < taps; tap++) {
            int64_t place = offset_of(tap_position(&p, i % windows, tap), p.plane);
            for (int64_t to = 0; place >= 0 && to < p.inputs; to++)
                expected[(block * p.inputs + to) * area + place] +=
                    x[i] * w[(from * p.inputs + to) * taps + tap];
        }
    }
    check_layer(&tested, input_shape(&p), expected);
}

START_TEST(conv_transpose_matches_naive_scattering)
{
    check_conv_transpose(random_problem(begin_case(_i), 1 + _i % 5 / 2));
}
END_TEST

START_TEST(conv_transpose_matches_it_at_long_strides)
{
    problem p = scaled_problem(begin_case(_i), 1 + _i % 2, 3);
    p.inputs = random_int(1, 2);
    check_conv_transpose(p);
}
END_TEST

START_TEST(conv_transpose_spreads_an_infinity_only_to_its_taps)
{
    tg_tensor *x = TENSOR(TG_F32, TG_SHAPE(1, 1, 3), 1, INFINITY, 2);
    tg_tensor *w = TENSOR(TG_F32, TG_SHAPE(1, 1, 3), 1, 2, 3);
    tg_conv_transpose_options options = {.stride = TG_INTS(2)};
    CHECK_TENSOR(tg_conv_transpose(x, w, NULL, &options), "f32[1,1,7]", 1, 2, INFINITY, INFINITY,
                 INFINITY, 4, 6);
    options = (tg_conv_transpose_options){.stride = TG_INTS(4), .dilation = TG_INTS(3)};
    CHECK_TENSOR(tg_conv_transpose(x, w, NULL, &options), "f32[1,1,15]", 1, 0, 0, 2, INFINITY, 0, 3,
                 INFINITY, 2, 0, INFINITY, 4, 0, 0, 6);
}
END_TEST

START_TEST(conv_transpose_combines_stride_dilation_and_paddings)
{
    tg_tensor *ones = TENSOR(TG_F32, TG_SHAPE(1, 1, 3), 1, 1, 1);
    tg_conv_transpose_options options = {.stride = TG_INTS(2),
                                         .dilation = TG_INTS(2),
                                         .padding = TG_INTS(1),
                                         .output_padding = TG_INTS(1)};
    CHECK_TENSOR(tg_conv_transpose(ones, ones, NULL, &options), "f32[1,1,8]", 0, 2, 0, 3, 0, 2, 0,
                 1);
}
END_TEST

static double bilinear_sample(const double *image, tg_shape plane, double y, double x)
{
    double sum = 0;
    for (int64_t i = 0; i < count_in(plane); i++) {
        tg_ints pixel = index_at(i, plane);
        sum += image[i] * fmax(0, 1 - fabs(y - (double)pixel.at[0])) *
               fmax(0, 1 - fabs(x - (double)pixel.at[1]));
    }
    return sum;
}

static tg_tensor *apply_deform_conv(tg_tensor *const *in, const void *data)
{
    const problem *p = data;
    return tg_deform_conv2d(in[0], in[3], p->offset_groups, in[4], in[1], in[2], &p->options);
}

START_TEST(deform_conv_matches_naive_sampling)
{
    problem p = random_problem(begin_case(_i), 2);
    p.offset_groups = (int)random_int(1, 2);
    p.inputs = p.offset_groups * random_int(1, 2);
    int64_t taps = count_in(p.kernel), windows = count_in(p.windows);
    tg_shape points = image_shape(p.batch, p.offset_groups * taps, p.windows);
    layer tested = random_layer(&p, input_shape(&p), output_shape(&p));
    tested.apply = apply_deform_conv;
    tested.in[3] = random_tensor(p.dtype, image_shape(p.batch, 2 * points.at[1], p.windows), -2, 2);
    tested.in[4] = maybe(random_tensor(p.dtype, points, 0, 1));
    tested.symbolic[3] = tested.symbolic[4] = EVERY_AXIS;

    const double *x = elements(tested.in[0]), *offset = elements(tested.in[3]);
    const double *mask = elements_or(tested.in[4], count_in(points), 1);
    double *columns = new_numbers(count_in(column_shape(&p)));
    for (int64_t i = 0; i < count_in(column_shape(&p)); i++) {
        int64_t image = i / windows / taps, tap = i / windows % taps, window = i % windows;
        int64_t point = image / (p.inputs * p.options.groups / p.offset_groups) * taps + tap;
        tg_ints at = tap_position(&p, window, tap);
        double y = (double)at.at[0] + offset[2 * point * windows + window];
        double across = (double)at.at[1] + offset[(2 * point + 1) * windows + window];
        columns[i] = mask[point * windows + window] *
                     bilinear_sample(x + image * count_in(p.plane), p.plane, y, across);
    }
    check_layer(&tested, output_shape(&p), naive_conv(&p, columns, tested.in[1], tested.in[2]));
}
END_TEST

START_TEST(deform_conv_reads_nothing_at_coordinates_outside)
{
    tg_tensor *x = TENSOR(TG_F32, TG_SHAPE(1, 1, 1, 5), INFINITY, INFINITY, INFINITY, 8, 8);
    tg_tensor *offset = TENSOR(TG_F32, TG_SHAPE(1, 2, 1, 5), NAN, -1, 1, -0.5, 1e30, 0, 0, 0, 0, 0);
    tg_tensor *one = TENSOR(TG_F32, TG_SHAPE(1, 1, 1, 1), 1);
    CHECK_TENSOR(tg_deform_conv2d(x, offset, 1, NULL, one, NULL, NULL), "f32[1,1,1,5]", 0, 0, 0, 4,
                 0);
}
END_TEST

START_TEST(bad_convolutions_are_refused)
{
    tg_tensor *x = tg_zeros(graph, TG_F32, TG_SHAPE(1, 2, 3)),
              *w = tg_zeros(graph, TG_F32, TG_SHAPE(2, 2, 2));
    CHECK_REFUSED(tg_conv(x, w, VECTOR(TG_F32, 1), NULL), TG_ERR_SHAPE,
                  "conv(f32[1,2,3], f32[2,2,2], f32[1]): the bias is [1] but must be [2]");
    CHECK_REFUSED(tg_conv(x, w, NULL, &(tg_conv_options){.groups = 2}), TG_ERR_SHAPE,
                  "conv(f32[1,2,3], f32[2,2,2]): the input has 2 channels but the weights take 4");
    CHECK_REFUSED(tg_conv(x, w, NULL, &(tg_conv_options){.stride = TG_INTS(0)}), TG_ERR_ARG,
                  "conv(f32[1,2,3], f32[2,2,2]): each entry of stride [0] must be at least 1");
    CHECK_REFUSED(
        tg_conv_transpose(x, w, NULL, &(tg_conv_transpose_options){.padding = TG_INTS(2)}),
        TG_ERR_SHAPE,
        "conv_transpose(f32[1,2,3], f32[2,2,2]): "
        "axis 2 of the result has length 0 but must have at least 1");
    CHECK_REFUSED(
        tg_conv_transpose(x, w, NULL, &(tg_conv_transpose_options){.stride = TG_INTS(1 << 30)}),
        TG_ERR_UNSUPPORTED,
        "conv_transpose(f32[1,2,3], f32[2,2,2]): "
        "the product of the strides [1073741824] is past the limit of 16384");
    CHECK_REFUSED(tg_unfold(x, TG_INTS(2, 2), NULL), TG_ERR_ARG,
                  "unfold(f32[1,2,3]): size is [2,2] but must have 1 entry");

    tg_tensor *pixel = tg_zeros(graph, TG_F32, TG_SHAPE(1, 1, 1, 1));
    CHECK_REFUSED(tg_deform_conv2d(pixel, pixel, 1, NULL, pixel, NULL, NULL), TG_ERR_SHAPE,
                  "deform_conv2d(f32[1,1,1,1], f32[1,1,1,1], f32[1,1,1,1]): "
                  "the offset is [1,1,1,1] but must be [1,2,1,1]");
}
END_TEST

void add_tests(TCase *tests)
{
    use_graph(tests);
    tcase_add_loop_test(tests, conv_matches_naive_loops, 0, RANDOM_CASES);
    tcase_add_loop_test(tests, unfold_copies_each_window, 0, RANDOM_CASES);
    tcase_add_loop_test(tests, conv_transpose_matches_naive_scattering, 0, RANDOM_CASES);
    tcase_add_loop_test(tests, conv_transpose_matches_it_at_long_strides, 0, RANDOM_CASES);
    tcase_add_test(tests, conv_transpose_spreads_an_infinity_only_to_its_taps);
    tcase_add_test(tests, conv_transpose_combines_stride_dilation_and_paddings);
    tcase_add_loop_test(tests, deform_conv_matches_naive_sampling, 0, RANDOM_CASES);
    tcase_add_test(tests, deform_conv_reads_nothing_at_coordinates_outside);
    tcase_add_test(tests, bad_convolutions_are_refused);
}
