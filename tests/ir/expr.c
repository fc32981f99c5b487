/* Random expressions against plain integer arithmetic. */
#include "graphs.h"

#include "support/numbers.h"

enum { SYMBOLS = 3, INDICES = 2, VARIABLES = SYMBOLS + INDICES, POINTS = 24, STEPS = 14 };

/* An expression, and what it must come to at each of some random points. */
typedef struct {
    tg_dim dim;
    int64_t at[POINTS];
    int degree;
} sample;

typedef struct {
    tg_ir *ir;
    sample at[VARIABLES + STEPS]; /* the variables come first */
    int count, point;
} pool;

static sample number(int64_t value)
{
    sample made = {value};
    for (int p = 0; p < POINTS; p++)
        made.at[p] = value;
    return made;
}

static int64_t often_at_an_end(int64_t min, int64_t max)
{
    int64_t choice = random_int(0, 3);
    return choice == 0 ? min : choice == 1 ? max : random_int(min, max);
}

static void add_variables(pool *samples, bool with_indices)
{
    static const char *const names[SYMBOLS] = {"n", "a", "m"};
    for (int i = 0; i < VARIABLES; i++) {
        sample *variable = &samples->at[samples->count++];
        *variable = number(i);
        if (i < SYMBOLS) {
            int64_t min = random_int(i ? -3 : 1, 4), max = min + random_int(1, 20);
            tg_range range = {min, random_int(0, 2) ? max : TG_DIM_LIMIT};
            variable->dim = tg_expr_symbol(samples->ir, names[i], range);
            for (int p = 0; p < POINTS; p++)
                variable->at[p] = often_at_an_end(min, max);
        } else if (with_indices) {
            sample extent = random_int(0, 1) ? samples->at[0] : number(random_int(2, 24));
            variable->dim = tg_expr_index(samples->ir, extent.dim);
            for (int p = 0; p < POINTS; p++)
                variable->at[p] = often_at_an_end(0, extent.at[p] - 1);
        }
        variable->degree = 1;
    }
}

static sample pick(const pool *samples)
{
    return random_int(0, 3) ? samples->at[random_int(0, samples->count - 1)]
                            : number(random_int(-6, 12));
}

static sample pick_divisor(const pool *samples)
{
    sample divisor = pick(samples);
    return tg_expr_range(samples->ir, divisor.dim).min >= 1 ? divisor : number(random_int(1, 12));
}

typedef enum { ADD, SUB, MUL, MIN, MAX, DIV, CEIL_DIV, MOD, OPERATIONS } operation;

static int64_t compute(operation op, int64_t a, int64_t b)
{
    switch (op) {
    case ADD:
        return a + b;
    case SUB:
        return a - b;
    case MUL:
        return a * b;
    case MIN:
        return a < b ? a : b;
    case MAX:
        return a > b ? a : b;
    case DIV:
        return (int64_t)floor((double)a / (double)b);
    case CEIL_DIV:
        return (int64_t)ceil((double)a / (double)b);
    default:
        return (a % b + b) % b;
    }
}

static void add_step(pool *samples)
{
    static tg_dim (*const build[])(tg_ir *, tg_dim, tg_dim) = {
        tg_expr_add, tg_expr_sub, tg_expr_mul,      tg_expr_min,
        tg_expr_max, tg_expr_div, tg_expr_ceil_div, tg_expr_mod};
    operation op = (operation)random_int(0, OPERATIONS - 1);
    sample a = pick(samples), b = op >= DIV ? pick_divisor(samples) : pick(samples);
    bool multiplies = op == MUL || op == MOD;
    if (multiplies && a.degree + b.degree > 3)
        b = number(random_int(1, 6));

    sample made = {build[op](samples->ir, a.dim, b.dim)};
    made.degree = multiplies ? a.degree + b.degree : (int)tg_greater(a.degree, b.degree);
    for (int p = 0; p < POINTS; p++)
        made.at[p] = compute(op, a.at[p], b.at[p]);
    samples->at[samples->count++] = made;
}

static pool random_pool(tg_ir *ir, bool with_indices)
{
    pool samples = {ir};
    add_variables(&samples, with_indices);
    for (int i = 0; i < STEPS; i++)
        add_step(&samples);
    return samples;
}

static tg_dim value_at_point(void *data, const tg_atom *variable)
{
    const pool *samples = data;
    int i = 0;
    while (samples->at[i].dim != variable->alone)
        i++;
    return samples->at[i].at[samples->point];
}

