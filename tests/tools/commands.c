/* The tools as their users meet them: through the shell, in a folder of their own. */
#include "folder.h"
#include "formats/models.h"
#include "support/vec.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

/* What a command writes to the stream that `redirection` leaves it. It must exit with `status`. */
static const char *capture(const char *command, const char *redirection, int status)
{
    static char output[1 << 16];
    char line[1024];
    snprintf(line, sizeof line, "PATH='" TOOLS_FOLDER "':$PATH; %s %s", command, redirection);
    /* NOLINTNEXTLINE(bugprone-command-processor): the test's own command */
    FILE *pipe = popen(line, "r");
    ck_assert_ptr_nonnull(pipe);
    output[fread(output, 1, sizeof output - 1, pipe)] = '\0';
    int ending = pclose(pipe);
    ck_assert_msg(WIFEXITED(ending) && WEXITSTATUS(ending) == status, "%s: ended with %#x: %.500s",
                  command, ending, output);
    return output;
}

static const char *output_of(const char *command)
{
    return capture(command, "", 0);
}

static int occurrences(const char *text, const char *part)
{
    int count = 0;
    for (; (text = strstr(text, part)); text++)
        count++;
    return count;
}

#define CHECK_HOLDS(text, part) ck_assert_msg(strstr(text, part), "no '%s' in: %.500s", part, text)

static void save_array(const char *path, tg_dtype dtype, tg_shape shape, void *data)
{
    ck_assert_int_eq(tg_buffer_save_npy(&(tg_buffer){data, dtype, shape}, path, NULL), TG_OK);
}

static void check_array(const char *path, const float *expected, size_t count)
{
    tg_buffer array;
    ck_assert_int_eq(tg_buffer_load_npy(&array, path, NULL), TG_OK);
    ck_assert_uint_eq(tg_buffer_bytes(&array), count * sizeof(float));
    for (size_t i = 0; i < count; i++)
        ck_assert_float_eq(((const float *)array.data)[i], expected[i]);
    free(array.data);
}

static void save_samples(void)
{
    new_model(17);
    add_input("x", ONNX_TYPE(FLOAT), "batch 2");
    add_floats("w", "2 1", "1 -1");
    add_node("MatMul", "x w", "product");
    add_node("Relu", "product", "y");
    add_output("y");
    save_model("m.onnx");
    write_text("m.tg", "dim batch\ninput %x: f32[batch,2]\n%y = neg(%x)\noutput y = %y\n");
    write_text("bad.tg", "input %x: f32[2]\n%y = frobnicate(%x)\n");
    write_text("bad.onnx", "version https://git-lfs.github.com/spec/v1\n");
    save_array("x.npy", TG_F32, TG_SHAPE(2, 2), (float[]){5, 2, 1, 4});
    save_array("wide.npy", TG_F64, TG_SHAPE(1, 2), (double[]){5, 2});
}

