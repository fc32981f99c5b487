#include "api/einsum/order.h"
#include "support/numbers.h"
#include "tensors.h"

#include <stdio.h>
#include <string.h>

enum { LETTERS = 5, MOST_OPERANDS = 11, MOST_LETTERS = 3 };

#define EINSUM(equation, ...)                         \
    tg_einsum(equation, (tg_tensor *[]){__VA_ARGS__}, \
              sizeof((tg_tensor *[]){__VA_ARGS__}) / sizeof(tg_tensor *))

static int64_t offset_of(const char *term, const int64_t *lengths, const int64_t *position)
{
    int64_t offset = 0;
    for (; *term; term++)
        offset = offset * lengths[*term - 'a'] + position[*term - 'a'];
    return offset;
}

typedef struct {
    char terms[MOST_OPERANDS][MOST_LETTERS + 1], result[LETTERS + 1], text[80];
    tg_tensor *operands[MOST_OPERANDS];
    int count;
    int64_t lengths[LETTERS];
} problem;

static problem random_problem(int count)
{
    problem p = {.count = count};
    for (int letter = 0; letter < LETTERS; letter++)
        p.lengths[letter] = random_int(0, 30) ? random_int(1, 7) : 0;
    char *end = p.text;
    for (int i = 0; i < count; i++) {
        tg_shape shape = {(int)random_int(0, MOST_LETTERS)};
        for (int axis = 0; axis < shape.count; axis++) {
            p.terms[i][axis] = (char)random_int('a', 'a' + LETTERS - 1);
            shape.at[axis] = p.lengths[p.terms[i][axis] - 'a'];
        }
        p.operands[i] = random_tensor(TG_F64, shape, -1.5, 1.5);
        end += sprintf(end, "%s%s", i ? "," : "", p.terms[i]);
    }
    for (int i = 0; i < LETTERS; i++) {
        char letter = (char)random_int('a', 'a' + LETTERS - 1);
        if (strchr(p.text, letter) && !strchr(p.result, letter) && random_int(0, 1))
            p.result[strlen(p.result)] = letter;
        if (!strchr(p.text, 'a' + i))
            p.lengths[i] = 1;
    }
    sprintf(end, "->%s", p.result);
    return p;
}

START_TEST(random_equations_match_one_naive_sum)
{
    random_seed((uint64_t)_i);
    problem p = random_problem(_i % 2 ? (int)random_int(1, 3) : (int)random_int(4, MOST_OPERANDS));
    tg_tensor *result = tg_einsum(p.text, p.operands, p.count);
    const double *values[MOST_OPERANDS];
    for (int i = 0; i < p.count; i++)
        values[i] = numbers_of(p.operands[i]).at;

    int64_t count = count_in(tg_shape_of(result)), points = 1, position[LETTERS];
    double *expected = new_numbers(count);
    for (int letter = 0; letter < LETTERS; letter++)
        points *= p.lengths[letter];
    for (int64_t point = 0; point < points; point++) {
        for (int64_t letter = 0, rest = point; letter < LETTERS; rest /= p.lengths[letter++])
            position[letter] = rest % p.lengths[letter];
        double product = 1;
        for (int i = 0; i < p.count; i++)
            product *= values[i][offset_of(p.terms[i], p.lengths, position)];
        expected[offset_of(p.result, p.lengths, position)] += product;
    }
    CHECK_NUMBERS(result, ((numbers){expected, count}), 1e-11);
}
END_TEST

START_TEST(the_result_may_be_implied)
{
    tg_tensor *x = counting_tensor(TG_F32, TG_SHAPE(2, 2));
    CHECK_TENSOR(EINSUM("ij, jk", x, x), "f32[2,2]", 2, 3, 6, 11);
    CHECK_TENSOR(EINSUM("aZ", x), "f32[2,2]", 0, 2, 1, 3);
    CHECK_TENSOR(EINSUM("ii", x), "f32[]", 3);
}
END_TEST

START_TEST(ellipses_broadcast_from_the_right)
{
    tg_tensor *x = counting_tensor(TG_I32, TG_SHAPE(2, 1, 2)),
              *y = counting_tensor(TG_F32, TG_SHAPE(2, 3));
    CHECK_TENSOR(EINSUM("...i,i...", x, y), "f32[2,3]", 3, 4, 5, 9, 14, 19);
    CHECK_TENSOR(EINSUM("...i,i...->i", x, y), "f32[2]", 6, 48);
}
END_TEST

START_TEST(complex_products_are_not_conjugated)
{
    tg_tensor *z = tg_from_data(graph, TG_C64, TG_SHAPE(2), (float[]){1, 2, 0, 1});
    tg_tensor *product = EINSUM("i,i", z, z);
    CHECK_TENSOR(tg_real(product), "f32[]", -4);
    CHECK_TENSOR(tg_imag(product), "f32[]", 4);
}
END_TEST

/* Matrices times a vector: every product should give a vector, by search and greedily. */
START_TEST(a_chain_starts_from_its_thin_end)
{
    int count = (int)tg_greater(2, tg_lesser(_i, MOST_OPERANDS));
    tg_labels operands[MOST_OPERANDS];
    double lengths[MOST_OPERANDS];
    for (int i = 0; i < count; i++) {
        operands[i] = (tg_labels)(i < count - 1 ? 3 : 1) << i;
        lengths[i] = 100;
    }
    tg_arena arena = {};
    tg_product_step *steps = tg_order_products(&arena, &(tg_network){operands, count, 1, lengths});
    for (int i = 0; i < count - 1; i++)
        ck_assert(steps[i].kept == (tg_labels)1 << (count - 2 - i));
    tg_arena_free(&arena);
}
END_TEST

START_TEST(bad_equations_are_refused)
{
    static const struct {
        const char *equation;
        tg_status status;
        const char *cause;
    } cases[] = {
        {"i.j", TG_ERR_ARG, "character 2 of the equation is out of place"},
        {"ij->i,j", TG_ERR_ARG, "character 6 of the equation is out of place"},
        {"...i...", TG_ERR_ARG, "\"...\" occurs twice in one term"},
        {"ij,j", TG_ERR_ARG, "the equation has 2 terms for 1 operands"},
        {"ij->k", TG_ERR_ARG, "the result has 'k', which no operand has"},
        {"ij->ii", TG_ERR_ARG, "the result has 'i' twice"},
        {"i", TG_ERR_SHAPE, "operand 0 has rank 2 but 1 letters"},
        {"ii", TG_ERR_SHAPE, "'i' has the lengths 2 and 3"},
    };
    char message[200];
    snprintf(message, sizeof message, "einsum(f32[2,3]): %s", cases[_i].cause);
    CHECK_REFUSED(EINSUM(cases[_i].equation, counting_tensor(TG_F32, TG_SHAPE(2, 3))),
                  cases[_i].status, message);
}
END_TEST

void add_tests(TCase *tests)
{
    use_graph(tests);
    tcase_add_loop_test(tests, random_equations_match_one_naive_sum, 0, 80);
    tcase_add_test(tests, the_result_may_be_implied);
    tcase_add_test(tests, ellipses_broadcast_from_the_right);
    tcase_add_test(tests, complex_products_are_not_conjugated);
    tcase_add_loop_test(tests, a_chain_starts_from_its_thin_end, 2, MOST_OPERANDS + 1);
    tcase_add_loop_test(tests, bad_equations_are_refused, 0, 8);
}
