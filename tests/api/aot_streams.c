/* What objects promise to programs that run in real time. */
#include "objects.h"
#include "streams.h"

#include <float.h>

enum { SIGNAL_LENGTH = 9000, STATE_ROOM = 1 << 18 };

static float *offline_result(int model, float *x)
{
    tg_graph *g = new_stream_model(model, SIGNAL_LENGTH);
    tg_program *program = compile_or_fail(g, NULL);
    tg_buffer input = {x, TG_F32, TG_SHAPE(SIGNAL_LENGTH)}, output = input;
    output.data = random_floats(SIGNAL_LENGTH);
    ck_assert_int_eq(tg_program_run(program, &input, &output, NULL), TG_OK);
    tg_program_free(program);
    tg_graph_free(g);
    return output.data;
}

START_TEST(blocks_of_any_length_give_the_offline_result)
{
    static alignas(64) char state[STATE_ROOM];
    float *x = random_floats(SIGNAL_LENGTH), *expected = offline_result(_i, x);
    tg_graph *g = new_stream_model(_i, 0);
    void *library = load_object(g, &(tg_compile_options){.cpu = "native"});
    void (*reset)(void *) = dlsym(library, "net_reset");
    tg_threads *two = tg_threads_new(2);

    /* Blocks of one sample, of the most, and of lengths at random. */
    for (int round = 0; round < 4; round++) {
        float *y = random_floats(SIGNAL_LENGTH);
        reset(memset(state, 0xff, sizeof state));
        for (int64_t done = 0, samples; done < SIGNAL_LENGTH; done += samples) {
            samples =
                round < 2 ? (round ? LONGEST_BLOCK : 1) : random_int(1, 1 << random_int(1, 11));
            samples = samples < SIGNAL_LENGTH - done ? samples : SIGNAL_LENGTH - done;
            stream_args args = {samples, x + done, y + done, state};
            if (run_guarded(library, &args, round == 3 ? two : NULL))
                ck_abort_msg("a block of %d failed", (int)samples);
        }
        ck_assert_double_le(largest_difference(y, expected, SIGNAL_LENGTH), 2e-5);
        free(y);
    }
    ck_assert_str_eq(message_of_run(library, &(stream_args){1, x, x + 1}), "the state is NULL");

    free(x);
    free(expected);
    tg_threads_free(two);
    dlclose(library);
    tg_graph_free(g);
}
END_TEST

START_TEST(the_header_gives_the_layout_of_the_state)
{
    tg_graph *g = tg_graph_new(NULL);
    tg_tensor *step = tg_input(g, "state", TG_I8, TG_SHAPE(tg_bounded_symbol(g, "n", 1, 70)));
    tg_tensor *sums = tg_input(g, "sums", TG_I8, tg_shape_of(step));
    tg_tensor *count = tg_input(g, "call.count", TG_F64, (tg_shape){});
    tg_output_state(g, "sums", tg_add(sums, step));
    tg_output_state(g, "call.count", tg_add_scalar(count, 1));
    write_object(g, "net.o", NULL);
    run_program("#include \"net.h\"\n"
                "static _Alignas(64) char workspace[NET_WORKSPACE_BYTES];\n"
                "static _Alignas(64) net_state s = {.sums = {1, 2}, .call_count = {10}};\n"
                "_Static_assert(sizeof s == NET_STATE_BYTES, \"\");\n"
                "int main(void) {\n"
                "    net_args args = {.n = 2, .state_2 = (int8_t[]){3, 4}, .state = &s};\n"
                "    if (net_run(&args, workspace, 0) || net_run(&args, workspace, 0)) return 1;\n"
                "    if (s.sums[0] != 7 || s.sums[1] != 10 || s.call_count[0] != 12) return 2;\n"
                "    net_reset(&s);\n"
                "    return s.sums[1] || s.call_count[0];\n"
                "}\n",
                "");
    tg_graph_free(g);
}
END_TEST

/* In its strict mode the kernel kills a thread at any system call but read, write and exit. The
 * run is the first, and has a stack of its own that shows how much of it was used. */
