#include "objects.h"

typedef struct {
    int64_t rows;
    const float *x;
    float *y;
    const void *weights;
} net_args;

START_TEST(an_object_gives_the_bits_of_the_jit_on_any_threads)
{
    tg_graph *g = new_network(3);
    tg_compile_options native = bounded;
    native.cpu = "native";
    void *library = load_object(g, &native);
    tg_program *program = compile_or_fail(g, &bounded);

    int calls = 0;
    tg_threads *two = tg_threads_new(2), *five = tg_threads_new(5),
               reverse = {run_in_reverse, &calls, 4};
    const tg_threads *hooks[] = {NULL, two, five, &reverse};
    float *x = random_floats(MOST_ROWS * WIDTH);
    for (int64_t rows = MOST_ROWS; rows > 0; rows /= 4) {
        float *expected = network_output(tg_program_run, program, x, rows);
        for (int i = 0; i < 4; i++) {
            float *y = random_floats(rows * WIDTH);
            ck_assert_int_eq(run_guarded(library, &(net_args){rows, x, y}, hooks[i]), 0);
            ck_assert_mem_eq(y, expected, (size_t)rows * WIDTH * sizeof *y);
            free(y);
        }
        free(expected);
    }
    ck_assert_int_gt(calls, 0);

    const char *(*error)(int) = dlsym(library, "net_error");
    ck_assert_str_eq(error(run_guarded(library, &(net_args){}, two)),
                     "dimension rows must be at least 1");
    ck_assert_str_eq(error(run_guarded(library, &(net_args){MOST_ROWS + 1}, NULL)),
                     "dimension rows must be at most 300");
    ck_assert_int_ne(run_guarded(library, &(net_args){INT64_MIN}, NULL), 0);
    ck_assert_str_eq(error(-1), "unknown error code");
    ck_assert_str_eq(error(1000), "unknown error code");

    free(x);
    dlclose(library);
    tg_threads_free(two);
    tg_threads_free(five);
    tg_program_free(program);
    tg_graph_free(g);
}
END_TEST

static const char two_models[] =
    "#include \"lookup.h\"\n"
    "#include \"net.h\"\n"
    "#include <string.h>\n"
    "static _Alignas(64) char workspace[LOOKUP_WORKSPACE_BYTES + NET_WORKSPACE_BYTES];\n"
    "int main(void) {\n"
    "    int64_t indices[] = {2, 0};\n"
    "    float found[2], x[72] = {0}, y[72];\n"
    "    lookup_args lookup = {.indices = indices, .found = found};\n"
    "    if (lookup_run(&lookup, workspace, NULL) || found[0] != 30 || found[1] != 10) return 1;\n"
    "    indices[1] = 3;\n"
    "    if (!strstr(lookup_error(lookup_run(&lookup, workspace, NULL)), \"index\")) return 2;\n"
    "    net_args net = {.rows = 300, .x = x, .y = y};\n"
    "    if (net_workspace_bytes(&net, 1) > NET_WORKSPACE_BYTES) return 3;\n"
    "    net.rows = 1;\n"
    "    return net_run(&net, workspace, NULL);\n"
    "}\n";

START_TEST(two_models_link_into_one_static_program)
{
    tg_graph *network = new_network(1), *g = tg_graph_new(NULL);
    tg_tensor *table = tg_constant(g, TG_F32, TG_SHAPE(3), (float[]){10, 20, 30});
    tg_output(g, "found", tg_take(table, tg_input(g, "indices", TG_I64, TG_SHAPE(2)), 0));
    write_object(g, "lookup.o", NULL);
    write_object(network, "net.o", &bounded);
    run_program(two_models, "lookup.o");
    tg_graph_free(network);
    tg_graph_free(g);
}
END_TEST

/* The two lookups share a kernel. The second table is large enough for a section of its own. */
static tg_graph *new_lookups(void)
{
    enum { ROWS = 1 << 19 };
    static float large[ROWS];
    large[ROWS - 1] = 5;
    tg_graph *g = tg_graph_new(NULL);
    tg_tensor *small = tg_take(tg_constant(g, TG_F32, TG_SHAPE(3), (float[]){10, 20, 30}),
                               tg_input(g, "i", TG_I64, TG_SHAPE(1)), 0);
    tg_tensor *j = tg_input(g, "j", TG_I64, TG_SHAPE(1));
    tg_output(g, "y", tg_add(small, tg_take(tg_constant(g, TG_F32, TG_SHAPE(ROWS), large), j, 0)));
    return g;
}

START_TEST(a_range_error_names_its_operation)
{
    tg_graph *g = new_lookups();
    void *library = load_object(g, NULL);
    int64_t good = 2, bad = INT32_MAX;
    float y;
    ck_assert_str_eq(message_of_run(library, (void *[]){&bad, &good, &y}),
                     "gather of f32[3]: an index in the data is outside its axis");
    ck_assert_str_eq(message_of_run(library, (void *[]){&good, &bad, &y}),
                     "gather of f32[524288]: an index in the data is outside its axis");
    dlclose(library);
    tg_graph_free(g);
}
END_TEST

