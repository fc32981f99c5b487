#include "tensors.h"

#include <math.h>

enum { DRAWS = 20000 };

static const tg_dtype float_dtypes[] = {TG_F32, TG_F64, TG_F16, TG_BF16};

static tg_tensor *word(uint64_t value)
{
    return tg_from_data(graph, TG_U64, TG_SCALAR_SHAPE, &value);
}

/* The known answers that Random123 publishes for Threefry-2x32-20. */
START_TEST(the_generator_gives_its_known_answers)
{
    static const struct {
        uint64_t key, counter, answer;
    } known[] = {
        {0, 0, 0x99ba4efe6b200159},
        {UINT64_MAX, UINT64_MAX, 0xbb002be71cb996fc},
        {0x0370734413198a2e, 0x85a308d3243f6a88, 0x483df7a0c4923a9c},
    };
    tg_tensor *answer =
        tg_random_stream(tg_random_key(graph, known[_i].key), word(known[_i].counter));
    CHECK_TENSOR(tg_eq(answer, word(known[_i].answer)), "bool[]", 1);
}
END_TEST

START_TEST(each_element_counts_its_own_position)
{
    tg_tensor *key = tg_random_key(graph, 5);
    const uint64_t *bits = tg_data(tg_random_bits(key, TG_U64, TG_SHAPE(7, 17)));
    for (int i = 0; i < 7 * 17; i++)
        ck_assert_uint_eq(bits[i],
                          *(const uint64_t *)tg_data(tg_random_stream(key, word((uint64_t)i))));
}
END_TEST

/* Within five standard deviations of what `probability` leads one to expect. */
static void check_share_below(numbers x, double bound, double probability)
{
    double below = 0, count = (double)x.count;
    for (int64_t i = 0; i < x.count; i++)
        below += x.at[i] < bound;
    ck_assert_double_le(fabs(below - count * probability),
                        5 * sqrt(count * probability * (1 - probability)));
}

START_TEST(uniform_numbers_fill_the_unit_interval)
{
    tg_tensor *x = tg_random_uniform(tg_random_key(graph, 1), float_dtypes[_i], TG_SHAPE(DRAWS));
    numbers drawn = numbers_of(x);
    CHECK_NUMBERS(x, drawn, 0);
    for (int eighths = 0; eighths <= 8; eighths++)
        check_share_below(drawn, eighths / 8.0, eighths / 8.0);
}
END_TEST

START_TEST(normal_numbers_follow_the_bell_curve)
{
    tg_tensor *x = tg_random_normal(tg_random_key(graph, 2), float_dtypes[_i], TG_SHAPE(DRAWS));
    numbers drawn = numbers_of(x);
    const double tolerances[] = {1e-6, 1e-14, 1e-3, 8e-3};
    CHECK_NUMBERS(x, drawn, tolerances[_i]);
    for (int halves = -6; halves <= 6; halves++)
        check_share_below(drawn, halves / 2.0, erfc(-halves / 2.0 / M_SQRT2) / 2);
}
END_TEST

START_TEST(integers_scale_the_bits_to_their_range)
{
    static const int64_t ranges[][2] = {
        {-3, 4}, {7, 8}, {5, INT64_C(3) << 40}, {INT64_MIN, INT64_MAX}};
    int64_t low = ranges[_i][0], high = ranges[_i][1];
    tg_tensor *key = tg_random_key(graph, 3);
    const uint64_t *bits = tg_data(tg_random_bits(key, TG_U64, TG_SHAPE(171)));
    const uint64_t *drawn = tg_data(tg_random_integers(key, TG_I64, TG_SHAPE(171), low, high));
    for (int i = 0; i < 171; i++) {
        unsigned __int128 product = (unsigned __int128)bits[i] * ((uint64_t)high - (uint64_t)low);
        ck_assert_uint_eq(drawn[i] - (uint64_t)low, (uint64_t)(product >> 64));
    }
}
END_TEST

