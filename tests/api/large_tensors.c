/* A tensor of more than 2^31 elements, with fixed lengths and with symbolic ones. Needs 4 GiB. */
#include "ir/element.h"
#include "support/numbers.h"
#include "tensors.h"

#include <stdlib.h>
#include <string.h>

/* Element i is i % PERIOD. That is a prime, so an offset that wraps finds another value. */
enum { ROWS = 65537, COLUMNS = 32768, PERIOD = 251 };
static const int64_t COUNT = (int64_t)ROWS * COLUMNS;

static tg_buffer table;

static int64_t element(int64_t i)
{
    return i % PERIOD;
}

static int64_t sum_before(int64_t end)
{
    int64_t rest = end % PERIOD;
    return end / PERIOD * (PERIOD * (PERIOD - 1) / 2) + rest * (rest - 1) / 2;
}

static tg_tensor *inverted(tg_tensor *x)
{
    return tg_bitwise_not(x);
}

static int64_t inverted_at(int64_t i)
{
    return UINT8_MAX - element(i);
}

static int64_t transposed_at(int64_t i)
{
    return element(i % ROWS * COLUMNS + i / ROWS);
}

static tg_tensor *total(tg_tensor *x)
{
    return tg_sum(tg_flatten(x), TG_ALL_AXES, TG_DROP_AXES);
}

static int64_t total_at(int64_t i)
{
    return sum_before(COUNT + i);
}

static tg_tensor *row_sums(tg_tensor *x)
{
    return tg_sum(x, TG_AXES(1), TG_DROP_AXES);
}

static int64_t row_sum_at(int64_t i)
{
    return sum_before((i + 1) * COLUMNS) - sum_before(i * COLUMNS);
}

static tg_tensor *backward_slice(tg_tensor *x)
{
    return tg_slice(tg_flatten(x), 0, -1, 0, -1000);
}

static int64_t backward_slice_at(int64_t i)
{
    return element(COUNT - 1 - 1000 * i);
}

static tg_tensor *last_row(tg_tensor *x)
{
    return tg_take(x, tg_input(graph, "index", TG_I32, TG_SCALAR_SHAPE), 0);
}

static int64_t last_row_at(int64_t i)
{
    return element(COUNT - COLUMNS + i);
}

static const struct {
    tg_tensor *(*compute)(tg_tensor *x);
    int64_t (*expected)(int64_t position);
} cases[] = {
    {inverted, inverted_at}, {tg_transpose, transposed_at},       {total, total_at},
    {row_sums, row_sum_at},  {backward_slice, backward_slice_at}, {last_row, last_row_at},
};

static void fill_table(void)
{
    table = (tg_buffer){NULL, TG_U8, TG_SHAPE(ROWS, COLUMNS)};
    ck_assert_int_eq(tg_buffer_allocate(&table, NULL), TG_OK);
    uint8_t *bytes = table.data;
    for (int i = 0; i < PERIOD; i++)
        bytes[i] = (uint8_t)element(i);
    for (int64_t done = PERIOD; done < COUNT; done *= 2)
        memcpy(bytes + done, bytes, (size_t)tg_lesser(done, COUNT - done));
}

static void free_table(void)
{
    free(table.data);
}

/* Looks at all that lies near the end, and at a sample of the rest. */
static void check_elements(const tg_buffer *y, int64_t (*expected)(int64_t position))
{
    enum { NEAR_END = 4 * ROWS, SAMPLE_STEP = 1009 };
    int64_t count = count_in(y->shape);
    ck_assert_int_gt(count, 0);
    for (int64_t i = 0; i < count; i += i < count - NEAR_END ? SAMPLE_STEP : 1)
        if (tg_element_get(y->dtype, y->data, i) != (double)expected(i))
            ck_abort_msg("element %lld is %.0f, not %lld", (long long)i,
                         tg_element_get(y->dtype, y->data, i), (long long)expected(i));
}

START_TEST(offsets_and_counts_have_64_bits)
{
    tg_dim rows = _i % 2 ? tg_symbol(graph, "rows") : ROWS;
    tg_output(graph, "y",
              cases[_i / 2].compute(tg_input(graph, "x", TG_U8, TG_SHAPE(rows, COLUMNS))));
    tg_program *program = tg_compile(graph, NULL);
    ck_assert_msg(program, "%s", tg_graph_error(graph));

    tg_buffer inputs[] = {table, {&(int32_t){ROWS - 1}, TG_I32}}, y = {};
    tg_error error;
    ck_assert_msg(!tg_program_produce(program, inputs, &y, &error), "%s", error.message);
    check_elements(&y, cases[_i / 2].expected);
    free(y.data);
    tg_program_free(program);
}
END_TEST

void add_tests(TCase *tests)
{
    use_graph(tests);
    tcase_add_unchecked_fixture(tests, fill_table, free_table);
    tcase_add_loop_test(tests, offsets_and_counts_have_64_bits, 0, 2 * TG_COUNT_OF(cases));
}