START_TEST(a_large_table_lies_apart_from_the_weights)
{
    tg_graph *g = new_lookups();
    void *library = load_object(g, NULL);
    shell("size -A net.o | grep -q '^.lrodata.tgraph  *2097152 '");
    int64_t i = 1, j = -1;
    float y = 0;
    ck_assert_str_eq(message_of_run(library, (void *[]){&i, &j, &y}), "success");
    ck_assert_float_eq(y, 25);
    dlclose(library);
    tg_graph_free(g);
}
END_TEST

static char *read_weights(const char *path)
{
    enum { ROOM = 1 << 20 };
    FILE *file = fopen(path, "r");
    char *bytes = aligned_alloc(64, ROOM);
    ck_assert(file && bytes && fread(bytes, 1, ROOM, file) && feof(file) && !fclose(file));
    return bytes;
}

START_TEST(a_run_takes_only_the_file_of_weights_that_was_written_with_it)
{
    tg_graph *other = new_network(1), *g = new_network(1);
    tg_compile_options options = bounded;
    options.weights = "other.weights";
    write_object(other, "other.o", &options);
    options.weights = "net.weights";
    void *library = load_object(g, &options);
    shell("grep -qx \"#define NET_WEIGHTS_BYTES $(stat -c %s net.weights)\" net.h");

    tg_program *program = compile_or_fail(g, NULL);
    float *x = random_floats(WIDTH), y[WIDTH];
    float *expected = network_output(tg_program_interpret, program, x, 1);
    char *own = read_weights("net.weights"), *foreign = read_weights("other.weights");
    ck_assert_str_eq(message_of_run(library, &(net_args){1, x, y, own}), "success");
    ck_assert_double_le(largest_difference(y, expected, WIDTH), 1e-6);

    ck_assert_str_eq(message_of_run(library, &(net_args){1, x, y}), "the weights are NULL");
    ck_assert_str_eq(message_of_run(library, &(net_args){1, x, y, x}),
                     "the weights are not a file of tgraph's");
    ck_assert_str_eq(message_of_run(library, &(net_args){1, x, y, foreign}),
                     "the file of weights was not written with this object");
    own[8]++;
    ck_assert_str_eq(message_of_run(library, &(net_args){1, x, y, own}),
                     "the file of weights has another version of the format");

    free(x);
    free(expected);
    free(own);
    free(foreign);
    dlclose(library);
    tg_program_free(program);
    tg_graph_free(g);
    tg_graph_free(other);
}
END_TEST

START_TEST(a_computed_length_is_reported_and_held_to_its_bound)
{
    tg_graph *g = tg_graph_new(NULL);
    tg_dim count = tg_computed_length(tg_input(g, "n", TG_I64, (tg_shape){}), "count", 4);
    tg_output(g, "y", tg_neg(tg_narrow(tg_input(g, "x", TG_F32, TG_SHAPE(8)), 0, 0, count)));
    write_object(g, "net.o", NULL);
    run_program("#include \"net.h\"\n"
                "#include <string.h>\n"
                "static _Alignas(64) char workspace[NET_WORKSPACE_BYTES];\n"
                "int main(void) {\n"
                "    int64_t n = 3, count = 0;\n"
                "    float x[8] = {1, 2, 3, 4, 5}, y[5] = {0};\n"
                "    net_args args = {.n = &n, .x = x, .y = y};\n"
                "    if (net_run(&args, workspace, NULL) || y[2] != -3 || y[3]) return 1;\n"
                "    args.count = &count;\n"
                "    if (net_run(&args, workspace, NULL) || count != 3) return 2;\n"
                "    n = 5;\n"
                "    const char *error = net_error(net_run(&args, workspace, NULL));\n"
                "    return strcmp(error, \"dimension count must be at most 4\") || y[4];\n"
                "}\n",
                "");
    tg_graph_free(g);
}
END_TEST

START_TEST(a_c_function_may_have_a_name_that_the_object_uses_inside)
{
    tg_graph *g = tg_graph_new(NULL);
    tg_tensor *x = tg_input(g, "x", TG_F32, TG_SHAPE(2));
    tg_output(g, "y", tg_apply_c(x, &(tg_c_kernel){TG_F32, {.name = "run"}}));
    write_object(g, "net.o", NULL);
    run_program(
        "#include \"net.h\"\n"
        "static _Alignas(64) char workspace[NET_WORKSPACE_BYTES];\n"
        "float run(float x) { return x + 1; }\n"
        "int main(void) {\n"
        "    float x[] = {1, 2}, y[2];\n"
        "    return net_run(&(net_args){x, y}, workspace, NULL) || y[0] != 2 || y[1] != 3;\n"
        "}\n",
        "");
    tg_graph_free(g);
}
END_TEST

