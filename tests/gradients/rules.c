/* Every gradient rule against central differences in f64, in reverse mode, in forward mode, for a
 * whole Jacobian and to second order. The interpreter checks the rules, and compiled code must then
 * agree with it. */
#include "tensors.h"

#include "support/vec.h"

#include <math.h>

enum { MOST_INPUTS = 5 };
static const double STEP = 1e-6, TOLERANCE = 2e-6;

typedef struct {
    tg_tensor *(*function)(tg_tensor *const *in);
    const char *name;
    const tg_shape *shapes;
    int count;
} example;

#define A in[0]
#define B in[1]
#define C in[2]
#define S(...)                                              \
    {                                                       \
        sizeof((int64_t[]){__VA_ARGS__}) / sizeof(int64_t), \
        {                                                   \
            __VA_ARGS__                                     \
        }                                                   \
    }
#define SCALAR {0}
#define LIST(...) ((tg_tensor *[]){__VA_ARGS__})
#define INDICES(shape, ...) TENSOR(TG_I64, shape, __VA_ARGS__)

static tg_tensor *positive(tg_tensor *x)
{
    return tg_add_scalar(x, 1.5);
}

static tg_tensor *parts_of(tg_tensor *z)
{
    return tg_stack(LIST(tg_real(z), tg_imag(z)), 2, 0);
}

static tg_tensor *with_zeros(tg_tensor *x)
{
    return tg_mul(x, TENSOR(TG_F64, TG_SHAPE(3, 4), 1, 0, 1, 1, 0, 1, 0, 1, 1, 1, 1, 1));
}

static tg_tensor *written_through_a_view(tg_tensor *const *in)
{
    tg_tensor *y = tg_sin(A), *before = tg_square(y);
    tg_exp_(tg_mul_(tg_transpose(y), B));
    return tg_add(y, before);
}

static void product_branch(tg_tensor **results, void *context)
{
    tg_tensor *const *in = (tg_tensor *const *)context;
    results[0] = tg_mul(A, B);
    results[1] = tg_exp(A);
}

static void sine_branch(tg_tensor **results, void *context)
{
    tg_tensor *const *in = (tg_tensor *const *)context;
    results[0] = tg_sin(B);
    results[1] = B;
}

static tg_tensor *branching(tg_tensor *const *in, bool condition)
{
    tg_tensor *results[2];
    tg_cond(tg_integer(graph, TG_BOOL, condition), product_branch, sine_branch, (void *)in, 2,
            results);
    return tg_add(results[0], results[1]);
}

/* The second carried value starts as a constant, and the third is a count. */
static void recurrence(tg_tensor **carried, tg_tensor *const *rows, tg_tensor **outputs,
                       void *weights)
{
    outputs[0] = tg_mul(carried[1], tg_cast(carried[2], TG_F64));
    carried[1] = tg_mul(carried[1], carried[0]);
    carried[0] = tg_tanh(tg_add(tg_matmul(carried[0], weights), rows[0]));
    carried[2] = tg_add_scalar(carried[2], 1);
}

static tg_tensor *looping(tg_tensor *const *in, bool reverse)
{
    tg_tensor *carried[] = {A, VECTOR(TG_F64, 1, 2), tg_integer(graph, TG_I32, 1)}, *rows;
    tg_scan(graph, &(tg_scan_arguments){carried, &B, &rows, 3, 1, 1, .reverse = reverse},
            recurrence, C);
    return tg_add(rows, carried[0]);
}

static tg_tensor *frames_against_labels(tg_tensor *logits)
{
    return tg_ctc_loss(tg_log_softmax(logits, 2), INDICES(TG_SHAPE(2, 2), 1, 1, 2, 0),
                       VECTOR(TG_I64, 5, 3), VECTOR(TG_I64, 2, 1), NULL);
}

#define EXAMPLE(name, shapes, ...)                    \
    static tg_tensor *name##_of(tg_tensor *const *in) \
    {                                                 \
        return __VA_ARGS__;                           \
    }                                                 \
    static const tg_shape name##_shapes[] = {UNWRAP shapes};
#define UNWRAP(...) __VA_ARGS__
#include "examples.def"
#undef EXAMPLE

static const example examples[] = {
#define EXAMPLE(name, ...) {name##_of, #name, name##_shapes, TG_COUNT_OF(name##_shapes)},
#include "examples.def"
};

/* A point, and a direction from it. */
typedef struct {
    const example *example;
    tg_tensor *x[MOST_INPUTS], *tangents[MOST_INPUTS];
    tg_tensor *y, *cotangent;
} trial;

static tg_tensor *random_like(tg_tensor *x)
{
    return random_tensor(TG_F64, tg_shape_of(x), -1, 1);
}