static const struct {
    const char *command;
    int status;
    const char *message;
} failures[] = {
    {"tgraph-run", 2, "no model is given"},
    {"tgraph-run m.onnx m.tg", 2, "'m.tg' is one model too many"},
    {"tgraph-run m.onnx --frobnicate", 2, "--frobnicate"},
    {"tgraph-run m.onnx --input x=x.npy --output-d y", 2, "unrecognized option '--output-d'"},
    {"tgraph-aot m.onnx -o n.o --dim batch=1 --out=y", 2, "unrecognized option '--out=y'"},
    {"tgraph-dump m.onnx --e asm", 2, "unrecognized option '--e'"},
    {"tgraph-dump m.tg --seed 1", 2, "--seed is for ONNX models"},
    {"tgraph-run m.onnx --input x=x.npy --output z", 1, "\"z\""},
    {"tgraph-run m.onnx --input x.npy", 2, "--input takes NAME=FILE, not 'x.npy'"},
    {"tgraph-run m.onnx --input x=a --input x=b", 2, "--input x is given twice"},
    {"tgraph-run m.onnx --threads 0", 2, "--threads takes a whole number from 1"},
    {"tgraph-run m.onnx --bench nan", 2, "--bench takes seconds"},
    {"tgraph-dump m.onnx --dim batch=4..2", 2, "--dim takes a whole number from 4"},
    {"tgraph-dump m.onnx --emit pdf", 2,
     "--emit takes ir, llvm, asm, dot, stats, changes or signature"},
    {"tgraph-dump m.onnx --after lunch", 2, "there is no pass 'lunch'"},
    {"tgraph-aot m.onnx", 2, "-o NAME.o is missing"},
    {"tgraph-aot m.onnx -o n.o --state x", 2, "INPUT=OUTPUT"},
    {"tgraph-run none.onnx", 1, "cannot read none.onnx: No such file"},
    {"tgraph-run bad.onnx", 1, "bad.onnx: this is a Git LFS pointer"},
    {"tgraph-dump bad.tg", 1, "bad.tg:2:"},
    {"tgraph-run m.onnx", 1, "the input 'x' is not given; add --input x=FILE"},
    {"tgraph-run m.onnx --input z=x.npy", 1, "the model has no input 'z'"},
    {"tgraph-run m.tg --input z=x.npy", 1, "there is no input \"z\"; the graph has \"x\""},
    {"tgraph-run m.onnx --input x=wide.npy", 1, "takes f32[batch,2] but was given f64[1,2]"},
    {"tgraph-run m.tg --input x=wide.npy", 1, "f64[1,2]"},
    {"tgraph-run m.onnx --input x=wide.npy --symbolic", 1, "f32[batch,2]"},
    {"tgraph-run m.onnx --input x=m.tg", 1, "not a NumPy array"},
    {"tgraph-run m.onnx --input x=x.npy --dim batch=3", 1, "'batch' is 2 by input 'x', but 3"},
    {"tgraph-run m.onnx --input x=x.npy --output-dir x.npy/out", 1, "Not a directory"},
    {"tgraph-run m.onnx --input x=x.npy --trace none/t.json", 1, "cannot write none/t.json"},
    {"tgraph-dump m.onnx --dim rows=1", 1, "no dimension 'rows'"},
    {"tgraph-aot m.onnx -o n.o", 1, "batch"},
    {"tgraph-aot m.onnx -o n.o --cpu a,b", 1, "unknown CPU 'a'"},
    {"tgraph-aot m.onnx -o n.o --state x=y", 1, "f32[batch,1]"},
    {"tgraph-aot m.onnx -o n.o --dim batch=1 --weights none/w", 1, "cannot write none/w"},
    {"tgraph-aot m.onnx -o none/n.o --dim batch=1", 1, "cannot write none/n."},
};

START_TEST(a_failure_has_its_exit_status_and_names_its_cause)
{
    const char *errors = capture(failures[_i].command, "2>&1 >stdout", failures[_i].status);
    CHECK_HOLDS(errors, failures[_i].message);
    shell("test ! -s stdout && test ! -e n.o && test ! -e n.h");
}
END_TEST

START_TEST(each_tool_has_help_and_a_version)
{
    const char *text = output_of("for tool in run dump aot; do tgraph-$tool --help && "
                                 "tgraph-$tool --version || exit; done");
    ck_assert_int_eq(occurrences(text, "Usage: tgraph-"), 3);
    ck_assert_int_eq(occurrences(text, "\ntgraph-"), 3);
}
END_TEST

START_TEST(a_run_writes_its_outputs_and_reports_on_its_last_line)
{
    const char *text = output_of("tgraph-run m.onnx --input x=x.npy --output-dir a/b --threads 2 "
                                 "--profile --check --bench 0.01 --json");
    check_array("a/b/y.npy", (float[]){3, 0}, 2);
    CHECK_HOLDS(text, "GFLOP/s");
    const char *last_line = strstr(text, "\n{\"first_result_ms\": ");
    ck_assert_ptr_nonnull(last_line);
    ck_assert_int_eq(occurrences(last_line, "\n"), 2);
    CHECK_HOLDS(last_line, "\"runs\": ");
    CHECK_HOLDS(last_line, "\"median_ms\": ");
    CHECK_HOLDS(last_line, "\"check_error\": 0.0");
}
END_TEST

START_TEST(a_trace_needs_no_table)
{
    const char *text = output_of("tgraph-run m.onnx --input x=x.npy --trace t.json && cat t.json");
    CHECK_HOLDS(text, "{\"traceEvents\": [{\"name\": \"kernel_0: ");
    ck_assert_int_eq(occurrences(text, "GFLOP/s"), 0);
}
END_TEST

