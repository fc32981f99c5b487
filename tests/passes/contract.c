/* The numerical contract, on the forms and rewrites that could break it: an element errs by a few
 * roundings of its own terms, and a sum that is exact in any order is exact. */
#include "nn/layers.h"
#include "programs.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

static const double ROUNDINGS = 32;

typedef struct {
    tg_shape x, weights;
    int64_t stride, before, after;
} convolution;

static const convolution convolutions[] = {
    {{4, {1, 64, 32, 32}}, {4, {64, 64, 3, 3}}, 1, 1, 1},
    {{4, {1, 16, 64, 64}}, {4, {32, 16, 3, 3}}, 1, 1, 1},
    {{4, {3, 24, 17, 21}}, {4, {40, 24, 3, 3}}, 1, 2, 2},
    {{4, {16, 48, 7, 7}}, {4, {48, 48, 3, 3}}, 1, 1, 1},
    {{4, {1, 32, 45, 37}}, {4, {32, 32, 5, 5}}, 2, 2, 2},
    {{3, {1, 64, 600}}, {3, {64, 64, 7}}, 1, 6, 0},
    {{5, {1, 24, 8, 9, 12}}, {5, {32, 24, 3, 3, 3}}, 1, 1, 1},
};

/* Some of their windows hold only padding. */
static const convolution overpadded[] = {
    {{4, {1, 32, 40, 40}}, {4, {32, 32, 3, 3}}, 1, 3, 3},
    {{4, {1, 32, 40, 40}}, {4, {32, 32, 3, 3}}, 1, 0, 4},
    {{3, {1, 64, 600}}, {3, {64, 64, 7}}, 1, 8, 0},
};

typedef enum {
    EVEN,
    HOLE,     /* zero in the middle of each spatial axis */
    ISLAND,   /* zero outside it */
    OUTLIER,  /* one element of 1e9 */
    LOUD_END, /* 1e9 times as large from the middle of the last axis on */
    RAMP,     /* ten times as large at each step along it, over and over */
    IMPULSE,  /* one element of 1 among zeros */
    SPARSE,   /* one element in a hundred is not zero */
    SPIKES,   /* the same on a faint background */
    PRUNED,   /* three in a hundred are zero */
    FAINT,    /* squares underflow, and the last axis has a step of 3000 times */
    IDENTITY, /* ones in the middle of the filters on the diagonal, among a little noise */
    UNREAD,   /* the first four filters are zero on the first channel */
    BACKDROP, /* a hole in all channels but the first */
    RECTIFIED,
    ONES,
    MASK,       /* ones around a hole */
    COUNTS,     /* from -100 to 100 */
    CAUSAL,     /* zero after the middle of the last axis */
    BLOCKS,     /* zero where the first two axes are not in the same half */
    NOT_FINITE, /* one NaN and one infinity */
} pattern;

/* From a third to three quarters, so that an edge lies within a tile. */
static bool is_central(tg_ints at, tg_shape shape)
{
    for (int axis = 2; axis < shape.count; axis++)
        if (3 * at.at[axis] < shape.at[axis] || 4 * at.at[axis] > 3 * shape.at[axis])
            return false;
    return true;
}

static double element_of(pattern p, tg_shape shape, int64_t offset, int64_t chosen)
{
    tg_ints at = index_at(offset, shape);
    int64_t column = at.at[shape.count - 1];
    bool is_late = 2 * column > shape.at[shape.count - 1];
    tg_axes spatial = tg_ints_span(2, shape.count);
    tg_shape taps = tg_ints_pick(&shape, &spatial);
    double x = random_real(-1, 1);
    switch (p) {
    case HOLE:
    case ISLAND:
        return is_central(at, shape) == (p == ISLAND) ? x : 0;
    case OUTLIER:
        return offset == chosen ? 1e9 : x;
    case LOUD_END:
        return is_late ? 1e9 * x : x;
    case RAMP:
        return x * pow(10, (double)(column % 7));
    case IMPULSE:
        return offset == chosen;
    case SPARSE:
    case SPIKES:
        return random_real(0, 1) < 0.01 ? x : p == SPIKES ? 1e-6 * x : 0;
    case PRUNED:
        return fabs(x) < 0.03 ? 0 : x;
    case FAINT:
        return x * (is_late ? 3e-21 : 1e-24);
    case IDENTITY:
        return at.at[0] == at.at[1] && offset % count_in(taps) == count_in(taps) / 2 ? 1 : 1e-4 * x;
    case RECTIFIED:
        return fmax(x, 0);
    case UNREAD:
        return at.at[0] < 4 && at.at[1] == 0 ? 0 : x;
    case BACKDROP:
        return at.at[1] && is_central(at, shape) ? 0 : x;
    case ONES:
    case MASK:
        return p == ONES || !is_central(at, shape);
    case COUNTS:
        return round(100 * x);
    case CAUSAL:
        return is_late ? 0 : x;
    case BLOCKS:
        return (2 * at.at[0] < shape.at[0]) == (2 * at.at[1] < shape.at[1]) ? x : 0;
    case NOT_FINITE:
        return offset == chosen ? NAN : offset == chosen / 2 ? INFINITY : x;
    default:
        return x;
    }
}