START_TEST(bernoulli_is_true_as_often_as_asked)
{
    double probability = _i / 4.0;
    tg_tensor *x = tg_random_bernoulli(tg_random_key(graph, 4),
                                       tg_scalar(graph, TG_F32, probability), TG_SHAPE(DRAWS));
    check_share_below(numbers_of(x), 1, 1 - probability);
}
END_TEST

START_TEST(advancing_a_key_gives_new_numbers_from_the_same_code)
{
    tg_tensor *key = tg_random_key(graph, 6);
    double previous = NAN;
    for (int step = 0; step < 5; step++) {
        tg_tensor *x = tg_random_uniform(tg_random_next(key), TG_F64, TG_SCALAR_SHAPE);
        ck_assert_int_eq(tg_realize_all((tg_tensor *[]){x, key}, 2), TG_OK);
        ck_assert(tg_item(x) != previous);
        previous = tg_item(x);
    }
    ck_assert_int_le(tg_graph_compilations(graph), 1);
}
END_TEST

static tg_tensor *noisy(tg_tensor *x, tg_tensor *key)
{
    return tg_add(x, tg_random_uniform(tg_random_next(key), TG_F32, tg_shape_of(x)));
}

START_TEST(a_program_of_any_length_draws_what_lazy_calls_do)
{
    tg_tensor *key = tg_input(graph, "key", TG_U64, TG_SCALAR_SHAPE);
    tg_tensor *x = tg_input(graph, "x", TG_F32, TG_SHAPE(tg_symbol(graph, "n"), 3));
    tg_output(graph, "y", noisy(x, key));
    tg_output(graph, "next_key", key);
    tg_program *program = tg_compile(graph, NULL);

    uint64_t state = 7, next;
    tg_tensor *lazy_key = tg_random_key(graph, state);
    for (int64_t length = 1; length <= 17; length += 8, state = next) {
        float zeros[17 * 3] = {}, drawn[17 * 3];
        tg_shape shape = TG_SHAPE(length, 3);
        tg_buffer inputs[] = {{&state, TG_U64}, {zeros, TG_F32, shape}};
        tg_buffer outputs[] = {{drawn, TG_F32, shape}, {&next, TG_U64}};
        ck_assert_int_eq(tg_program_run(program, inputs, outputs, NULL), TG_OK);
        ck_assert_mem_eq(drawn, tg_data(noisy(tg_zeros(graph, TG_F32, shape), lazy_key)),
                         length * 3 * sizeof *drawn);
    }
    tg_program_free(program);
}
END_TEST

START_TEST(bad_arguments_are_refused)
{
    tg_tensor *key = tg_random_key(graph, 0);
    CHECK_REFUSED(tg_random_uniform(tg_scalar(graph, TG_U32, 1), TG_F32, TG_SHAPE(2)), TG_ERR_DTYPE,
                  "random_uniform(u32[]): a key must be u64");
    CHECK_REFUSED(tg_random_integers(key, TG_I8, TG_SHAPE(2), 0, 129), TG_ERR_ARG,
                  "random_integers(u64[], i64[], i64[]): [0, 129) does not fit i8");
    CHECK_REFUSED(tg_random_integers(key, TG_I8, TG_SHAPE(2), 3, 3), TG_ERR_ARG,
                  "random_integers(u64[], i64[], i64[]): [3, 3) is empty");
}
END_TEST

void add_tests(TCase *tests)
{
    use_graph(tests);
    tcase_add_loop_test(tests, the_generator_gives_its_known_answers, 0, 3);
    tcase_add_test(tests, each_element_counts_its_own_position);
    tcase_add_loop_test(tests, uniform_numbers_fill_the_unit_interval, 0, 4);
    tcase_add_loop_test(tests, normal_numbers_follow_the_bell_curve, 0, 4);
    tcase_add_loop_test(tests, integers_scale_the_bits_to_their_range, 0, 4);
    tcase_add_loop_test(tests, bernoulli_is_true_as_often_as_asked, 0, 5);
    tcase_add_test(tests, advancing_a_key_gives_new_numbers_from_the_same_code);
    tcase_add_test(tests, a_program_of_any_length_draws_what_lazy_calls_do);
    tcase_add_test(tests, bad_arguments_are_refused);
}
