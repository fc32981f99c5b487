/* Times steps of AdamW on one model, and prints the result as training.py reads it.
 *
 *     training_steps MODEL FILE lazy|program THREADS SECONDS
 *     training_steps MODEL FILE profile       # the time of each kernel
 *     training_steps MODEL FILE text          # the step as IR text
 */
#include "models.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <time.h>

enum { CHECKED_STEPS = 3, PROFILED_STEPS = 5, FEWEST_TIMED_STEPS = 3, MOST_TIMED_STEPS = 1 << 16 };
static const double RATE = 1e-4;

typedef struct {
    tg_graph *graph;
    tg_optimizer *model;
    model_logits *logits;
    tg_tensor *inputs, *labels;

    tg_program *program; /* or NULL for lazy steps */
    tg_buffer *program_inputs, *program_outputs;
    float loss;
} training;

static double seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

static void check(bool succeeded, const char *message)
{
    if (succeeded)
        return;
    fprintf(stderr, "training_steps: %s\n", message);
    exit(1);
}

static void check_graph(const tg_graph *g)
{
    check(!tg_graph_status(g), tg_graph_error(g));
}

/* Tensors are copied through a graph of their own, so that nothing of the file stays. */
static void load(training *t, const char *path)
{
    tg_graph *reader = tg_graph_new(NULL);
    tg_safetensors *file = tg_open_safetensors(reader, path, NULL);
    for (int i = 0; i < tg_safetensors_count(file); i++) {
        const char *name = tg_safetensors_name(file, i);
        tg_tensor *saved = tg_safetensors_tensor(file, name);
        tg_tensor *x =
            tg_from_data(t->graph, tg_dtype_of(saved), tg_shape_of(saved), tg_data(saved));
        if (!strcmp(name, "inputs") || !strcmp(name, "labels")) {
            *(*name == 'i' ? &t->inputs : &t->labels) = x;
            continue;
        }
        (strstr(name, ".running_") ? tg_model_state : tg_parameter)(t->model, name, x);
        tg_release(x);
    }
    check_graph(reader);
    tg_graph_free(reader);
}

static tg_tensor *loss_of(void *context)
{
    const training *t = context;
    return tg_cross_entropy(t->logits(t->model, t->inputs), t->labels, NULL);
}

static void record_program(training *t)
{
    training named = *t;
    named.inputs = tg_input(t->graph, "inputs", tg_dtype_of(t->inputs), tg_shape_of(t->inputs));
    named.labels = tg_input(t->graph, "labels", tg_dtype_of(t->labels), tg_shape_of(t->labels));
    tg_tensor *rate = tg_scalar(t->graph, TG_F64, RATE);
    tg_output(t->graph, "loss",
              tg_record_train_step(t->model, &(tg_objective){loss_of, &named}, rate));
    check_graph(t->graph);
}

/* The program needs nothing of the graph, which is freed with its copy of the state. */
static void prepare_program(training *t, tg_compile_options options)
{
    record_program(t);
    t->program = tg_compile(t->graph, &options);
    check_graph(t->graph);
    const tg_signature *ports = tg_program_signature(t->program);
    t->program_inputs = calloc((size_t)ports->input_count, sizeof(tg_buffer));
    t->program_outputs = calloc((size_t)ports->output_count, sizeof(tg_buffer));
    check(t->program_inputs && t->program_outputs, "out of memory");
    for (int i = 0; i < ports->input_count; i++) {
        const tg_port *port = &ports->inputs[i];
        tg_buffer *buffer = &t->program_inputs[i];
        *buffer = (tg_buffer){NULL, port->dtype, port->shape};
        check(!tg_buffer_allocate(buffer, NULL), "out of memory");
        tg_tensor *first = i == 0   ? t->inputs
                           : i == 1 ? t->labels
                                    : tg_optimizer_tensor(t->model, port->name);
        tg_read(first, buffer->data, tg_buffer_bytes(buffer));
    }
    for (int i = 0; i < ports->output_count; i++) {
        const tg_port *port = &ports->outputs[i];
        t->program_outputs[i] =
            (tg_buffer){port->partner < 0 ? &t->loss : NULL, port->dtype, port->shape};
    }
    check_graph(t->graph);
    tg_graph_free(t->graph);
}

