#include "api/code_cache.h"
#include "heap.h"
#include "tensors.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum { LONG_RUN = 100000 };

START_TEST(new_data_and_scalars_compile_nothing)
{
    for (int i = 0; i < 5; i++) {
        tg_tensor *x = tg_affine(VECTOR(TG_F32, i, 1), i, 0.5);
        tg_tensor *total =
            tg_sum(tg_add(x, tg_full(graph, TG_F32, TG_SHAPE(2), i)), TG_ALL_AXES, TG_DROP_AXES);
        ck_assert_double_eq(tg_item(total), i * i + 3 * i + 1);
    }
    ck_assert_int_eq(tg_graph_compilations(graph), 1);
}
END_TEST

START_TEST(code_is_told_apart_by_types_wiring_and_constants)
{
    ck_assert_double_eq(tg_item(tg_mul_scalar(tg_cast(VECTOR(TG_I32, -10), TG_F32), 2)), -20);
    ck_assert_double_eq(tg_item(tg_mul_scalar(tg_cast(VECTOR(TG_U8, 200), TG_F32), 2)), 400);

    tg_tensor *a = VECTOR(TG_F32, 5), *b = VECTOR(TG_F32, 3);
    ck_assert_double_eq(tg_item(tg_mul(tg_sub(a, b), a)), 10);
    ck_assert_double_eq(tg_item(tg_mul(tg_sub(a, b), b)), 6);

    for (int i = 0; i < 3; i++) {
        tg_scope_begin(graph);
        tg_tensor *constant = tg_constant(graph, TG_F32, TG_SHAPE(1), &(float){(float)i});
        ck_assert_double_eq(tg_item(tg_add(a, constant)), 5 + i);
        ck_assert_double_eq(tg_item(tg_add(b, constant)), 3 + i);
        tg_scope_end(graph);
    }
    ck_assert_int_eq(tg_graph_compilations(graph), 4 + 3);
}
END_TEST

START_TEST(tensors_realized_together_compile_once)
{
    tg_tensor *x = VECTOR(TG_F32, 4), *root = tg_sqrt(x), *all[] = {tg_neg(root), root, x, root};
    ck_assert_int_eq(tg_realize_all(all, 4), TG_OK);
    ck_assert_double_eq(tg_item(all[0]), -2);
    ck_assert_double_eq(tg_item(root), 2);
    ck_assert_int_eq(tg_graph_compilations(graph), 1);
}
END_TEST

START_TEST(an_interpreting_graph_compiles_nothing)
{
    tg_graph *slow = tg_graph_new(&(tg_graph_options){.interpret = true});
    ck_assert_double_eq(tg_item(tg_sqrt(tg_scalar(slow, TG_F64, 9))), 3);
    ck_assert_int_eq(tg_graph_compilations(slow), 0);
    tg_graph_free(slow);
}
END_TEST

static void add_one(tg_tensor *x, int times)
{
    tg_tensor *one = tg_scalar_like(x, 1);
    for (int i = 0; i < times; i++)
        tg_add_(x, one);
}

START_TEST(a_full_cache_gives_up_its_oldest_code)
{
    enum { COUNT = TG_CODE_CACHE_SIZE + 2, EVICTED = 3 };
    tg_tensor *x = VECTOR(TG_F32, 1), *constants[COUNT];
    static const float weights[256];
    for (int i = 0; i < COUNT; i++) {
        constants[i] = tg_constant(graph, TG_F32, TG_SHAPE(256), weights);
        ck_assert_int_eq(tg_realize(tg_neg(x)), TG_OK);
        ck_assert_int_eq(tg_realize(tg_add(x, constants[i])), TG_OK);
    }
    ck_assert_int_eq(tg_realize(tg_add(x, constants[EVICTED])), TG_OK);
    ck_assert_int_eq(tg_graph_compilations(graph), 1 + COUNT);
    ck_assert_int_eq(tg_realize(tg_add(x, constants[EVICTED - 1])), TG_OK);
    ck_assert_int_eq(tg_graph_compilations(graph), 1 + COUNT + 1);
}
END_TEST

static size_t dumped_size(tg_tensor *x)
{
    tg_output(graph, "x", x);
    char *text = tg_dump(graph, TG_DUMP_IR, "input", NULL);
    size_t size = text ? strlen(text) : 0;
    free(text);
    return size;
}

static void *use_deep_graphs(void *result)
{
    tg_tensor *sum = tg_scalar(graph, TG_F32, 0);
    tg_tensor *unused = tg_input(graph, "unused", TG_F32, TG_SCALAR_SHAPE);
    add_one(sum, LONG_RUN);
    *(double *)result = tg_item(sum);

    add_one(unused, LONG_RUN);
    ck_assert_uint_gt(dumped_size(unused), LONG_RUN * strlen("add"));

    tg_scope_begin(graph);
    tg_tensor *view = unused;
    for (int i = 0; i < LONG_RUN; i++)
        view = tg_flatten(view);
    tg_neg_(tg_neg_(view));
    tg_scope_end(graph);
    tg_graph_free(graph);
    graph = tg_graph_new(NULL);
    return NULL;
}

