/* What compiled code holds between runs: folded constants, and workspaces. */
#include "heap.h"
#include "support/vec.h"
#include "tensors.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum { MIB = 1 << 20 };

static int64_t growth_since(size_t before)
{
    return (int64_t)heap_bytes() - (int64_t)before;
}

/* Realized, and so an argument of the code that reads it. */
static tg_tensor *data_of(tg_shape shape, double value)
{
    tg_tensor *x = tg_full(graph, TG_F32, shape, value);
    ck_assert_int_eq(tg_realize(x), TG_OK);
    return x;
}

static tg_tensor *constant_of(tg_shape shape, double value)
{
    tg_tensor *x = data_of(shape, value), *constant = tg_constant(graph, TG_F32, shape, tg_data(x));
    tg_release(x);
    return constant;
}

static float first_of(tg_tensor *x)
{
    const float *elements = tg_data(x);
    ck_assert_msg(elements, "%s", tg_graph_error(graph));
    return *elements;
}

static void check_product(tg_tensor *w, int64_t rows, float weight)
{
    int64_t depth = tg_length(w, 0);
    tg_scope_begin(graph);
    ck_assert_float_eq(first_of(tg_matmul(data_of(TG_SHAPE(rows, depth), 1), w)),
                       weight * (float)depth);
    tg_scope_end(graph);
}

/* Constants */

static const struct {
    int64_t depth, columns;
} matrices[] = {{2048, 2048}, {1001, 1203}, {500, 500}};

static int64_t growth_by_row_counts(int64_t depth, int64_t columns)
{
    tg_tensor *w = constant_of(TG_SHAPE(depth, columns), 2);
    check_product(w, 320, 2);
    size_t before = heap_bytes();
    for (int rows = 1; rows < 320; rows += 1 + rows / 2)
        check_product(w, rows, 2);
    return growth_since(before);
}

/* A tiny constant tells what the code itself takes, which depends on LLVM and the allocator. */
START_TEST(code_for_many_row_counts_shares_a_packed_constant)
{
    int64_t depth = matrices[_i].depth, columns = matrices[_i].columns;
    int64_t code_bytes = growth_by_row_counts(32, 64);
    ck_assert_int_lt(growth_by_row_counts(depth, columns),
                     code_bytes + depth * columns * (int64_t)sizeof(float) / 2);
}
END_TEST

/* Each compilation computes the scaled filters anew. */
START_TEST(code_for_many_batches_shares_scaled_filters)
{
    enum { CHANNELS = 384, BYTES = CHANNELS * CHANNELS * 9 * sizeof(float) };
    tg_tensor *w = constant_of(TG_SHAPE(CHANNELS, CHANNELS, 3, 3), 1);
    tg_tensor *scales = tg_sqrt(constant_of(TG_SHAPE(CHANNELS, 1, 1), 4));
    size_t before = 0;
    for (int batch = 1; batch <= 5; batch++) {
        tg_scope_begin(graph);
        tg_tensor *x = data_of(TG_SHAPE(batch, CHANNELS, 3, 3), 1);
        ck_assert_float_eq(first_of(tg_conv(x, tg_mul(w, scales), NULL, NULL)), 2 * 9 * CHANNELS);
        tg_scope_end(graph);
        before = batch == 1 ? heap_bytes() : before;
    }
    ck_assert_int_lt(growth_since(before), 2 * (int64_t)BYTES);
}
END_TEST

static atomic_long calls;

static float twice(float x)
{
    calls++;
    return 2 * x;
}

static float thrice(float x)
{
    return 3 * x;
}

START_TEST(a_shared_value_is_computed_once)
{
    int64_t side = _i ? 600 : 40;
    tg_tensor *w = constant_of(TG_SHAPE(side, side), 1);
    tg_tensor *doubled = tg_apply_c(w, &(tg_c_kernel){TG_F32, {(tg_c_address)twice}});
    check_product(doubled, 20, 2);
    ck_assert_int_gt(calls, 0);
    calls = 0;
    check_product(doubled, 21, 2);
    ck_assert_int_eq(calls, 0);
    check_product(tg_apply_c(w, &(tg_c_kernel){TG_F32, {(tg_c_address)thrice}}), 21, 3);
}
END_TEST

static tg_program *compile_for_rows(int64_t rows)
{
    const tg_compile_options options = {.dimensions = &(tg_dimension){"rows", rows, rows},
                                        .dimension_count = 1};
    tg_program *program = tg_compile(graph, &options);
    ck_assert_msg(program, "%s", tg_graph_error(graph));
    return program;
}