static tg_tensor *patterned(pattern p, tg_shape shape)
{
    int64_t count = count_in(shape), chosen = (int64_t)random_real(0, (double)count);
    double *values = new_numbers(count);
    for (int64_t i = 0; i < count; i++)
        values[i] = element_of(p, shape, i, chosen);
    return tensor_of(TG_F32, shape, (numbers){values, count});
}

static tg_tensor *constant_from(tg_tensor *x)
{
    return tg_constant(graph, TG_F32, tg_shape_of(x), tg_data(x));
}

static tg_tensor *convolved(const convolution *c, tg_tensor *x, tg_tensor *weights)
{
    return tg_conv(x, weights, NULL,
                   &(tg_conv_options){TG_INTS(c->stride), .padding = TG_INTS(c->before),
                                      .padding_end = TG_INTS(c->after)});
}

/* `terms` is the same sum of the magnitudes. */
static void check_own_terms(tg_tensor *y, tg_tensor *terms, double roundings)
{
    numbers right = numbers_of(y), sizes = numbers_of(terms);
    const float *got = tg_data(y);
    ck_assert_ptr_nonnull(got);
    for (int64_t i = 0; i < right.count; i++)
        if (!is_close(got[i], right.at[i], 0) &&
            !(fabs(got[i] - right.at[i]) <= roundings * FLT_EPSILON * sizes.at[i] &&
              isfinite(right.at[i])))
            ck_abort_msg("element %lld is %.9g, not %.9g, from terms of %g in all", (long long)i,
                         got[i], right.at[i], sizes.at[i]);
}

typedef struct {
    pattern data, other; /* the weights, or a cotangent */
    bool is_exact;
} operands;

static const operands weighed[] = {
    {EVEN, EVEN},       {HOLE, EVEN},           {ISLAND, EVEN},     {OUTLIER, EVEN},
    {LOUD_END, EVEN},   {RAMP, EVEN},           {NOT_FINITE, EVEN}, {IMPULSE, EVEN, true},
    {MASK, ONES, true}, {COUNTS, COUNTS, true}, {EVEN, OUTLIER},    {EVEN, CAUSAL},
    {BLOCKS, BLOCKS},   {EVEN, NOT_FINITE},     {SPARSE, EVEN},     {SPARSE, PRUNED},
    {FAINT, EVEN},      {RECTIFIED, IDENTITY},  {BACKDROP, UNREAD}, {SPIKES, EVEN},
};

/* Each shape meets each pair of patterns once, with weights that are constants or data in turn. */
START_TEST(a_convolution_errs_by_its_own_terms)
{
    int shape = _i % TG_COUNT_OF(convolutions), pair = _i / TG_COUNT_OF(convolutions);
    const convolution *c = &convolutions[shape];
    begin_case(_i);
    tg_tensor *x = patterned(weighed[pair].data, c->x);
    tg_tensor *weights = patterned(weighed[pair].other, c->weights);
    check_own_terms(convolved(c, x, (shape + pair) % 2 ? weights : constant_from(weights)),
                    convolved(c, tg_abs(x), tg_abs(weights)),
                    weighed[pair].is_exact ? 0 : ROUNDINGS);
}
END_TEST

START_TEST(a_window_of_padding_gives_zero)
{
    const convolution *c = &overpadded[_i];
    tg_tensor *x = patterned(EVEN, c->x), *weights = constant_from(patterned(EVEN, c->weights));
    check_own_terms(convolved(c, x, weights), convolved(c, tg_abs(x), tg_abs(weights)), ROUNDINGS);
}
END_TEST

/* All of a filter would not sum exactly, but the few weights that a result takes do. */
START_TEST(a_few_large_integers_sum_exactly)
{
    const convolution *c = &convolutions[0];
    tg_tensor *x = tg_cast(tg_lt(patterned(EVEN, c->x), tg_scalar(graph, TG_F32, -0.8)), TG_F32);
    tg_tensor *weights = constant_from(tg_round(tg_mul_scalar(patterned(EVEN, c->weights), 1e5)));
    check_own_terms(convolved(c, x, weights), convolved(c, x, tg_abs(weights)), 0);
}
END_TEST