static void check_values_and_ranges(tg_ir *ir, const void *unused)
{
    (void)unused;
    pool samples = random_pool(ir, true);
    TG_EACH (one, samples) {
        tg_range range = tg_expr_range(ir, one->dim);
        for (samples.point = 0; samples.point < POINTS; samples.point++) {
            int64_t want = one->at[samples.point];
            if (tg_expr_evaluate(ir, one->dim, value_at_point, &samples) != want ||
                tg_expr_map(ir, ir, one->dim, value_at_point, &samples) != want ||
                want < range.min || want > range.max)
                ck_abort_msg("%s, in %lld..%lld, should come to %lld", tg_expr_text(ir, one->dim),
                             (long long)range.min, (long long)range.max, (long long)want);
        }
    }
}

static void check_proofs(tg_ir *ir, const void *unused)
{
    (void)unused;
    pool samples = random_pool(ir, true);
    TG_EACH (a, samples) {
        TG_EACH (b, samples) {
            /* The tightest claim that some point refutes. */
            int64_t least_gap = INT64_MAX;
            for (int p = 0; p < POINTS; p++)
                least_gap = tg_lesser(least_gap, b->at[p] - a->at[p]);
            tg_dim too_much = tg_expr_add(ir, a->dim, least_gap + 1);
            if (tg_expr_at_most(ir, too_much, b->dim))
                ck_abort_msg("%s is not at most %s", tg_expr_text(ir, too_much),
                             tg_expr_text(ir, b->dim));
        }
    }
}

static tg_dim value_by_name(void *data, const tg_atom *symbol)
{
    const pool *samples = data;
    int i = 0;
    while (strcmp(tg_expr_atom(samples->ir, samples->at[i].dim)->name, symbol->name) != 0)
        i++;
    return samples->at[i].at[samples->point];
}

static void check_text(tg_ir *ir, const void *unused)
{
    (void)unused;
    pool samples = random_pool(ir, false);
    TG_EACH (one, samples) {
        const char *text = tg_format(&ir->arena,
                                     "dim m in -3.. dim a in -3.. dim n in 1.. "
                                     "%%x = size(value=%s) output y = %%x",
                                     tg_expr_text(ir, one->dim));
        tg_module module = parse_text(ir, text);
        run_in_ir(check_prints_as_written, module_text(ir, &module));
        tg_dim parsed = module.body->results.at[0]->attrs->size.value;
        for (samples.point = 0; samples.point < POINTS; samples.point++)
            if (tg_expr_evaluate(ir, parsed, value_by_name, &samples) != one->at[samples.point])
                ck_abort_msg("another value comes from %s", text);
    }
}

static void repeat(ir_test *check, int times)
{
    for (int seed = 0; seed < times; seed++) {
        random_seed((uint64_t)seed);
        run_in_ir(check, NULL);
    }
}

START_TEST(expressions_come_to_what_integers_do_within_their_ranges)
{
    repeat(check_values_and_ranges, 3000);
}
END_TEST

START_TEST(no_false_inequality_is_proven)
{
    repeat(check_proofs, 600);
}
END_TEST

START_TEST(the_text_of_an_expression_means_the_same)
{
    repeat(check_text, 500);
}
END_TEST

static void check_index_arithmetic(tg_ir *ir, const void *unused)
{
    (void)unused;
    tg_dim n = tg_expr_symbol(ir, "n", (tg_range){1, TG_DIM_LIMIT});
    tg_dim row = tg_expr_index(ir, 5), column = tg_expr_index(ir, n);
    tg_dim flat = tg_expr_mul_add(ir, row, n, column);
    ck_assert_int_eq(tg_expr_div(ir, flat, n), row);
    ck_assert_int_eq(tg_expr_mod(ir, flat, n), column);
    ck_assert(tg_expr_at_most(ir, tg_expr_mul(ir, tg_expr_div(ir, n, 3), 3), n));
    ck_assert(tg_expr_at_most(ir, tg_expr_min(ir, n, 512), n));
}

static void check_even_remainder(tg_ir *ir, const void *unused)
{
    (void)unused;
    tg_dim i = tg_expr_index(ir, 100);
    tg_dim even = tg_expr_mul(ir, tg_expr_div(ir, tg_expr_mod(ir, i, 20), 2), 2);
    for (int value = 0; value < 100; value++)
        ck_assert_int_eq(tg_expr_substitute(ir, tg_expr_mod(ir, even, 4), i, value),
                         value % 20 / 2 * 2 % 4);
}

START_TEST(a_product_does_not_undo_a_quotient)
{
    run_in_ir(check_even_remainder, NULL);
}
END_TEST

START_TEST(what_views_rely_on_is_proven)
{
    run_in_ir(check_index_arithmetic, NULL);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, expressions_come_to_what_integers_do_within_their_ranges);
    tcase_add_test(tests, no_false_inequality_is_proven);
    tcase_add_test(tests, the_text_of_an_expression_means_the_same);
    tcase_add_test(tests, a_product_does_not_undo_a_quotient);
    tcase_add_test(tests, what_views_rely_on_is_proven);
}