START_TEST(any_names_give_a_header_that_compiles_as_c_and_cpp)
{
    static const char *const names[] = {
        "a.b",   "a_b",   "a b",      "a_b_2",   "int",    "int_",      "class",
        "0",     "_",     "__LINE__", "*/ x",    "/* y",   "z\\",       "?\?/",
        "\n#if", "größe", "SIZE_MAX", "int64_t", "linux",  "NULL",      "%s%n",
        "\xff",  "batch", "bool",     "nullptr", "typeof", "constexpr", "co_await",
    };
    tg_graph *g = tg_graph_new(NULL);
    tg_dim batch = tg_bounded_symbol(g, "batch", 1, 2);
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        tg_output(g, names[i], tg_input(g, names[i], i % 2 ? TG_I64 : TG_BOOL, TG_SHAPE(batch)));
    write_object(g, "3d model*.v2.o", NULL);

    write_text("use.c", "#include \"3d model*.v2.h\"\n"
                        "#include \"3d model*.v2.h\"\n"
                        "int main(void) {\n"
                        "    static model_3d_model_v2_args args;\n"
                        "    const int64_t *kept = args.a_b, *also_kept = args.a_b_2;\n"
                        "    return !model_3d_model_v2_run(&args, 0, 0) || kept != also_kept;\n"
                        "}\n");
    shell("for std in c11 gnu23; do cc -std=$std " STRICTLY "use.c 3d*.o && ./a.out || exit; done");
    shell("for std in c++17 gnu++26; do "
          "c++ -std=$std " STRICTLY "-x c++ use.c -x none 3d*.o && ./a.out || exit; done");
    tg_graph_free(g);
}
END_TEST

START_TEST(the_same_graph_gives_the_same_files)
{
    shell("mkdir first second");
    for (int i = 0; i < 2; i++) {
        random_seed(1);
        tg_graph *g = new_network(2);
        write_object(g, i ? "second/net.o" : "first/net.o", &bounded);
        tg_compile_options options = bounded;
        options.weights = i ? "second/weights" : "first/weights";
        write_object(g, i ? "second/small.o" : "first/small.o", &options);
        tg_graph_free(g);
    }
    shell("diff -r first second");
}
END_TEST

static void expect_refusal(tg_graph *g, const char *path, const tg_compile_options *options,
                           tg_status status, const char *cause)
{
    ck_assert_int_eq(tg_write_object(g, path, options), status);
    ck_assert_msg(strstr(tg_graph_error(g), cause), "%s", tg_graph_error(g));
    tg_graph_clear_error(g);
    shell("test -z \"$(ls -A)\"");
}

START_TEST(a_refusal_leaves_no_file)
{
    tg_graph *g = new_network(1);
    expect_refusal(g, "net.o", NULL, TG_ERR_ARG, "an upper bound for dimension rows");
    expect_refusal(g, "net.h", &bounded, TG_ERR_ARG, "must end in .o");
    expect_refusal(g, NULL, &bounded, TG_ERR_ARG, "must end in .o");
    expect_refusal(g, "absent/net.o", &bounded, TG_ERR_IO, "absent/net.o");
    expect_refusal(g, "net.o", &(tg_compile_options){.cpu = "abacus"}, TG_ERR_ARG, "abacus");
    tg_compile_options options = bounded;
    options.weights = "./net.h";
    expect_refusal(g, "net.o", &options, TG_ERR_ARG, "two files would both be written to net.h");
    options.weights = "weights";
    expect_refusal(g, "absent/net.o", &options, TG_ERR_IO, "absent/net.o");
    tg_graph_free(g);
}
END_TEST

START_TEST(an_object_stays_if_its_header_cannot_be_written)
{
    tg_graph *g = new_network(1);
    shell("echo old >net.o && mkdir net.h");
    ck_assert_int_eq(tg_write_object(g, "net.o", &bounded), TG_ERR_IO);
    shell("test \"$(cat net.o) $(echo *)\" = 'old net.h net.o'");
    tg_graph_free(g);
}
END_TEST

void add_tests(TCase *tests)
{
    use_folder(tests);
    tcase_add_test(tests, an_object_gives_the_bits_of_the_jit_on_any_threads);
    tcase_add_test(tests, two_models_link_into_one_static_program);
    tcase_add_test(tests, a_range_error_names_its_operation);
    tcase_add_test(tests, a_large_table_lies_apart_from_the_weights);
    tcase_add_test(tests, a_run_takes_only_the_file_of_weights_that_was_written_with_it);
    tcase_add_test(tests, a_computed_length_is_reported_and_held_to_its_bound);
    tcase_add_test(tests, a_c_function_may_have_a_name_that_the_object_uses_inside);
    tcase_add_test(tests, any_names_give_a_header_that_compiles_as_c_and_cpp);
    tcase_add_test(tests, the_same_graph_gives_the_same_files);
    tcase_add_test(tests, a_refusal_leaves_no_file);
    tcase_add_test(tests, an_object_stays_if_its_header_cannot_be_written);
}
