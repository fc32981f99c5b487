/* Random operators draw anew in each step of a loop and in each run. */
#include "folder.h"
#include "formats/models.h"
#include "support/vec.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

/* f64 draws have 53 bits, so two are never equal by chance. */
static void add_draw(const char *shape, const char *output, bool has_seed)
{
    add_node("RandomUniform", "", output);
    with_ints("shape", shape);
    with_int("dtype", ONNX_TYPE(DOUBLE));
    if (has_seed)
        with_real("seed", 7);
}

static int ascending(const void *a, const void *b)
{
    double x = *(const double *)a, y = *(const double *)b;
    return (x > y) - (x < y);
}

static int64_t distinct_count(const double *draws, int64_t count)
{
    double *sorted = memcpy(new_numbers(count), draws, (size_t)count * sizeof *draws);
    qsort(sorted, (size_t)count, sizeof *sorted, ascending);
    int64_t distinct = count > 0;
    for (int64_t i = 1; i < count; i++)
        distinct += sorted[i] != sorted[i - 1];
    return distinct;
}

static void check_all_differ(tg_tensor *draws, int64_t count)
{
    ck_assert_int_eq(tg_element_count(draws), count);
    ck_assert_int_eq(distinct_count(numbers_of(draws).at, count), count);
    CHECK_NUMBERS(draws, numbers_of(draws), 0);
}

START_TEST(each_step_of_a_scan_draws_anew)
{
    bool has_samples = _i / 2;
    new_model(has_samples ? 8 : 16);
    add_floats("x", has_samples ? "2 5 3" : "10 3", "");
    begin_body();
    add_node("RandomUniformLike", "row", "draw");
    with_int("dtype", ONNX_TYPE(DOUBLE));
    if (_i % 2)
        with_real("seed", 7);
    TgOnnx__GraphProto *body = end_body("row", "draw");
    add_node("Scan", has_samples ? "- x" : "x", "y");
    with_graph("body", body);
    with_int("num_scan_inputs", 1);
    check_all_differ(import_output("y"), 30);
}
END_TEST

START_TEST(each_step_of_an_unrolled_loop_draws_anew)
{
    new_model(16);
    add_integers("count", "", "4");
    add_draw("3", "first", false);
    begin_body();
    add_draw("3", "draw", _i);
    add_node("Concat", "so_far draw", "longer");
    with_int("axis", 0);
    TgOnnx__GraphProto *body = end_body("step goes_on so_far", "goes_on longer");
    add_node("Loop", "count - first", "y");
    with_graph("body", body);
    check_all_differ(import_output("y"), 15);
}
END_TEST

START_TEST(each_item_of_a_mapped_sequence_draws_anew)
{
    new_model(17);
    add_floats("x", "4", "");
    add_node("SplitToSequence", "x", "items");
    begin_body();
    add_draw("3", "draw", true);
    TgOnnx__GraphProto *body = end_body("item", "draw");
    add_node("SequenceMap", "items", "draws");
    with_graph("body", body);
    add_node("ConcatFromSequence", "draws", "y");
    with_int("axis", 0);
    check_all_differ(import_output("y"), 12);
}
END_TEST

static tg_program *compile(void)
{
    tg_program *program = tg_compile(graph, NULL);
    ck_assert_msg(program, "%s", tg_graph_error(graph));
    return program;
}

enum { THREADS = 4, RUNS = 50, WIDTH = 2, DRAWS = THREADS * RUNS * WIDTH };

/* One thread's runs of a model whose output is f64[WIDTH], as a program or else as an object. */
typedef struct {
    tg_program *program;
    size_t (*workspace_bytes)(const void *args, int threads);
    int (*run)(const void *args, void *workspace, const tg_threads *threads);
    double *draws;
    int failures;
} runner;

static void *run_many_times(void *data)
{
    runner *r = data;
    for (double *y = r->draws; y < r->draws + (ptrdiff_t)RUNS * WIDTH; y += WIDTH) {
        if (r->program) {
            tg_buffer output = {y, TG_F64, TG_SHAPE(WIDTH)};
            r->failures += tg_program_run(r->program, NULL, &output, NULL) != TG_OK;
            continue;
        }
        void *workspace = aligned_alloc(64, (r->workspace_bytes(&y, 1) / 64 + 1) * 64);
        r->failures += r->run(&y, workspace, NULL) != 0;
        free(workspace);
    }
    return NULL;
}

static int64_t distinct_draws_on_threads(runner model)
{
    double *draws = new_numbers(DRAWS);
    runner runners[THREADS];
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++) {
        runners[i] = model;
        runners[i].draws = draws + (ptrdiff_t)i * RUNS * WIDTH;
        ck_assert_int_eq(pthread_create(&threads[i], NULL, run_many_times, &runners[i]), 0);
    }
    for (int i = 0; i < THREADS; i++) {
        pthread_join(threads[i], NULL);
        ck_assert_int_eq(runners[i].failures, 0);
    }
    return distinct_count(draws, DRAWS);
}

enum { UNSEEDED, SEEDED, KEYED, WAYS };

static void import_draws(int way)
{
    new_model(16);
    add_draw("2", "y", way == SEEDED);
    add_output("y");
    tg_onnx_options options = {.random_key = way == KEYED ? tg_random_key(graph, 3) : NULL};
    ck_assert_int_eq(import_model(&options), TG_OK);
}

START_TEST(each_run_of_a_program_draws_anew_without_a_seed_or_key)
{
    import_draws(_i);
    tg_program *program = compile();
    ck_assert_int_eq(distinct_draws_on_threads((runner){program}), _i == UNSEEDED ? DRAWS : WIDTH);
    tg_error error;
    ck_assert_msg(tg_program_check(program, NULL, NULL, &error) == TG_OK, "%s", error.message);
    tg_program_free(program);
}
END_TEST