static void check_program(tg_program *program, tg_shape shape, float expected)
{
    tg_tensor *x = data_of(shape, 1);
    tg_buffer input = {(void *)tg_data(x), TG_F32, shape}, output;
    ck_assert_int_eq(tg_program_produce(program, &input, &output, NULL), TG_OK);
    ck_assert_float_eq(*(float *)output.data, expected);
    free(output.data);
    tg_release(x);
}

START_TEST(programs_share_packed_weights_and_the_last_frees_them)
{
    enum { SIDE = 2048, BYTES = SIDE * SIDE * sizeof(float), PROGRAMS = 4 };
    tg_tensor *x = tg_input(graph, "x", TG_F32, TG_SHAPE(tg_symbol(graph, "rows"), SIDE));
    tg_output(graph, "y", tg_matmul(x, constant_of(TG_SHAPE(SIDE, SIDE), 2)));
    size_t before = heap_bytes();
    tg_program *programs[PROGRAMS];
    for (int i = 0; i < PROGRAMS; i++)
        programs[i] = compile_for_rows(10 + i);
    ck_assert_int_lt(growth_since(before), 2 * (int64_t)BYTES);
    for (int i = 0; i < PROGRAMS; i++) {
        check_program(programs[i], TG_SHAPE(10 + i, SIDE), 2 * SIDE);
        tg_program_free(programs[i]);
    }
    ck_assert_int_lt(growth_since(before), BYTES / 2);
}
END_TEST

/* Data is a constant of each program, and may be written in place between them. */
START_TEST(a_program_packs_the_weights_of_its_time)
{
    int64_t side = _i ? 600 : 64;
    tg_tensor *w = data_of(TG_SHAPE(side, side), 0);
    tg_tensor *x = tg_input(graph, "x", TG_F32, TG_SHAPE(16, side));
    tg_program *kept = NULL;
    const char *names[] = {"a", "b", "c", "d"};
    for (int i = 0; i < TG_COUNT_OF(names); i++) {
        tg_realize(tg_add_scalar_(w, 1));
        tg_output(graph, names[i], tg_matmul(x, w));
        tg_program *program =
            tg_compile(graph, &(tg_compile_options){.outputs = &names[i], .output_count = 1});
        check_program(program, TG_SHAPE(16, side), (float)((i + 1) * side));
        tg_program_free(kept);
        kept = program;
    }
    tg_program_free(kept);
}
END_TEST

START_TEST(a_constant_takes_its_packed_form_and_code_with_it)
{
    int64_t bytes = matrices[_i].depth * matrices[_i].columns * (int64_t)sizeof(float);
    tg_tensor *lasting = constant_of(TG_SHAPE(64, 64), 1);
    check_product(lasting, 8, 1);
    size_t before = 0;
    for (int step = 0; step < 6; step++) {
        tg_scope_begin(graph);
        tg_tensor *w = constant_of(TG_SHAPE(matrices[_i].depth, matrices[_i].columns), step);
        check_product(w, 8, (float)step);
        check_product(w, 9, (float)step);
        tg_scope_end(graph);
        before = step == 1 ? heap_bytes() : before;
    }
    ck_assert_int_lt(growth_since(before), bytes);

    int64_t compilations = tg_graph_compilations(graph);
    check_product(lasting, 8, 1);
    ck_assert_int_eq(tg_graph_compilations(graph), compilations);
}
END_TEST

static void count_release(void *releases)
{
    ++*(int *)releases;
}

START_TEST(a_borrowed_constant_is_given_back_with_its_last_user)
{
    static float elements[100][100] = {{5}};
    int releases = 0;
    const tg_import_options options = {
        .constant = true, .borrow = true, .release = count_release, .owner = &releases};
    tg_tensor *w = tg_import(graph, TG_F32, TG_SHAPE(100, 100), elements, &options);
    tg_tensor *y = tg_matmul(data_of(TG_SHAPE(20, 100), 1), w);
    tg_release(w);
    ck_assert_int_eq(releases, 0);
    ck_assert_float_eq(first_of(y), 5);
    ck_assert_int_eq(releases, 1);
}
END_TEST