static tg_tensor *gradient_by(int which, const convolution *c, tg_tensor *x, tg_tensor *weights,
                              tg_tensor *cotangent)
{
    tg_tensor *in[] = {tg_detach(x), tg_detach(weights)}, *gradient = NULL;
    in[which] = tg_require_grad(in[which]);
    tg_tensor *y = convolved(c, in[0], in[1]);
    tg_vjp(&y, &cotangent, 1, &in[which], 1, &gradient);
    return gradient;
}

static const operands pulled[] = {
    {EVEN, EVEN},       {OUTLIER, HOLE},       {HOLE, OUTLIER},        {HOLE, ISLAND},
    {LOUD_END, CAUSAL}, {EVEN, IMPULSE, true}, {COUNTS, COUNTS, true}, {NOT_FINITE, EVEN},
};

START_TEST(so_do_its_gradients)
{
    const convolution *c = &convolutions[_i % TG_COUNT_OF(convolutions)];
    operands given = pulled[_i / TG_COUNT_OF(convolutions)];
    begin_case(_i);
    tg_tensor *x = patterned(given.data, c->x);
    tg_tensor *weights = patterned(given.data == COUNTS ? COUNTS : EVEN, c->weights);
    tg_tensor *cotangent = patterned(given.other, tg_shape_of(convolved(c, x, weights)));
    for (int which = 0; which < 2; which++)
        check_own_terms(gradient_by(which, c, x, weights, cotangent),
                        gradient_by(which, c, tg_abs(x), tg_abs(weights), tg_abs(cotangent)),
                        given.is_exact ? 0 : ROUNDINGS);
}
END_TEST

static int lines_with(const char *after, const char *word)
{
    char *text = tg_dump(graph, TG_DUMP_IR, after, NULL);
    ck_assert_ptr_nonnull(text);
    int count = 0;
    for (const char *at = text; (at = strstr(at, word)); at++)
        count++;
    free(text);
    return count;
}

/* Or the tests above would hold for want of a fast form. */
START_TEST(learned_weights_take_the_fast_form_and_counts_do_not)
{
    const convolution *c = &convolutions[_i / 2];
    tg_tensor *weights = constant_from(patterned(_i % 2 ? COUNTS : EVEN, c->weights));
    tg_output(graph, "y", convolved(c, tg_input(graph, "x", TG_F32, c->x), weights));
    ck_assert_int_eq(lines_with("fold", "fallback("), _i % 2 ? 0 : 1);
}
END_TEST

static tg_tensor *with_first_nan(tg_tensor *x, int axis)
{
    return tg_slice_update(x, axis, 0, 1, 1, tg_mul_scalar(tg_narrow(x, axis, 0, 1), NAN));
}

/* The fast form rounds otherwise than the direct one, which a NaN in one channel forces on all. */
START_TEST(even_data_keeps_the_fast_form)
{
    const convolution *c = &convolutions[0];
    tg_tensor *x = patterned(EVEN, c->x), *weights = patterned(EVEN, c->weights);
    tg_tensor *cotangent = patterned(EVEN, tg_shape_of(convolved(c, x, weights)));
    tg_tensor *spoiled[] = {with_first_nan(x, 1), with_first_nan(weights, 0)};
    tg_realize_all(spoiled, 2);
    tg_tensor *fast = _i ? gradient_by(1, c, x, weights, cotangent) : convolved(c, x, weights);
    tg_tensor *direct =
        _i ? gradient_by(1, c, spoiled[0], weights, cotangent) : convolved(c, x, spoiled[1]);
    tg_realize(fast);
    tg_realize(direct);
    ck_assert_double_gt(
        tg_item(tg_mean(tg_cast(tg_ne(fast, direct), TG_F32), TG_ALL_AXES, TG_DROP_AXES)), 0.5);
}
END_TEST

START_TEST(a_hole_stays_zero_in_programs_and_objects)
{
    const convolution *c = &convolutions[1];
    tg_tensor *data = patterned(_i ? HOLE : MASK, c->x);
    tg_tensor *weights = constant_from(patterned(_i ? EVEN : ONES, c->weights));
    tg_tensor *x =
        tg_input(graph, "x", TG_F32, TG_SHAPE(1, 16, tg_bounded_symbol(graph, "rows", 1, 99), 64));
    tg_output(graph, "y", tg_sign(tg_abs(convolved(c, x, weights))));
    numbers right = numbers_of(tg_sign(convolved(c, tg_abs(data), tg_abs(weights))));
    check_program((program_case){INPUTS(data), EXPECTED(right), .symbols = TG_INTS(64)});
}
END_TEST

