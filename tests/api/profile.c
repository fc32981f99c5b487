/* What a profile counts, and what a host hears while it waits. No test depends on a speed. */
#include "network.h"

#include "folder.h"

#include <jansson.h>
#include <stdio.h>
#include <string.h>

enum { MOST_KERNELS = 8, MOST_ELEMENTS = 1 << 16 };

typedef struct {
    tg_program *program;
    tg_kernel_profile kernels[MOST_KERNELS], total;
    int count;
} profile;

/* Of y as a function of one input, which is all zeros. Frees the graph. */
static profile profile_of(tg_tensor *y)
{
    static double zeros[MOST_ELEMENTS];
    tg_graph *g = tg_graph_of(y);
    tg_output(g, "y", y);
    profile p = {compile_or_fail(g, &(tg_compile_options){.profile = true})};
    tg_graph_free(g);
    p.count = tg_program_kernel_count(p.program);
    ck_assert_int_le(p.count, MOST_KERNELS);

    const tg_port *port = tg_program_signature(p.program)->inputs;
    tg_buffer input = {zeros, port->dtype, port->shape}, output;
    ck_assert_int_eq(tg_program_produce(p.program, &input, &output, NULL), TG_OK);
    ck_assert_int_eq(tg_program_profile(p.program, &input, &output, 1, p.kernels, NULL), TG_OK);
    free(output.data);
    for (int i = 0; i < p.count; i++) {
        p.total.flops += p.kernels[i].flops;
        p.total.bytes += p.kernels[i].bytes;
    }
    return p;
}

START_TEST(a_lookup_reads_only_its_rows)
{
    tg_graph *g = tg_graph_new(NULL);
    tg_tensor *rows = tg_input(g, "rows", TG_I64, TG_SHAPE(3));
    profile p = profile_of(tg_embedding(random_weights(g, 1000, 16), rows));
    ck_assert_double_eq(p.total.bytes, 3 * sizeof(int64_t) + sizeof(float) * 2 * 3 * 16);
    ck_assert(p.kernels[0].memory_seconds > 0 && isfinite(p.kernels[0].memory_seconds));
    tg_program_free(p.program);
}
END_TEST

START_TEST(the_work_of_a_fallback_is_not_counted)
{
    tg_graph *g = tg_graph_new(NULL);
    tg_tensor *x = tg_input(g, "x", TG_F32, TG_SHAPE(1, 64, 32, 32));
    tg_tensor *weight = tg_reshape(random_weights(g, 64, 64 * 9), TG_SHAPE(64, 64, 3, 3));
    profile p = profile_of(tg_conv(x, weight, NULL, NULL));
    ck_assert_double_lt(p.total.flops, 2.0 * 30 * 30 * 64 * 64 * 9);
    tg_program_free(p.program);
}
END_TEST

START_TEST(a_trace_lays_the_kernels_end_to_end)
{
    const tg_kernel_profile kernels[] = {
        {"kernel_0", "add", "f32[\"a\\b\"] -> f32[]", 1, 2e-6},
        {"kernel_1", "neg", "f32[] -> f32[]", 1, 3e-6},
    };
    ck_assert_int_eq(tg_profile_save_trace(kernels, 2, "trace.json", NULL), TG_OK);
    json_t *trace = json_load_file("trace.json", 0, NULL);
    const char *types, *name, *phase;
    double start, length;
    ck_assert(!json_unpack(trace, "{s:[{s:{s:s}}, {s:s, s:s, s:F, s:F}!]}", "traceEvents", "args",
                           "types", &types, "name", &name, "ph", &phase, "ts", &start, "dur",
                           &length));
    ck_assert_str_eq(types, kernels[0].types);
    ck_assert_str_eq(name, "kernel_1: neg");
    ck_assert_str_eq(phase, "X");
    ck_assert(start > 2.001 && start < 2.01);
    ck_assert_double_eq_tol(length, 3, 1e-9);
    json_decref(trace);
}
END_TEST

enum { LOG_SIZE = 256 };

static void log_activity(void *context, const char *activity, int done, int total)
{
    char *log = context;
    ck_assert(done >= 0 && done <= total);
    if (!strstr(log, activity))
        snprintf(log + strlen(log), LOG_SIZE - strlen(log), "%s; ", activity);
}

START_TEST(progress_names_each_activity)
{
    char log[LOG_SIZE] = "";
    tg_graph *g = new_network(1);
    /* A profiled program is never taken from the cache. */
    tg_compile_options options = {.progress = {log_activity, log}, .profile = true};
    tg_program *program = compile_or_fail(g, &options);
    float x[WIDTH] = {};
    free(network_output(tg_program_interpret, program, x, 1));
    ck_assert_str_eq(log,
                     "running the passes; scheduling kernels; generating code; interpreting; ");
    tg_program_free(program);
    tg_graph_free(g);
}
END_TEST

void add_tests(TCase *tests)
{
    use_folder(tests);
    tcase_add_test(tests, a_lookup_reads_only_its_rows);
    tcase_add_test(tests, the_work_of_a_fallback_is_not_counted);
    tcase_add_test(tests, a_trace_lays_the_kernels_end_to_end);
    tcase_add_test(tests, progress_names_each_activity);
}
