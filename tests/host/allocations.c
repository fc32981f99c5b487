/* Each job is done again and again, with its first request refused, then its second, and so on.
 * LeakSanitizer finds what a failure leaves behind. ARENA_STRIDE=1 tries every item of an arena. */
#include "folder.h"
#include "formats/models.h"
#include "scarcity.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const float data[] = {1, 2, 3, 4};

/* A job gives 10, the sum of the data, or leaves an error in `g`, or in `apart` if the call that
 * failed has no graph. */
typedef double job(tg_graph *g, tg_error *apart);

static tg_tensor *new_data(tg_graph *g)
{
    return tg_from_data(g, TG_F32, TG_SHAPE(2, 2), data);
}

static double sum_of(tg_tensor *x)
{
    return tg_item(tg_sum(x, TG_AXES(0, 1), 0));
}

static tg_tensor *times_identity(tg_tensor *x, tg_graph *g)
{
    return tg_matmul(x, tg_constant(g, TG_F32, TG_SHAPE(2, 2), (float[]){1, 0, 0, 1}));
}

static double compute_lazily(tg_graph *g, tg_error *apart)
{
    (void)apart;
    tg_scope_begin(g);
    tg_tensor *x = tg_relu(times_identity(new_data(g), g));
    double sum = tg_to_string(x) ? sum_of(x) : NAN;
    tg_scope_end(g);
    return sum;
}

static double differentiate(tg_graph *g, tg_error *apart)
{
    (void)apart;
    tg_tensor *variable = tg_require_grad(new_data(g));
    tg_backward(tg_sum(tg_mul(variable, new_data(g)), TG_AXES(0, 1), 0), NULL);
    return sum_of(tg_grad_of(variable));
}

/* The graph has one input and one output, which has the input's sum. */
static double compile_and_run(tg_graph *g, tg_error *apart)
{
    tg_program *program = tg_compile(g, NULL);
    tg_buffer x = {(void *)data, TG_F32, TG_SHAPE(2, 2)}, y = {};
    double sum = NAN;
    if (program && !tg_program_produce(program, &x, &y, apart)) {
        const float *values = y.data;
        sum = values[0] + values[1] + values[2] + values[3];
    }
    free(y.data);
    tg_program_free(program);
    return sum;
}

static void add_network(tg_graph *g)
{
    tg_tensor *x = tg_input(g, "x", TG_F32, TG_SHAPE(tg_symbol(g, "rows"), 2));
    tg_output(g, "y", times_identity(x, g));
}

static double run_program(tg_graph *g, tg_error *apart)
{
    add_network(g);
    return compile_and_run(g, apart);
}

static double write_object(tg_graph *g, tg_error *apart)
{
    (void)apart;
    add_network(g);
    tg_compile_options options = {&(tg_dimension){"rows", 2, 2}, 1, .cpu = "native",
                                  .weights = "net.weights"};
    tg_status status = tg_write_object(g, "net.o", &options);
    int written = !remove("net.o") + !remove("net.h") + !remove("net.weights");
    if (status && written)
        tg_graph_clear_error(g); /* half done, and so no proper failure */
    return written == 3 && !status ? 10 : NAN;
}

static double import_text(tg_graph *g, tg_error *apart)
{
    tg_load_text_file(g, "model.tg");
    free(tg_dump(g, TG_DUMP_IR, NULL, NULL));
    return compile_and_run(g, apart);
}

static double import_onnx(tg_graph *g, tg_error *apart)
{
    tg_load_onnx_file(g, "model.onnx", NULL);
    return compile_and_run(g, apart);
}

/* Adds on the host, since other jobs cover compiling. */
static double sum_in_place(tg_tensor *x)
{
    const float *values = tg_data(x);
    return values ? values[0] + values[1] + values[2] + values[3] : NAN;
}

static double save_and_load_npy(tg_graph *g, tg_error *apart)
{
    (void)apart;
    tg_save_npy(new_data(g), "x.npy");
    return sum_in_place(tg_load_npy(g, "x.npy", NULL));
}