START_TEST(deep_graphs_need_little_stack)
{
    graph->options.interpret = _i;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 256 << 10);
    pthread_t thread;
    double result = 0;
    ck_assert_int_eq(pthread_create(&thread, &attributes, use_deep_graphs, &result), 0);
    pthread_join(thread, NULL);
    pthread_attr_destroy(&attributes);
    ck_assert_double_eq(result, LONG_RUN);
}
END_TEST

static void run_steps(tg_tensor *state, int first, int end)
{
    for (int step = first; step < end; step++) {
        tg_scope_begin(graph);
        tg_tensor *row = tg_reshape(state, TG_SHAPE(1, -1));
        tg_add_scalar_(row, step);
        const double *sums = tg_data(state);
        if (!sums || sums[0] != 0.5 * step * (step + 1))
            ck_abort_msg("step %d: %s", step, tg_graph_error(graph));
        tg_scope_end(graph);
    }
}

START_TEST(a_long_loop_runs_in_constant_memory)
{
    tg_tensor *state = VECTOR(TG_F64, 0, 0, 0);
    run_steps(state, 0, 10);
    size_t in_graph = graph->arena.total + graph->ir.arena.total, in_heap = heap_bytes();
    run_steps(state, 10, LONG_RUN);
    size_t heap_after = heap_bytes();
    ck_assert_uint_eq(graph->arena.total + graph->ir.arena.total, in_graph);
    ck_assert_uint_le(heap_after, in_heap + 4096);
    ck_assert_int_eq(tg_graph_compilations(graph), 1);
}
END_TEST

START_TEST(a_loop_that_reads_only_its_loss_stops_compiling)
{
    tg_tensor *x = tg_require_grad(VECTOR(TG_F64, 1, 2, 2));
    int64_t early_compilations = 0;
    for (int step = 0; step < 30; step++) {
        tg_scope_begin(graph);
        tg_tensor *loss = tg_sum(tg_square(x), TG_ALL_AXES, TG_DROP_AXES);
        tg_sub_(x, tg_mul_scalar(tg_grad(loss, x), 0.25));
        ck_assert_double_eq(tg_item(loss), 9.0 / (double)(INT64_C(1) << 2 * step));
        tg_scope_end(graph);
        if (step == 3)
            early_compilations = tg_graph_compilations(graph);
    }
    ck_assert_int_eq(tg_graph_compilations(graph), early_compilations);
}
END_TEST

/* The second read keeps the write as well, which nothing needs by then. */
START_TEST(a_write_to_a_released_tensor_goes_with_its_last_reader)
{
    enum { LENGTH = 1 << 16, STEPS = 50 };
    tg_tensor *data = counting_tensor(TG_F32, TG_SHAPE(LENGTH));
    size_t settled = 0;
    for (int step = 0; step < STEPS; step++) {
        tg_scope_begin(graph);
        tg_tensor *x = tg_add_scalar_(tg_neg(data), LENGTH);
        tg_tensor *least = tg_min(x, TG_ALL_AXES, TG_DROP_AXES);
        tg_tensor *most = tg_max(x, TG_ALL_AXES, TG_DROP_AXES);
        tg_release(x);
        ck_assert_double_eq(tg_item(least), 1);
        ck_assert_double_eq(tg_item(most), LENGTH);
        tg_scope_end(graph);
        settled = step ? settled : heap_bytes();
    }
    ck_assert_uint_lt(heap_bytes(), settled + LENGTH * sizeof(float));
}
END_TEST

typedef enum {
    NEW_BOUNDS,
    NEW_SHAPES,
    NEW_SLOPES,
    CALL_ERRORS,
    READ_ERRORS,
    NOVELTY_COUNT
} novelty;

static void record_something_new(novelty kind, tg_tensor *x, int step)
{
    tg_tensor *made = NULL;
    if (kind == NEW_BOUNDS)
        made = tg_narrow(tg_broadcast_to(x, TG_SHAPE(LONG_RUN, 2)), 0, step, 1);
    else if (kind == NEW_SHAPES)
        made = tg_grad(tg_sum(tg_broadcast_to(x, TG_SHAPE(step, 2)), TG_ALL_AXES, TG_DROP_AXES), x);
    else if (kind == NEW_SLOPES)
        made = tg_leaky_relu(x, 1.0 / (step + 1));
    else if (kind == CALL_ERRORS)
        made = tg_reshape(x, TG_SHAPE(step + 3));
    else
        made = tg_item(x) > 0 ? x : NULL;
    if (!made != (kind >= CALL_ERRORS))
        ck_abort_msg("step %d: %s", step, tg_graph_error(graph));
    if (!made)
        tg_graph_clear_error(graph);
}