static const char confined_run[] =
    "#include \"net.h\"\n"
    "#include <linux/seccomp.h>\n"
    "#include <string.h>\n"
    "#include <sys/prctl.h>\n"
    "#include <sys/syscall.h>\n"
    "#include <ucontext.h>\n"
    "#include <unistd.h>\n"
    "static _Alignas(64) char workspace[NET_WORKSPACE_BYTES], stack[1 << 16];\n"
    "static float x[300 * 72], y[300 * 72];\n"
    "static const net_args args = {300, x, y};\n"
    "static size_t allocations;\n"
    "void *__real_malloc(size_t size);\n"
    "void *__wrap_malloc(size_t size) { allocations++; return __real_malloc(size); }\n"
    "static void confined(void) {\n"
    "    char *top = __builtin_frame_address(0), *low = stack;\n"
    "    if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT)) _exit(1);\n"
    "    allocations = 0;\n"
    "    int code = net_run(&args, workspace, NULL);\n"
    "    while (*low == 'x') low++;\n"
    "    int own_frame = 64, is_within = top - low <= NET_STACK_BYTES + own_frame;\n"
    "    syscall(SYS_exit, code || allocations || !is_within || NET_STACK_BYTES > 16384);\n"
    "}\n"
    "int main(void) {\n"
    "    ucontext_t context;\n"
    "    getcontext(&context);\n"
    "    context.uc_stack = (stack_t){.ss_sp = memset(stack, 'x', 1 << 16), .ss_size = 1 << 16};\n"
    "    makecontext(&context, confined, 0);\n"
    "    return setcontext(&context);\n"
    "}\n";

START_TEST(a_run_makes_no_allocation_or_system_call_and_keeps_to_its_stack)
{
    tg_graph *g = new_network(2);
    write_object(g, "net.o", &bounded);
    run_program(confined_run, "-Wl,--wrap=malloc");
    tg_graph_free(g);
}
END_TEST

static bool keeps_denormals(void)
{
    volatile float smallest = FLT_MIN, half = smallest / 2;
    return half * 2 == smallest;
}

static void note_mode(void *kept, int index)
{
    ((bool *)kept)[index] = keeps_denormals();
}

/* Each task starts and ends in the mode of its thread, as it would on another. */
static void run_checking_modes(void *calls, int tasks, void (*task)(void *, int), void *data)
{
    ++*(int *)calls;
    for (int i = 0; i < tasks; i++) {
        ck_assert(keeps_denormals());
        task(data, i);
    }
    ck_assert(keeps_denormals());
}

START_TEST(denormals_are_flushed_in_every_task_and_only_there)
{
    enum { COUNT = 1 << 20 };
    static float x[COUNT], y[COUNT];
    tg_graph *g = tg_graph_new(NULL);
    tg_output(g, "y", tg_mul_scalar(tg_input(g, "x", TG_F32, TG_SHAPE(COUNT)), 0.25));
    void *library = load_object(g, &(tg_compile_options){.flush_denormals = _i});
    for (int i = 0; i < COUNT; i++)
        x[i] = FLT_MIN;

    int calls = 0;
    tg_threads *pool = tg_threads_new(2), checking = {run_checking_modes, &calls, 3};
    const tg_threads *hooks[] = {NULL, pool, &checking};
    for (int hook = 0; hook < 3; hook++) {
        ck_assert_int_eq(run_guarded(library, (void *[]){x, memset(y, 1, sizeof y)}, hooks[hook]),
                         0);
        ck_assert(keeps_denormals());
        int right = 0;
        for (int i = 0; i < COUNT; i++)
            right += y[i] == (_i ? 0 : FLT_MIN / 4);
        ck_assert_int_eq(right, COUNT);
    }
    ck_assert_int_eq(calls, 1);

    /* The pool's thread was started during a run. */
    for (int attempt = 0; attempt < 1000; attempt++) {
        bool kept[2];
        pool->parallel_for(pool->pool, 2, note_mode, kept);
        ck_assert(kept[0] && kept[1]);
    }
    tg_threads_free(pool);
    dlclose(library);
    tg_graph_free(g);
}
END_TEST

void add_tests(TCase *tests)
{
    use_folder(tests);
    tcase_add_loop_test(tests, blocks_of_any_length_give_the_offline_result, 0, STREAM_MODEL_COUNT);
    tcase_add_test(tests, the_header_gives_the_layout_of_the_state);
    tcase_add_test(tests, a_run_makes_no_allocation_or_system_call_and_keeps_to_its_stack);
    tcase_add_loop_test(tests, denormals_are_flushed_in_every_task_and_only_there, 0, 2);
}