/* script gives a command a terminal. */
START_TEST(progress_shows_only_on_a_terminal_and_is_erased)
{
    const char *text = output_of("TERM=xterm script -qec 'tgraph-run m.onnx --input x=x.npy "
                                 "--bench 0.01' /dev/null </dev/null");
    CHECK_HOLDS(text, "\r\033[Krunning the passes: 0%");
    CHECK_HOLDS(text, "\r\033[Ktiming: 99%\r\033[Ky: f32[2,1]");
    ck_assert_str_eq(capture("TERM=xterm tgraph-run m.onnx --input x=x.npy", "2>&1 >stdout", 0),
                     "");
}
END_TEST

START_TEST(perf_gets_a_map_only_if_it_is_asked_for)
{
    const char *map =
        output_of("TGRAPH_JIT_NAMES=perf,gdb tgraph-run m.onnx --input x=x.npy >log & "
                  "wait $! && cat /tmp/perf-$!.map && rm /tmp/perf-$!.map");
    CHECK_HOLDS(map, " kernel_0\n");
    output_of("tgraph-run m.onnx --input x=x.npy & wait $! && test ! -e /tmp/perf-$!.map");
}
END_TEST

/* The interpreter sums in f64, and so keeps the 1 that f32 loses in any order but one. */
START_TEST(check_names_the_first_operation_that_differs)
{
    write_text("sum.tg", "input %x: f32[4]\n%a = neg(%x)\n%b = add(%a, %a)\n"
                         "%sum = reduce(%b, combine=add, axes=[0])\n%c = abs(%sum)\n"
                         "%d = sqrt(%c)\n%y = neg(%d)\noutput y = %y");
    save_array("x.npy", TG_F32, TG_SHAPE(4), (float[]){1e8F, 1, 3, -1e8F});
    const char *errors = capture("tgraph-run sum.tg --input x=x.npy --check", "2>&1", 1);
    CHECK_HOLDS(errors, "the output 'y' differs from the interpreter's");
    CHECK_HOLDS(errors, "the first operation that differs is %2 = reduce(f32[4]), whose element 0");
    CHECK_HOLDS(output_of("tgraph-dump sum.tg --after input"), "%2: f32[] = reduce(");
}
END_TEST

START_TEST(ir_text_is_specialized_on_its_inputs_unless_told_otherwise)
{
    CHECK_HOLDS(output_of("tgraph-run m.tg --input x=x.npy --output-dir ."), "y: f32[2,2]\n");
    check_array("y.npy", (float[]){-5, -2, -1, -4}, 4);
    CHECK_HOLDS(output_of("tgraph-run m.tg --input x=x.npy --symbolic"), "y: f32[batch,2]\n");
}
END_TEST

START_TEST(a_dump_runs_as_the_model_did)
{
    output_of("tgraph-dump m.onnx >dump.tg && tgraph-run dump.tg --input x=x.npy --output-dir .");
    check_array("y.npy", (float[]){3, 0}, 2);
}
END_TEST

START_TEST(names_of_outputs_become_distinct_files_inside_the_folder)
{
    new_model(17);
    const char *const names[] = {"../y", "..:y", ".._y"};
    const char *const values[] = {"1", "2", "3"};
    for (int i = 0; i < TG_COUNT_OF(names); i++) {
        add_floats(names[i], "", values[i]);
        add_output(names[i]);
    }
    save_model("m.onnx");
    output_of("tgraph-run m.onnx --output-dir out");
    check_array("out/.._y_2.npy", (float[]){1}, 1);
    check_array("out/.._y_3.npy", (float[]){2}, 1);
    check_array("out/.._y.npy", (float[]){3}, 1);
}
END_TEST

START_TEST(an_object_links_with_plain_cc)
{
    write_text("main.c", "#include \"net.h\"\n"
                         "static _Alignas(64) char workspace[NET_WORKSPACE_BYTES + 1];\n"
                         "int main(void) {\n"
                         "    float y[2];\n"
                         "    net_args args = {.batch = 2, .x = (float[]){5, 2, 1, 4}, .y = y};\n"
                         "    return net_run(&args, workspace, 0) || y[0] != 3 || y[1] != 0;\n"
                         "}\n");
    output_of("tgraph-aot m.onnx -o net.o --dim batch=1..8 && cc main.c net.o && ./a.out");
}
END_TEST

static int kernels_in_dump(void)
{
    save_model("m.onnx");
    return occurrences(output_of("tgraph-dump m.onnx"), "= kernel(");
}