static trial begin(int index)
{
    random_seed((uint64_t)index);
    trial t = {&examples[index]};
    for (int i = 0; i < t.example->count; i++) {
        t.x[i] = tg_require_grad(random_tensor(TG_F64, t.example->shapes[i], -1, 1));
        t.tangents[i] = random_like(t.x[i]);
    }
    t.y = t.example->function(t.x);
    ck_assert_msg(t.y, "%s: %s", t.example->name, tg_graph_error(graph));
    t.cotangent = random_like(t.y);
    return t;
}

static tg_tensor *inner(tg_tensor *a, tg_tensor *b)
{
    return tg_sum(tg_mul(a, b), TG_ALL_AXES, TG_DROP_AXES);
}

typedef tg_tensor *measure(const trial *t, tg_tensor *const *x);

/* Along the tangent of one input, or of all if that is -1. */
static tg_tensor *central_difference(const trial *t, measure *f, int input)
{
    tg_tensor *sides[2];
    for (int side = 0; side < 2; side++) {
        tg_tensor *moved[MOST_INPUTS] = {};
        for (int i = 0; i < t->example->count; i++) {
            double step = input >= 0 && input != i ? 0 : side ? STEP : -STEP;
            moved[i] = tg_add(t->x[i], tg_mul_scalar(t->tangents[i], step));
        }
        sides[side] = f(t, moved);
    }
    return tg_div_scalar(tg_sub(sides[1], sides[0]), 2 * STEP);
}

static void check_agree(const trial *t, tg_tensor *found, tg_tensor *expected)
{
    ck_assert_msg(found && expected, "%s: %s", t->example->name, tg_graph_error(graph));
    ck_assert_str_eq(type_of(found), type_of(expected));
    numbers actual = numbers_of(found), wanted = numbers_of(expected);
    for (int64_t i = 0; i < actual.count; i++)
        if (!isfinite(wanted.at[i]) || !is_close(actual.at[i], wanted.at[i], TOLERANCE))
            ck_abort_msg("%s: element %lld is %.12g, not %.12g", t->example->name, (long long)i,
                         actual.at[i], wanted.at[i]);
}

static tg_tensor *value(const trial *t, tg_tensor *const *x)
{
    return t->example->function(x);
}

static tg_tensor *joined(tg_tensor **parts, int count)
{
    for (int i = 0; i < count; i++)
        parts[i] = tg_flatten(parts[i]);
    return tg_concat(parts, count, 0);
}

START_TEST(reverse_mode_matches_differences)
{
    trial t = begin(_i);
    tg_tensor *gradients[MOST_INPUTS];
    tg_vjp(&t.y, &t.cotangent, 1, t.x, t.example->count, gradients);
    for (int i = 0; i < t.example->count; i++)
        check_agree(&t, inner(gradients[i], t.tangents[i]),
                    inner(central_difference(&t, value, i), t.cotangent));
    tg_tensor *all = joined(gradients, t.example->count);
    check_numbers(all, numbers_of(all), 1e-11, t.example->name, __LINE__);
}
END_TEST

START_TEST(forward_mode_matches_differences)
{
    trial t = begin(_i);
    tg_tensor *tangent;
    tg_jvp(t.x, t.tangents, t.example->count, &t.y, 1, &tangent);
    check_agree(&t, tangent, central_difference(&t, value, -1));
}
END_TEST

START_TEST(jacobians_match_differences)
{
    trial t = begin(_i);
    for (int i = 0; i < t.example->count; i++) {
        tg_shape matrix = TG_SHAPE(tg_element_count(t.y), tg_element_count(t.x[i]));
        tg_tensor *jacobian = tg_reshape(tg_jacobian(t.y, t.x[i]), matrix);
        check_agree(&t, tg_matmul(jacobian, tg_flatten(t.tangents[i])),
                    tg_flatten(central_difference(&t, value, i)));
    }
}
END_TEST

/* The sine gives even a linear function a curvature. */
static tg_tensor *curved_gradient(const trial *t, tg_tensor *const *x)
{
    tg_tensor *y = tg_sin(value(t, x)), *gradients[MOST_INPUTS];
    tg_vjp(&y, &t->cotangent, 1, x, t->example->count, gradients);
    return joined(gradients, t->example->count);
}

START_TEST(second_order_matches_differences)
{
    trial t = begin(_i);
    tg_tensor *gradient = curved_gradient(&t, t.x), *change;
    tg_jvp(t.x, t.tangents, t.example->count, &gradient, 1, &change);
    check_agree(&t, change, central_difference(&t, curved_gradient, -1));
}
END_TEST

void add_tests(TCase *tests)
{
    use_graph(tests);
    tcase_add_loop_test(tests, reverse_mode_matches_differences, 0, TG_COUNT_OF(examples));
    tcase_add_loop_test(tests, forward_mode_matches_differences, 0, TG_COUNT_OF(examples));
    tcase_add_loop_test(tests, jacobians_match_differences, 0, TG_COUNT_OF(examples));
    tcase_add_loop_test(tests, second_order_matches_differences, 0, TG_COUNT_OF(examples));
}