START_TEST(each_run_of_an_object_draws_anew_without_a_seed_or_key)
{
    import_draws(_i);
    ck_assert_msg(!tg_write_object(graph, "net.o", NULL), "%s", tg_graph_error(graph));
    shell("cc -shared -nostdlib -Wl,--no-undefined -o net.so net.o");
    void *library = dlopen("./net.so", RTLD_NOW);
    ck_assert_msg(library, "%s", dlerror());
    runner object = {NULL, dlsym(library, "net_workspace_bytes"), dlsym(library, "net_run")};
    ck_assert_int_eq(distinct_draws_on_threads(object), _i == UNSEEDED ? DRAWS : WIDTH);
    dlclose(library);
}
END_TEST

/* A history that holds far more than its result is otherwise computed early, to free it. */
START_TEST(what_follows_from_a_draw_waits_for_its_program)
{
    import_draws(UNSEEDED);
    tg_tensor *x = tg_graph_find_output(graph, "y");
    for (int i = 0; i < 8; i++) {
        tg_tensor *zeros =
            tg_from_data(graph, TG_F64, TG_SHAPE(1 << 16, WIDTH), new_numbers(WIDTH << 16));
        tg_tensor *terms = tg_add(x, zeros);
        tg_release(zeros);
        if (i)
            tg_release(x);
        x = tg_max(terms, TG_AXES(0), TG_DROP_AXES);
        tg_release(terms);
    }
    tg_output(graph, "z", x);
    tg_program *program = tg_compile(
        graph, &(tg_compile_options){.outputs = (const char *[]){"z"}, .output_count = 1});
    ck_assert_msg(program, "%s", tg_graph_error(graph));
    ck_assert_int_eq(distinct_draws_on_threads((runner){program}), DRAWS);
    tg_program_free(program);
}
END_TEST

START_TEST(lazy_outputs_see_the_same_draws)
{
    new_model(16);
    add_draw("5", "draws", false);
    add_output("draws");
    add_node("Neg", "draws", "y");
    tg_tensor *y = import_output("y");
    ck_assert_int_eq(tg_realize(y), TG_OK);
    CHECK_NUMBERS(tg_graph_find_output(graph, "draws"), numbers_of(tg_neg(y)), 0);
}
END_TEST

/* y holds the draws of a loop that goes on while they are below `limit`. */
static void add_loop_until_a_large_draw(void)
{
    add_node("Less", "limit one", "starts");
    begin_body();
    add_draw("1", "draw", false);
    add_cast("draw", "narrow", ONNX_TYPE(FLOAT));
    add_node("Less", "narrow limit", "is_small");
    TgOnnx__GraphProto *body = end_body("step goes_on", "is_small narrow");
    add_floats("one", "", "1");
    add_node("Loop", "- starts", "y");
    with_graph("body", body);
    add_output("y");
}

static void check_only_the_last_is_large(const float *draws, int64_t count)
{
    ck_assert_int_gt(count, 0);
    for (int64_t i = 0; i < count; i++)
        ck_assert((draws[i] < 0.75F) == (i < count - 1));
}

START_TEST(a_loop_is_counted_by_the_draws_that_it_gives)
{
    new_model(16);
    add_floats("limit", "", "0.75");
    add_input("unused", ONNX_TYPE(FLOAT), "");
    add_loop_until_a_large_draw();
    ck_assert_msg(import_model(NULL) == TG_OK, "%s", tg_graph_error(graph));
    tg_program *program = compile();
    double lengths[RUNS];
    for (int run = 0; run < RUNS; run++) {
        tg_buffer unused = {&(float){}, TG_F32}, y;
        ck_assert_int_eq(tg_program_produce(program, &unused, &y, NULL), TG_OK);
        check_only_the_last_is_large(y.data, y.shape.at[0]);
        lengths[run] = (double)y.shape.at[0];
        free(y.data);
    }
    ck_assert_int_gt(distinct_count(lengths, RUNS), 1);
    tg_program_free(program);
}
END_TEST

START_TEST(a_model_that_is_fed_data_has_its_random_lengths_at_once)
{
    new_model(16);
    add_input("limit", ONNX_TYPE(FLOAT), "");
    add_loop_until_a_large_draw();
    tg_onnx_known_input fed = {"limit", .tensor = tg_scalar(graph, TG_F32, 0.75)};
    ck_assert_int_eq(import_model(&(tg_onnx_options){.inputs = &fed, .input_count = 1}), TG_OK);
    tg_tensor *y = tg_graph_find_output(graph, "y");
    check_only_the_last_is_large(tg_data(y), tg_length(y, 0));
}
END_TEST

void add_tests(TCase *tests)
{
    use_graph(tests);
    use_folder(tests);
    tcase_add_loop_test(tests, each_step_of_a_scan_draws_anew, 0, 4);
    tcase_add_loop_test(tests, each_step_of_an_unrolled_loop_draws_anew, 0, 2);
    tcase_add_test(tests, each_item_of_a_mapped_sequence_draws_anew);
    tcase_add_loop_test(tests, each_run_of_a_program_draws_anew_without_a_seed_or_key, 0, WAYS);
    tcase_add_loop_test(tests, each_run_of_an_object_draws_anew_without_a_seed_or_key, 0, WAYS);
    tcase_add_test(tests, what_follows_from_a_draw_waits_for_its_program);
    tcase_add_test(tests, lazy_outputs_see_the_same_draws);
    tcase_add_test(tests, a_loop_is_counted_by_the_draws_that_it_gives);
    tcase_add_test(tests, a_model_that_is_fed_data_has_its_random_lengths_at_once);
}