/* Pending values, views, history for gradients and code all outlast what is forgotten. */
START_TEST(ever_new_calls_and_errors_are_forgotten)
{
    tg_tensor *x = tg_require_grad(VECTOR(TG_F32, 1, 2)), *base = VECTOR(TG_F32, 3, 4);
    tg_tensor *column = tg_unsqueeze(base, 1), *pending = tg_mul_scalar(base, 2);
    tg_tensor *realized = tg_sum(tg_square(x), TG_ALL_AXES, TG_DROP_AXES);
    ck_assert_double_eq(tg_item(realized), 5);
    const char *text = tg_dim_text(graph, 12);
    size_t at_first = heap_bytes(), most = at_first;
    for (int step = 0; step < LONG_RUN; step++) {
        tg_scope_begin(graph);
        record_something_new(_i, x, step);
        tg_scope_end(graph);
        if (step % 100 == 0 && heap_bytes() > most)
            most = heap_bytes();
    }
    ck_assert_uint_lt(most - at_first, 5 << 20);
    ck_assert_double_eq(tg_item(tg_sum(tg_square(x), TG_ALL_AXES, TG_DROP_AXES)), 5);
    ck_assert_int_eq(tg_graph_compilations(graph), 1);
    CHECK_TENSOR(tg_grad(realized, x), "f32[2]", 2, 4);
    CHECK_TENSOR(tg_neg_(column), "f32[2,1]", -3, -4);
    CHECK_TENSOR(pending, "f32[2]", 6, 8);
    ck_assert_str_eq(text, "12");
}
END_TEST

START_TEST(the_parts_of_a_program_outlast_what_is_forgotten)
{
    tg_dim rows = tg_symbol(graph, "rows"), twice = tg_dim_mul(graph, rows, 2);
    tg_tensor *batch = tg_input(graph, "batch", TG_F32, TG_SHAPE(rows, 2));
    tg_tensor *total = tg_input(graph, "total", TG_F32, TG_SCALAR_SHAPE);
    tg_tensor *normal = tg_batch_norm_training(batch, NULL, NULL, NULL, NULL, 0.1, 0);
    tg_output_state(graph, "total", tg_add(total, tg_sum(batch, TG_ALL_AXES, TG_DROP_AXES)));
    tg_tensor *x = VECTOR(TG_F32, 1, 2);
    heap_growth();
    for (int step = 0; step < LONG_RUN; step++) {
        tg_scope_begin(graph);
        record_something_new(NEW_BOUNDS, x, step);
        tg_scope_end(graph);
        if (step % 100 == 0)
            heap_growth();
    }
    ck_assert_uint_lt(heap_growth(), 5 << 20);
    ck_assert_int_eq(tg_dim_add(graph, rows, rows), twice);
    tg_output(graph, "y", tg_reshape(normal, TG_SHAPE(twice)));
    tg_program *program = tg_compile(graph, NULL);
    ck_assert_msg(program, "%s", tg_graph_error(graph));

    float elements[] = {1, 8, 3, 4}, sum = 1, y[4];
    tg_buffer inputs[] = {{elements, TG_F32, TG_SHAPE(2, 2)}, {&sum, TG_F32}};
    tg_buffer outputs[] = {inputs[1], {y, TG_F32, TG_SHAPE(4)}};
    ck_assert_int_eq(tg_program_run(program, inputs, outputs, NULL), TG_OK);
    ck_assert_float_eq(sum, 17);
    ck_assert_float_eq_tol(y[3], -1, 1e-6);
    inputs[0].shape = TG_SHAPE(1, 2);
    outputs[1].shape = TG_SHAPE(2);
    tg_error error;
    ck_assert_int_eq(tg_program_run(program, inputs, outputs, &error), TG_ERR_SHAPE);
    ck_assert_msg(strstr(error.message, "more than one value"), "%s", error.message);
    tg_program_free(program);
}
END_TEST

void add_tests(TCase *tests)
{
    use_graph(tests);
    tcase_add_loop_test(tests, deep_graphs_need_little_stack, 0, 2);
    tcase_add_test(tests, new_data_and_scalars_compile_nothing);
    tcase_add_test(tests, code_is_told_apart_by_types_wiring_and_constants);
    tcase_add_test(tests, tensors_realized_together_compile_once);
    tcase_add_test(tests, an_interpreting_graph_compiles_nothing);
    tcase_add_test(tests, a_full_cache_gives_up_its_oldest_code);
    tcase_add_test(tests, a_loop_that_reads_only_its_loss_stops_compiling);
    tcase_add_test(tests, a_write_to_a_released_tensor_goes_with_its_last_reader);
    tcase_add_loop_test(tests, ever_new_calls_and_errors_are_forgotten, 0, NOVELTY_COUNT);
    tcase_add_test(tests, the_parts_of_a_program_outlast_what_is_forgotten);
    tcase_add_test(tests, a_long_loop_runs_in_constant_memory);
}