/* Enough for the table of shared values to drop its dead entries, more than once. */
START_TEST(a_value_stays_shared_while_many_others_come_and_go)
{
    tg_tensor *w = constant_of(TG_SHAPE(40, 40), 1);
    tg_tensor *doubled = tg_apply_c(w, &(tg_c_kernel){TG_F32, {(tg_c_address)twice}});
    check_product(doubled, 20, 2);
    size_t before = 0;
    for (int step = 0; step < 10; step++) {
        tg_scope_begin(graph);
        tg_tensor *x = data_of(TG_SHAPE(1024), 1), *sum = x;
        for (int i = 0; i < 50; i++)
            sum = tg_add(sum, tg_neg(constant_of(TG_SHAPE(1024), 50 * step + i)));
        ck_assert_float_eq(first_of(sum), 1 - 2500 * step - 49 * 25);
        tg_scope_end(graph);
        before = step == 2 ? heap_bytes() : before;
    }
    ck_assert_int_lt(growth_since(before), MIB);
    calls = 0;
    check_product(doubled, 21, 2);
    ck_assert_int_eq(calls, 0);
}
END_TEST

START_TEST(packed_forms_count_towards_the_bound_of_the_cache)
{
    enum { SIDE = 2048, BYTES = SIDE * SIDE * sizeof(float), FORMS = 90 };
    tg_tensor *w = constant_of(TG_SHAPE(SIDE, SIDE + FORMS), 1);
    size_t before = heap_bytes();
    for (int i = 0; i < FORMS; i++)
        check_product(tg_narrow(w, 1, i, SIDE), 16, 1);
    int64_t padding = HAS_SANITIZED_HEAP ? FORMS * 2 * MIB : 0; /* that aligns to a huge page */
    ck_assert_int_lt(growth_since(before), 1024L * MIB + 6L * BYTES + FORMS * 2L * MIB + padding);
}
END_TEST

/* Workspaces */

enum { WIDTH = 64, LARGE = 1 << 16, LARGE_BYTES = LARGE * WIDTH * sizeof(float), SMALL_RUNS = 500 };

static pthread_barrier_t meeting;
static bool must_meet;

static void meet(const float *elements, float *first)
{
    if (must_meet)
        pthread_barrier_wait(&meeting);
    *first = *elements;
}

/* Twice the first element, by way of a workspace as large as `x`. */
static tg_tensor *through_workspace(tg_tensor *x)
{
    tg_c_argument arguments[] = {{TG_PASS_INPUT, .tensor = tg_add(x, x)},
                                 {TG_PASS_OUTPUT, TG_F32, .shape = TG_SHAPE(1)}};
    tg_call_c(graph, (tg_c_function){(tg_c_address)meet}, arguments, TG_COUNT_OF(arguments), true);
    return arguments[1].tensor;
}

static tg_program *program;
static tg_tensor *ones;
static const void *elements_of_ones; /* for other threads, which must leave the graph alone */

static void *run_rows(int64_t rows)
{
    float y = 0;
    tg_buffer input = {(void *)elements_of_ones, TG_F32, TG_SHAPE(rows, WIDTH)};
    tg_status status = tg_program_run(program, &input, &(tg_buffer){&y, TG_F32, TG_SHAPE(1)}, NULL);
    return !status && y == 2 ? program : NULL;
}

typedef enum { BY_PROGRAM, BY_COMPUTED_LENGTH, LAZILY, WAY_COUNT } way;

static void prepare(way how)
{
    ones = data_of(TG_SHAPE(LARGE, WIDTH), 1);
    elements_of_ones = tg_data(ones);
    program = NULL;
    if (how == LAZILY)
        return;
    tg_dim rows = tg_symbol(graph, "rows");
    tg_tensor *x = tg_input(graph, "x", TG_F32, TG_SHAPE(rows, WIDTH));
    if (how == BY_COMPUTED_LENGTH) {
        tg_tensor *count = tg_sum(tg_narrow(x, 1, 0, 1), TG_ALL_AXES, TG_DROP_AXES);
        x = tg_narrow(x, 0, 0, tg_computed_length(tg_cast(count, TG_I64), "count", rows));
    }
    tg_output(graph, "y", through_workspace(x));
    program = tg_compile(graph, NULL);
    ck_assert_msg(program, "%s", tg_graph_error(graph));
}

static void run(int64_t rows)
{
    if (program) {
        ck_assert(run_rows(rows));
        return;
    }
    tg_scope_begin(graph);
    ck_assert_float_eq(first_of(through_workspace(tg_narrow(ones, 0, 0, rows))), 2);
    tg_scope_end(graph);
}

