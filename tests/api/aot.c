/* Each test works in a fresh folder, with the system's own compilers and linker. */
#include "folder.h"
#include "network.h"

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define STRICTLY "-Wall -Wextra -Wpedantic -Werror "

static void write_object(tg_graph *g, const char *path, const tg_compile_options *options)
{
    ck_assert_msg(!tg_write_object(g, path, options), "%s", tg_graph_error(g));
}

static const tg_compile_options bounded = {&(tg_dimension){"rows", 1, MOST_ROWS}, 1};

typedef struct {
    int64_t rows;
    const float *x;
    float *y;
} net_args;

/* The workspace starts dirty, and what follows it must stay as it was. */
static int run_guarded(void *library, const net_args *args, const tg_threads *threads)
{
    enum { GUARD = 4096, DIRT = 0xff };
    size_t (*workspace_bytes)(const net_args *, int) = dlsym(library, "net_workspace_bytes");
    int (*run)(const net_args *, void *, const tg_threads *) = dlsym(library, "net_run");
    size_t bytes = workspace_bytes(args, threads ? threads->count : 1);
    unsigned char *workspace = aligned_alloc(64, bytes + GUARD), guard[GUARD];
    ck_assert_ptr_nonnull(workspace);
    memset(workspace, DIRT, bytes + GUARD);
    int code = run(args, workspace, threads);
    ck_assert_mem_eq(workspace + bytes, memset(guard, DIRT, GUARD), GUARD);
    free(workspace);
    return code;
}

START_TEST(an_object_gives_the_bits_of_the_jit_on_any_threads)
{
    tg_graph *g = new_network(3);
    write_object(g, "net.o", &bounded);
    shell("cc -shared -o net.so net.o -Wl,--fatal-warnings,-z,text,-z,defs");
    void *library = dlopen("./net.so", RTLD_NOW);
    ck_assert_ptr_nonnull(library);
    tg_program *program = compile_or_fail(g, &bounded);

    int calls = 0;
    tg_threads *two = tg_pool_new(2), *five = tg_pool_new(5), reverse = {run_in_reverse, &calls, 4};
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
    ck_assert_str_eq(error(run_guarded(library, &(net_args){0}, two)),
                     "dimension rows must be at least 1");
    ck_assert_str_eq(error(run_guarded(library, &(net_args){MOST_ROWS + 1}, NULL)),
                     "dimension rows must be at most 300");
    ck_assert_int_ne(run_guarded(library, &(net_args){INT64_MIN}, NULL), 0);
    ck_assert_str_eq(error(-1), "unknown error code");
    ck_assert_str_eq(error(1000), "unknown error code");

    free(x);
    dlclose(library);
    tg_pool_free(two);
    tg_pool_free(five);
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
    write_text("main.c", two_models);
    shell("cc -static " STRICTLY "main.c lookup.o net.o -Wl,--fatal-warnings && ./a.out");
    tg_graph_free(network);
    tg_graph_free(g);
}
END_TEST

/* On a baseline CPU, LLVM would turn rounding, remainders and half precision into library calls. */
START_TEST(an_object_needs_only_memory_functions_and_shows_only_its_own)
{
    static const char *const targets[] = {NULL, "x86_64-linux-gnu", "aarch64-linux-gnu"};
    tg_graph *g = new_network(1);
    tg_tensor *x = tg_graph_find_input(g, "x");
    tg_tensor *rounded = tg_add(tg_floor(x), tg_round(tg_cast(tg_cast(x, TG_F16), TG_F32)));
    tg_output(g, "z", tg_pow(tg_fmod(tg_sin(x), rounded), tg_erf(x)));
    tg_compile_options options = bounded;
    options.target = targets[_i];
    write_object(g, "net.o", &options);

    shell("nm -ju net.o > needed && ! grep -vxE 'mem(cpy|set|move|cmp)|_GLOBAL_OFFSET_TABLE_' "
          "needed");
    write_text("expected", "net_error\nnet_run\nnet_workspace_bytes\n");
    shell("nm -jg --defined-only net.o | diff expected -");
    tg_graph_free(g);
}
END_TEST

START_TEST(any_names_give_a_header_that_compiles_as_c_and_cpp)
{
    static const char *const names[] = {
        "a.b",      "a_b",      "a b",   "a_b_2", "int",  "int_", "class", "0",
        "_",        "__LINE__", "*/ x",  "/* y",  "z\\",  "?\?/", "\n#if", "größe",
        "SIZE_MAX", "int64_t",  "linux", "NULL",  "%s%n", "\xff", "batch", "bool",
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
    shell("cc -std=c11 " STRICTLY "use.c 3d*.o && ./a.out");
    shell("c++ -std=gnu++20 " STRICTLY "-x c++ use.c -x none 3d*.o && ./a.out");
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
    tg_graph_free(g);
}
END_TEST

void add_tests(TCase *tests)
{
    use_folder(tests);
    tcase_add_test(tests, an_object_gives_the_bits_of_the_jit_on_any_threads);
    tcase_add_test(tests, two_models_link_into_one_static_program);
    tcase_add_loop_test(tests, an_object_needs_only_memory_functions_and_shows_only_its_own, 0, 3);
    tcase_add_test(tests, any_names_give_a_header_that_compiles_as_c_and_cpp);
    tcase_add_test(tests, the_same_graph_gives_the_same_files);
    tcase_add_test(tests, a_refusal_leaves_no_file);
}