static double step(training *t)
{
    if (t->program) {
        tg_error error;
        check(!tg_program_run(t->program, t->program_inputs, t->program_outputs, &error),
              error.message);
        return t->loss;
    }
    double loss = tg_train_step(t->model, &(tg_objective){loss_of, t}, RATE);
    check_graph(t->graph);
    return loss;
}

static int by_value(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double median_step_seconds(training *t, double budget)
{
    static double times[MOST_TIMED_STEPS];
    int count = 0;
    for (double end = seconds() + budget;
         count < FEWEST_TIMED_STEPS || (count < MOST_TIMED_STEPS && seconds() < end); count++) {
        double start = seconds();
        step(t);
        times[count] = seconds() - start;
    }
    qsort(times, (size_t)count, sizeof *times, by_value);
    return times[count / 2];
}

static void report(training *t, double start, double budget)
{
    printf("{\"losses\": [%.9g", step(t));
    double first_step = seconds() - start;
    for (int i = 1; i < CHECKED_STEPS; i++)
        printf(", %.9g", step(t));
    double median = median_step_seconds(t, budget);
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    printf("], \"first_step_s\": %.3f, \"median_ms\": %.4f, \"peak_mb\": %.1f}\n", first_step,
           median * 1e3, (double)usage.ru_maxrss / 1024);
}

static void print_profile(training *t)
{
    prepare_program(t, (tg_compile_options){.profile = true});
    int count = tg_program_kernel_count(t->program);
    tg_kernel_profile *kernels = calloc((size_t)count, sizeof *kernels);
    check(kernels, "out of memory");
    tg_error error;
    check(!tg_program_profile(t->program, t->program_inputs, t->program_outputs, PROFILED_STEPS,
                              kernels, &error),
          error.message);
    for (const tg_kernel_profile *k = kernels; k < kernels + count; k++)
        printf("%8.3f ms %6.1f GFLOP/s %6.1f GB/s  %s  %s: %s\n", k->seconds * 1e3,
               k->flops / k->seconds * 1e-9, k->bytes / k->seconds * 1e-9, k->name, k->operations,
               k->types);
    free(kernels);
}

static void print_text(training *t)
{
    record_program(t);
    char *text = tg_dump(t->graph, TG_DUMP_IR, "input", NULL);
    check_graph(t->graph);
    fputs(text, stdout);
    free(text);
}

int main(int argc, char **argv)
{
    const char *mode = argc > 3 && model_named(argv[1]) ? argv[3] : "";
    bool is_timed = argc == 6 && (!strcmp(mode, "lazy") || !strcmp(mode, "program"));
    if (!is_timed && !(argc == 4 && (!strcmp(mode, "profile") || !strcmp(mode, "text")))) {
        fputs("usage: training_steps MODEL FILE (lazy|program THREADS SECONDS | profile | text)\n",
              stderr);
        return 2;
    }
    int threads = is_timed ? (int)strtol(argv[4], NULL, 10) : 0;
    static training t;
    t.graph = tg_graph_new(&(tg_graph_options){.threads = threads});
    t.model = tg_adamw(t.graph, &(tg_adamw_options){.weight_decay = 0.01});
    t.logits = model_named(argv[1]);
    load(&t, argv[2]);

    double start = seconds();
    if (!strcmp(mode, "program"))
        prepare_program(&t, (tg_compile_options){.threads = threads});
    if (is_timed)
        report(&t, start, strtod(argv[5], NULL));
    else
        (strcmp(mode, "text") ? print_profile : print_text)(&t);
    return 0;
}