static double save_and_load_safetensors(tg_graph *g, tg_error *apart)
{
    (void)apart;
    tg_save_safetensors(g, "x.safetensors", (const char *[]){"x"}, (tg_tensor *[]){new_data(g)}, 1);
    return sum_in_place(tg_safetensors_tensor(tg_open_safetensors(g, "x.safetensors", NULL), "x"));
}

/* The second compilation finds the value that the first one folded. */
static double share_a_folded_value(tg_graph *g, tg_error *apart)
{
    (void)apart;
    static const float elements[1024] = {-1, -2, -3, -4};
    tg_tensor *w = tg_neg(tg_constant(g, TG_F32, TG_SHAPE(1024), elements));
    tg_realize(tg_add(w, tg_scalar(g, TG_F32, 1)));
    return sum_in_place(tg_mul(w, tg_scalar(g, TG_F32, 1)));
}

static const struct {
    job *run;
    bool may_repeat; /* in the same graph, since it names nothing */
} jobs[] = {
    {compute_lazily, true},
    {differentiate, true},
    {run_program},
    {write_object},
    {import_text},
    {import_onnx},
    {save_and_load_npy, true},
    {save_and_load_safetensors, true},
    {share_a_folded_value, true},
};

static void write_models(void)
{
    write_text("model.tg",
               "dim rows in 1..4\ninput %x: f32[rows,2]\n%y = abs(%x)\noutput y = %y\n");
    write_bytes("weights", (float[]){1, 1}, 2 * sizeof(float));
    new_model(17);
    add_input("x", ONNX_TYPE(FLOAT), "rows 2");
    move_to_file(add_floats("ones", "2", ""), "weights", "0");
    add_node("Shape", "x", "shape");
    add_node("Mul", "x ones", "product");
    add_node("Reshape", "product shape", "y");
    add_output("y");
    save_model("model.onnx");
}

/* The library may do without a thread or a cache, and then the result must be right. */
static bool try_refusing(int job_number, long request, long arena_stride, int *errors)
{
    /* An empty cache, or the compiler would run only until it first succeeds. */
    char cache[32];
    snprintf(cache, sizeof cache, "cache-%ld", request);
    ck_assert(!setenv("TGRAPH_CACHE_DIR", cache, 1));

    tg_error apart = {};
    refuse_request(request, arena_stride);
    tg_graph *g = tg_graph_new(NULL);
    double sum = g ? jobs[job_number].run(g, &apart) : NAN;
    const char *refused = end_scarcity();

    tg_status status = !g ? TG_ERR_MEMORY : apart.status ? apart.status : tg_graph_status(g);
    ck_assert_msg(status ? refused && status == TG_ERR_MEMORY : sum == 10,
                  "request %ld, of %s: the sum is %g and the error is: %s", request,
                  refused ? refused : "nothing", sum,
                  tg_graph_error(g) ? tg_graph_error(g) : apart.message);
    if (g && status && jobs[job_number].may_repeat) {
        tg_graph_clear_error(g);
        ck_assert_msg(jobs[job_number].run(g, &apart) == 10, "no recovery from request %ld",
                      request);
    }
    tg_graph_free(g);
    *errors += status != TG_OK;
    return refused;
}

START_TEST(each_refused_request_is_an_error_that_leaves_nothing_behind)
{
    write_models();
    const char *chosen = getenv("ARENA_STRIDE");
    long stride = chosen ? strtol(chosen, NULL, 10) : 23, request = 0;
    int errors = 0;
    while (try_refusing(_i, request, stride, &errors))
        request++;
    printf("job %d: %ld requests, %d errors\n", _i, request, errors);
    ck_assert_int_gt(errors, request / 2);
    shell("! ls | grep tmp && ! ls -l /proc/$PPID/fd | cat - /proc/$PPID/maps | grep \"$FOLDER/\"");
}
END_TEST

void add_tests(TCase *tests)
{
    use_folder(tests);
    tcase_add_loop_test(tests, each_refused_request_is_an_error_that_leaves_nothing_behind, 0,
                        TG_COUNT_OF(jobs));
}
