#include "tensors.h"

#include <stdlib.h>
#include <string.h>

static const tg_dtype halves[] = {TG_F16, TG_BF16};

/* A half accumulator would stop growing at 2048, or at 256. */
START_TEST(sums_of_halves_accumulate_in_f32)
{
    enum { LENGTH = 8192 };
    tg_tensor *ones = random_tensor(halves[_i], TG_SHAPE(LENGTH, 2), 1, 1);
    tg_tensor *image = tg_reshape(ones, TG_SHAPE(2, LENGTH, 1));
    CHECK_NUMBERS(tg_sum(ones, TG_AXES(0), TG_DROP_AXES), NUMBERS(LENGTH, LENGTH), 0);
    CHECK_NUMBERS(tg_matmul(tg_transpose(ones), ones), NUMBERS(LENGTH, LENGTH, LENGTH, LENGTH), 0);
    CHECK_NUMBERS(tg_conv(image, image, NULL, NULL), NUMBERS(LENGTH, LENGTH, LENGTH, LENGTH), 0);
}
END_TEST

START_TEST(a_call_of_several_steps_rounds_once)
{
    CHECK_NUMBERS(tg_affine(VECTOR(TG_F16, 1 + 0x1p-10), 1.5, -1.5), NUMBERS(0x1.8p-10), 0);
    CHECK_NUMBERS(tg_rsqrt(VECTOR(TG_BF16, 3)), NUMBERS(0.578125), 0);
    tg_tensor *factors[] = {VECTOR(TG_F16, 60000, 60000), VECTOR(TG_F16, 0.25)};
    CHECK_NUMBERS(tg_einsum("i,j->j", factors, 2), NUMBERS(30000), 0);
}
END_TEST

START_TEST(packed_weights_stay_half)
{
    enum { DEPTH = 96, COLUMNS = 75 };
    tg_dtype dtype = halves[_i];
    tg_shape shape = TG_SHAPE(COLUMNS, DEPTH);
    tg_tensor *weights =
        tg_transpose(tg_constant(graph, dtype, shape, tg_data(random_tensor(dtype, shape, -1, 1))));
    tg_tensor *y = tg_matmul(random_tensor(dtype, TG_SHAPE(7, DEPTH), -1, 1), weights);
    CHECK_NUMBERS(y, numbers_of(y), 0x1p-7);

    tg_output(graph, "y",
              tg_linear(tg_input(graph, "x", dtype, TG_SHAPE(7, DEPTH)), weights, NULL));
    char *text = tg_dump(graph, TG_DUMP_IR, NULL, NULL), *rest = text;
    int constants = 0;
    for (const char *line; (line = strsep(&rest, "\n"));) {
        if (!strstr(line, "= constant(") || strstr(line, "[] ="))
            continue;
        ck_assert_msg(strstr(line, "f16["), "%.80s", line);
        constants++;
    }
    ck_assert_int_eq(constants, 1);
    free(text);
}
END_TEST

void add_tests(TCase *tests)
{
    use_graph(tests);
    tcase_add_loop_test(tests, sums_of_halves_accumulate_in_f32, 0, 2);
    tcase_add_test(tests, a_call_of_several_steps_rounds_once);
    tcase_add_loop_test(tests, packed_weights_stay_half, 0, 2);
}