START_TEST(a_chain_of_twenty_elementwise_ops_is_one_kernel)
{
    const char *const ops[] = {"Add", "Tanh", "Mul", "Sigmoid", "Sub"};
    tg_arena names = {};
    new_model(17);
    add_input("v0", ONNX_TYPE(FLOAT), "64 100");
    add_input("row", ONNX_TYPE(FLOAT), "100");
    for (int i = 0; i < 20; i++)
        add_node(ops[i % 5], tg_format(&names, "v%d %s", i, i % 5 % 2 ? "" : "row"),
                 tg_format(&names, "v%d", i + 1));
    add_output("v20");
    ck_assert_int_eq(kernels_in_dump(), 1);
    tg_arena_free(&names);
}
END_TEST

START_TEST(conv_batch_norm_residual_and_relu_are_one_kernel)
{
    new_model(17);
    add_input("x", ONNX_TYPE(FLOAT), "1 16 14 14");
    add_random_floats("w", "16 16 3 3", -1, 1);
    const char *const statistics[] = {"scale", "bias", "mean", "variance"};
    for (int i = 0; i < TG_COUNT_OF(statistics); i++)
        add_random_floats(statistics[i], "16", 0.5, 1);
    add_node("Conv", "x w", "features");
    with_ints("pads", "1 1 1 1");
    add_node("BatchNormalization", "features scale bias mean variance", "normal");
    add_node("Add", "normal x", "sum");
    add_node("Relu", "sum", "y");
    add_output("y");
    ck_assert_int_eq(kernels_in_dump(), 1);
}
END_TEST

START_TEST(every_tool_selects_outputs_by_name)
{
    new_model(17);
    add_input("x", ONNX_TYPE(FLOAT), "2 2");
    add_node("Neg", "x", "logits");
    add_node("Exp", "x", "hidden");
    add_output("hidden");
    add_output("logits");
    save_model("two.onnx");
    const char *text = output_of("tgraph-run two.onnx --input x=x.npy --output logits && "
                                 "tgraph-dump two.onnx --output=logits --emit signature && "
                                 "tgraph-aot two.onnx --output logits -o two.o");
    ck_assert_int_eq(occurrences(text, "logits"), 2);
    ck_assert_int_eq(occurrences(text, "hidden"), 0);
    shell("test ! -e logits && grep -q logits two.h && ! grep -q hidden two.h");

    output_of("tgraph-run two.onnx --input x=x.npy --output logits --output-dir --out");
    check_array("--out/logits.npy", (float[]){-5, -2, -1, -4}, 4);
    shell("test ! -e ./--out/hidden.npy");
}
END_TEST

START_TEST(each_process_draws_anew_without_a_seed)
{
    new_model(17);
    add_node("RandomNormal", "", "y");
    with_ints("shape", "8");
    add_output("y");
    save_model("noise.onnx");
    output_of("for run in a b; do tgraph-run noise.onnx --check --output-dir $run && "
              "tgraph-run noise.onnx --seed 5 --output-dir seeded_$run || exit; done");
    shell("! cmp -s a/y.npy b/y.npy && cmp seeded_a/y.npy seeded_b/y.npy");
}
END_TEST

void add_tests(TCase *tests)
{
    use_folder(tests);
    tcase_add_checked_fixture(tests, save_samples, NULL);
    tcase_add_loop_test(tests, a_failure_has_its_exit_status_and_names_its_cause, 0,
                        TG_COUNT_OF(failures));
    tcase_add_test(tests, each_tool_has_help_and_a_version);
    tcase_add_test(tests, a_run_writes_its_outputs_and_reports_on_its_last_line);
    tcase_add_test(tests, a_trace_needs_no_table);
    tcase_add_test(tests, progress_shows_only_on_a_terminal_and_is_erased);
    tcase_add_test(tests, perf_gets_a_map_only_if_it_is_asked_for);
    tcase_add_test(tests, check_names_the_first_operation_that_differs);
    tcase_add_test(tests, ir_text_is_specialized_on_its_inputs_unless_told_otherwise);
    tcase_add_test(tests, a_dump_runs_as_the_model_did);
    tcase_add_test(tests, names_of_outputs_become_distinct_files_inside_the_folder);
    tcase_add_test(tests, an_object_links_with_plain_cc);
    tcase_add_test(tests, a_chain_of_twenty_elementwise_ops_is_one_kernel);
    tcase_add_test(tests, conv_batch_norm_residual_and_relu_are_one_kernel);
    tcase_add_test(tests, every_tool_selects_outputs_by_name);
    tcase_add_test(tests, each_process_draws_anew_without_a_seed);
}