START_TEST(a_large_workspace_is_given_back)
{
    prepare(_i);
    run(1);
    size_t before = heap_bytes();
    run(LARGE);
    ck_assert_int_ge(growth_since(before), LARGE_BYTES / 2);
    for (int i = 0; i < SMALL_RUNS; i++)
        run(1 + i % 2);
    ck_assert_int_lt(growth_since(before), LARGE_BYTES / 8);
    run(LARGE);
    tg_program_free(program);
}
END_TEST

START_TEST(a_workspace_stays_while_sizes_alternate)
{
    prepare(_i);
    run(1);
    size_t before = heap_bytes();
    for (int i = 0; i < SMALL_RUNS; i++) {
        run(i % 100 ? 1 : LARGE);
        ck_assert_int_ge(growth_since(before), LARGE_BYTES / 2);
    }
    tg_program_free(program);
}
END_TEST

static void *run_large(void *unused)
{
    (void)unused;
    return run_rows(LARGE);
}

START_TEST(the_workspaces_of_a_burst_of_calls_are_given_back)
{
    enum { CALLERS = 3 };
    prepare(BY_PROGRAM);
    run(1);
    size_t before = heap_bytes();
    must_meet = true;
    ck_assert(!pthread_barrier_init(&meeting, NULL, CALLERS));
    pthread_t callers[CALLERS];
    for (int i = 0; i < CALLERS; i++)
        ck_assert(!pthread_create(&callers[i], NULL, run_large, NULL));
    for (int i = 0; i < CALLERS; i++) {
        void *succeeded = NULL;
        ck_assert(!pthread_join(callers[i], &succeeded) && succeeded);
    }
    must_meet = false;
    ck_assert_int_ge(growth_since(before), 2 * (int64_t)LARGE_BYTES);
    for (int i = 0; i < SMALL_RUNS; i++)
        run(1);
    ck_assert_int_lt(growth_since(before), LARGE_BYTES / 8);
    tg_program_free(program);
}
END_TEST

static bool is_resident(const char *byte)
{
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    unsigned char state = 0;
    return !mincore((void *)(byte - (uintptr_t)byte % page), page, &state) && state & 1;
}

/* With malloc as it is once a process has freed a large block. */
START_TEST(a_freed_graph_gives_back_the_pages_of_its_tensors)
{
    mallopt(M_MMAP_THRESHOLD, 16 * MIB);
    mallopt(M_TRIM_THRESHOLD, 1024 * MIB);
    mallopt(M_PERTURB, 0); /* or free would write to them again */
    int64_t bytes = _i ? 4 * MIB : MIB;
    tg_graph *own = tg_graph_new(NULL);
    const char *middle = (const char *)tg_data(tg_full(own, TG_U8, TG_SHAPE(bytes), 1)) + bytes / 2;
    ck_assert(is_resident(middle));
    tg_graph_free(own);
    ck_assert(!is_resident(middle));
}
END_TEST

void add_tests(TCase *tests)
{
    use_graph(tests);
    tcase_add_loop_test(tests, code_for_many_row_counts_shares_a_packed_constant, 0,
                        TG_COUNT_OF(matrices));
    tcase_add_test(tests, code_for_many_batches_shares_scaled_filters);
    tcase_add_loop_test(tests, a_shared_value_is_computed_once, 0, 2);
    tcase_add_test(tests, programs_share_packed_weights_and_the_last_frees_them);
    tcase_add_loop_test(tests, a_program_packs_the_weights_of_its_time, 0, 2);
    tcase_add_loop_test(tests, a_constant_takes_its_packed_form_and_code_with_it, 0,
                        TG_COUNT_OF(matrices));
    tcase_add_test(tests, a_borrowed_constant_is_given_back_with_its_last_user);
    tcase_add_test(tests, a_value_stays_shared_while_many_others_come_and_go);
    tcase_add_test(tests, packed_forms_count_towards_the_bound_of_the_cache);
    tcase_add_loop_test(tests, a_large_workspace_is_given_back, 0, WAY_COUNT);
    tcase_add_loop_test(tests, a_workspace_stays_while_sizes_alternate, 0, WAY_COUNT);
    tcase_add_test(tests, the_workspaces_of_a_burst_of_calls_are_given_back);
    tcase_add_loop_test(tests, a_freed_graph_gives_back_the_pages_of_its_tensors, 0, 2);
}
