/* Strassen's product is taken where it pays and is safe, and errs no more than a direct sum may. */
#include "compiled.h"
#include "graphs.h"
#include "passes/layout/layout.h"
#include "passes/pipeline.h"

enum { ROWS = 21, DEPTH = 301, COLUMNS = 19 };

static const tg_target avx2 = {.vector_bytes = 32,
                               .vector_registers = 16,
                               .has_fma = true,
                               .l1_bytes = 1 << 15,
                               .l2_bytes = 1 << 19};

static tg_module product_of(tg_ir *ir, int rows, int depth, int columns)
{
    return parse_text(
        ir, tg_format(&ir->arena,
                      "input %%a: f32[%d,%d] input %%b: f32[%d,%d] %%y = dot_general(%%a, %%b, "
                      "lhs_contract=[1], rhs_contract=[0]) output y = %%y",
                      rows, depth, depth, columns));
}

/* Whatever its size, so that the interpreter can judge it. */
static tg_module by_strassen(tg_ir *ir, tg_module module)
{
    const tg_node *y = tg_guarded_strassen(&(tg_layout){ir, &avx2}, module.body->results.at[0]);
    module.body = tg_ir_region(ir, module.body->params, (tg_nodes){&y, 1, 1});
    return module;
}

typedef enum {
    EVEN,
    POSITIVE,
    FIRST_UNSAFE,
    SCALED_ROW = FIRST_UNSAFE,
    SCALED_COLUMN,
    SCALED_DEPTH,
    ZERO_ROW,
    ZERO_BLOCKS,
    IDENTITY,
    NOT_A_NUMBER,
    INFINITE,
    HUGE_VALUES,
    TINY_VALUES,
    PATTERNS
} pattern;

/* The element of `side` at depth `k` of its row or column `i`. */
static double element_of(pattern p, int side, int i, int k)
{
    double x = random_real(-1, 1);
    switch (p) {
    case POSITIVE:
        return fabs(x);
    case SCALED_ROW:
    case SCALED_COLUMN:
        return x * (side != (p == SCALED_COLUMN) ? 1 : i == 3 ? 1e-6 : 1e6);
    case SCALED_DEPTH:
        return x * ((k < DEPTH / 2) == side ? 1e-6 : 1e6);
    case ZERO_ROW:
        return !side && i == 3 ? 0 : x;
    case ZERO_BLOCKS:
        return (i < COLUMNS / 2) == (k < DEPTH / 2) ? x : 0;
    case IDENTITY:
        return side ? i == k : x;
    case NOT_A_NUMBER:
        return !side && i == 3 && k == 5 ? NAN : x;
    case INFINITE:
        return side && i == 3 && k == 5 ? INFINITY : x;
    case HUGE_VALUES:
        return side ? fabs(x) * 1e-3 : fabs(x) * 3e38;
    case TINY_VALUES:
        return x * (side ? 1e20 : 1e-25);
    default:
        return x;
    }
}

static void check_pattern(tg_ir *ir, const void *data)
{
    pattern p = *(const pattern *)data;
    tg_module module = by_strassen(ir, product_of(ir, ROWS, DEPTH, COLUMNS));
    tg_blob *inputs[] = {random_tensor(ir, module.body->params.at[0]->type, false),
                         random_tensor(ir, module.body->params.at[1]->type, false)};
    float (*a)[DEPTH] = inputs[0]->bytes, (*b)[COLUMNS] = inputs[1]->bytes;
    for (int k = 0; k < DEPTH; k++) {
        for (int i = 0; i < ROWS; i++)
            a[i][k] = (float)element_of(p, 0, i, k);
        for (int j = 0; j < COLUMNS; j++)
            b[k][j] = (float)element_of(p, 1, j, k);
    }
    const tg_node *result = module.body->results.at[0], *roots[] = {result, result->in[0]->in[0]};
    tg_blob **found = tg_evaluate(ir, &ir->arena, (tg_nodes){roots, 2, 2}, (tg_bindings){inputs});
    ck_assert_int_eq(*(const bool *)found[1]->bytes, p < FIRST_UNSAFE);

    const float (*y)[COLUMNS] = found[0]->bytes;
    for (int i = 0; i < ROWS; i++)
        for (int j = 0; j < COLUMNS; j++) {
            double want = 0, magnitude = 0;
            for (int k = 0; k < DEPTH; k++) {
                want += (double)a[i][k] * b[k][j];
                magnitude += fabs((double)a[i][k] * b[k][j]);
            }
            ck_assert_msg(isfinite(want) ? fabs(y[i][j] - want) <= 0x1p-21 * magnitude
                                         : agrees(y[i][j], want, 0),
                          "%g at %d, %d, not %g", y[i][j], i, j, want);
        }
}

START_TEST(no_element_is_polluted_by_its_partners)
{
    run_in_ir(check_pattern, &(pattern){_i});
}
END_TEST

static void check_permuted(tg_ir *ir, const void *data)
{
    (void)data;
    tg_module direct = parse_text(ir, "input %a: f64[9,5,11,7] input %c: f64[37,9,11] "
                                      "%b = transpose(%c, order=[2,0,1]) %y = dot_general(%a, %b, "
                                      "lhs_contract=[0,2], rhs_contract=[2,0]) output y = %y");
    tg_module module = by_strassen(ir, direct);
    check_same_results(ir, &direct, module.body, 1, 1e-12);
    for (int target = 0; target < TEST_TARGETS; target++)
        check_compiled_with_specials(ir, test_target(ir, target), &module, TG_INTS(1));
}

START_TEST(both_branches_compile_for_permuted_operands)
{
    run_in_ir(check_permuted, NULL);
}
END_TEST

typedef struct {
    int rows, depth, columns;
    bool pays;
} size;

static const size sizes[] = {{2001, 1900, 3000, true},
                             {700, 700, 700, false},
                             {16, 8192, 8192, false},
                             {8192, 64, 8192, false}};

static void check_choice(tg_ir *ir, const void *data)
{
    const size *s = data;
    tg_module module = product_of(ir, s->rows, s->depth, s->columns);
    const tg_region *body =
        tg_run_pipeline(ir, &avx2, module.body, (tg_pipeline_options){.verify = true});
    ck_assert_int_eq(strstr(ops_of(ir, body), "cond") != NULL, s->pays);
}

START_TEST(only_products_that_are_large_each_way_take_it)
{
    run_in_ir(check_choice, &sizes[_i]);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, no_element_is_polluted_by_its_partners, 0, PATTERNS);
    tcase_add_test(tests, both_branches_compile_for_permuted_operands);
    tcase_add_loop_test(tests, only_products_that_are_large_each_way_take_it, 0,
                        TG_COUNT_OF(sizes));
}