START_TEST(the_mean_of_a_flat_patch_is_its_value)
{
    int64_t channels = (int64_t[]){1, 3, 16}[_i];
    tg_tensor *levels = tg_reshape(counting_tensor(TG_F32, TG_SHAPE(256)), TG_SHAPE(256, 1, 1, 1));
    tg_tensor *patches = tg_add(levels, tg_zeros(graph, TG_F32, TG_SHAPE(256, channels, 6, 6)));
    tg_tensor *ones = constant_from(patterned(ONES, TG_SHAPE(channels, channels, 3, 3)));
    tg_tensor *count = tg_constant(graph, TG_F32, TG_SCALAR_SHAPE, &(float){9 * (float)channels});
    tg_tensor *means = tg_div(tg_conv(patches, ones, NULL, NULL), count);
    CHECK_NUMBERS(means, numbers_of(tg_broadcast_to(levels, tg_shape_of(means))), 0);
}
END_TEST

START_TEST(adding_and_taking_a_large_number_rounds)
{
    int64_t rows = _i ? 37 : 2, columns = _i ? 50 : 3;
    tg_tensor *x = patterned(EVEN, TG_SHAPE(rows, 8));
    tg_tensor *product = tg_matmul(x, constant_from(patterned(EVEN, TG_SHAPE(8, columns))));
    tg_tensor *large = tg_constant(graph, TG_F32, TG_SCALAR_SHAPE, &(float){12582912});
    CHECK_NUMBERS(tg_sub(tg_add(product, large), large), numbers_of(tg_round(product)), 0);
}
END_TEST

START_TEST(an_element_at_the_mean_of_a_batch_norm_gives_its_bias)
{
    tg_tensor *mean = VECTOR(TG_F32, 1000001, 0.3), *variance = VECTOR(TG_F32, 3, 7);
    CHECK_TENSOR(tg_batch_norm(tg_reshape(mean, TG_SHAPE(1, 2)), mean, variance, NULL,
                               VECTOR(TG_F32, 0.25, 0), 1e-5),
                 "f32[1,2]", 0.25, 0);
}
END_TEST

START_TEST(a_large_product_of_integers_is_exact)
{
    enum { SIDE = 3328, CHECKED_ROWS = 3 };
    float *values = malloc(sizeof(float) * SIDE * SIDE);
    ck_assert_ptr_nonnull(values);
    for (int i = 0; i < SIDE * SIDE; i++)
        values[i] = (float)(int)random_real(0, 101);
    tg_tensor *x = tg_from_data(graph, TG_F32, TG_SHAPE(SIDE, SIDE), values);
    tg_tensor *copy = tg_from_data(graph, TG_F32, TG_SHAPE(SIDE, SIDE), values);
    const float *gram = tg_data(tg_matmul(x, tg_transpose(copy)));
    int wrong = 0;
    for (int row = 0; row < SIDE; row += SIDE / CHECKED_ROWS)
        for (int column = 0; column < SIDE; column++) {
            double sum = 0;
            for (int k = 0; k < SIDE; k++)
                sum += values[row * SIDE + k] * values[column * SIDE + k];
            wrong += gram[row * SIDE + column] != sum || gram[column * SIDE + row] != sum;
        }
    free(values);
    ck_assert_int_eq(wrong, 0);
}
END_TEST

static tg_tensor *rows_of(tg_tensor *x, int64_t start, int64_t count)
{
    return tg_narrow(x, 2, start, count);
}

START_TEST(a_causal_query_is_blind_to_later_keys_and_values)
{
    int64_t length = (int64_t[]){2, 9, 40, 131}[_i / 2], seen = length / 2 + _i % 2 * (length > 2);
    tg_shape shape = TG_SHAPE(1, 2, length, 16), rest = TG_SHAPE(1, 2, length - seen, 16);
    tg_tensor *in[3], *early[3];
    for (int i = 0; i < 3; i++) {
        in[i] = patterned(EVEN, shape);
        early[i] = rows_of(in[i], 0, seen);
        tg_tensor *parts[] = {early[i], tg_full(graph, TG_F32, rest, _i % 2 ? NAN : INFINITY)};
        in[i] = i ? tg_concat(parts, 2, 2) : in[i];
    }
    tg_attention_options causal = {.causal = TG_CAUSAL_TOP_LEFT};
    tg_tensor *all = tg_attention(in[0], in[1], in[2], &causal);
    tg_realize(all);
    CHECK_NUMBERS(rows_of(all, 0, seen),
                  numbers_of(tg_attention(early[0], early[1], early[2], &causal)), 1e-5);
}
END_TEST

START_TEST(even_attention_to_equal_values_gives_that_value)
{
    int64_t keys = (int64_t[]){7, 41, 55}[_i];
    tg_tensor *levels = counting_tensor(TG_F32, TG_SHAPE(1, 1, 1, 100));
    tg_tensor *k = tg_zeros(graph, TG_F32, TG_SHAPE(1, 1, keys, 4));
    tg_tensor *v = tg_broadcast_to(levels, TG_SHAPE(1, 1, keys, 100));
    CHECK_NUMBERS(tg_attention(rows_of(k, 0, 1), k, v, NULL), numbers_of(levels), 0);
}
END_TEST

START_TEST(a_scale_of_the_scores_does_not_overflow_the_queries)
{
    tg_tensor *q = TENSOR(TG_F32, TG_SHAPE(1, 1), 0x1p126),
              *k = TENSOR(TG_F32, TG_SHAPE(1, 2), 0, -0x1p-120);
    tg_tensor *scale = tg_constant(graph, TG_F32, TG_SCALAR_SHAPE, &(float){16});
    tg_tensor *weights = tg_softmax(tg_mul(tg_matmul(q, k), scale), -1);
    CHECK_TENSOR(tg_matmul(weights, TENSOR(TG_F32, TG_SHAPE(2, 1), 5, 9)), "f32[1,1]", 5);
}
END_TEST

START_TEST(a_norm_that_is_spelled_with_a_division_keeps_it)
{
    tg_tensor *levels = tg_add_scalar(counting_tensor(TG_F32, TG_SHAPE(100, 1)), 1);
    tg_tensor *x = tg_mul(levels, VECTOR(TG_F32, 1, -1, 1, -1));
    tg_realize(x);
    tg_tensor *root = tg_sqrt(tg_mean(tg_mul(x, x), TG_AXES(1), TG_KEEP_AXES));
    CHECK_NUMBERS(tg_div(x, root), numbers_of(tg_sign(x)), 0);
}
END_TEST

START_TEST(a_select_on_finite_values_hides_no_bad_index)
{
    tg_tensor *x = tg_input(graph, "x", TG_F32, TG_SHAPE(3));
    tg_tensor *found =
        tg_take(VECTOR(TG_F32, 1, 2, 3, 4), tg_input(graph, "i", TG_I64, TG_SHAPE(3)), 0);
    tg_output(graph, "y", tg_where(tg_lt(tg_abs(x), tg_scalar(graph, TG_F32, INFINITY)), x, found));
    check_program((program_case){INPUTS(VECTOR(TG_F32, 1, 2, 3), VECTOR(TG_I64, 0, 99, 1)),
                                 .status = TG_ERR_RANGE});
}
END_TEST

void add_tests(TCase *tests)
{
    use_graph(tests);
    use_folder(tests);
    int shapes = TG_COUNT_OF(convolutions);
    tcase_add_loop_test(tests, a_convolution_errs_by_its_own_terms, 0,
                        shapes * TG_COUNT_OF(weighed));
    tcase_add_loop_test(tests, a_window_of_padding_gives_zero, 0, TG_COUNT_OF(overpadded));
    tcase_add_test(tests, a_few_large_integers_sum_exactly);
    tcase_add_loop_test(tests, so_do_its_gradients, 0, shapes * TG_COUNT_OF(pulled));
    tcase_add_loop_test(tests, learned_weights_take_the_fast_form_and_counts_do_not, 0, 2 * shapes);
    tcase_add_loop_test(tests, even_data_keeps_the_fast_form, 0, 2);
    tcase_add_loop_test(tests, a_hole_stays_zero_in_programs_and_objects, 0, 2);
    tcase_add_loop_test(tests, the_mean_of_a_flat_patch_is_its_value, 0, 3);
    tcase_add_loop_test(tests, adding_and_taking_a_large_number_rounds, 0, 2);
    tcase_add_test(tests, an_element_at_the_mean_of_a_batch_norm_gives_its_bias);
    tcase_add_test(tests, a_large_product_of_integers_is_exact);
    tcase_add_loop_test(tests, a_causal_query_is_blind_to_later_keys_and_values, 0, 8);
    tcase_add_loop_test(tests, even_attention_to_equal_values_gives_that_value, 0, 3);
    tcase_add_test(tests, a_scale_of_the_scores_does_not_overflow_the_queries);
    tcase_add_test(tests, a_norm_that_is_spelled_with_a_division_keeps_it);
    tcase_add_test(tests, a_select_on_finite_values_hides_no_bad_index);
}
