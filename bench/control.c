/* The cost of loops, states and C functions, in a compiled program and on lazy tensors. */
#include "support/clock.h"
#include "tgraph/tgraph.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { STEPS = 2000, CACHE_ROWS = 4096, ELEMENTS = 1 << 18 };
static const double SECONDS_EACH = 0.25;

static tg_tensor *wavy(tg_graph *g, tg_shape shape)
{
    tg_tensor *flat = tg_flatten(tg_zeros(g, TG_F32, shape));
    tg_tensor *ramp = tg_arange(g, TG_F32, 0, tg_length(flat, 0), 1);
    tg_tensor *x = tg_reshape(tg_mul_scalar(tg_sin(ramp), 0.1), shape);
    tg_realize(x);
    return x;
}

static void lstm_step(tg_tensor **state, tg_tensor *const *rows, tg_tensor **outputs, void *weights)
{
    tg_tensor *gates[4];
    tg_split(tg_add(tg_matmul(state[0], weights), rows[0]), -1, NULL, 4, gates);
    state[1] = tg_add(tg_mul(tg_sigmoid(gates[1]), state[1]),
                      tg_mul(tg_sigmoid(gates[0]), tg_tanh(gates[2])));
    outputs[0] = state[0] = tg_mul(tg_sigmoid(gates[3]), tg_tanh(state[1]));
}

static tg_tensor *lstm(tg_tensor *x)
{
    tg_graph *g = tg_graph_of(x);
    int64_t width = tg_length(x, -1) / 4;
    tg_tensor *zeros = tg_zeros(g, TG_F32, TG_SHAPE(tg_length(x, 1), width)), *y;
    tg_scan(g, &(tg_scan_arguments){(tg_tensor *[]){zeros, zeros}, &x, &y, 2, 1, 1}, lstm_step,
            wavy(g, TG_SHAPE(width, 4 * width)));
    return y;
}

static tg_tensor *has_steps_left(tg_tensor *const *carried, void *context)
{
    (void)context;
    return tg_lt_scalar(carried[0], STEPS);
}

static void count_step(tg_tensor **carried, void *context)
{
    (void)context;
    tg_add_scalar_(carried[0], 1);
}

static tg_tensor *count_up(tg_tensor *x)
{
    tg_while(&x, 1, has_steps_left, count_step, NULL);
    return x;
}

static tg_tensor *write_row(tg_tensor *x)
{
    return tg_dynamic_update_slice(x, wavy(tg_graph_of(x), TG_SHAPE(1, tg_length(x, 1))),
                                   TG_INTS(7, 0), NULL);
}

static tg_tensor *round_in_c(tg_tensor *x)
{
    return tg_apply_c(x, &(tg_c_kernel){TG_F32, TG_C_FUNCTION(rintf)});
}

typedef struct {
    const char *name;
    tg_tensor *(*build)(tg_tensor *x);
    tg_shape shape;
    double units;
    bool is_state;
} workload;

static void require(bool is_sound, const char *message)
{
    if (is_sound)
        return;
    fprintf(stderr, "%s\n", message);
    exit(1);
}

static double time_program(const workload *w, int threads)
{
    tg_graph *g = tg_graph_new(NULL);
    (w->is_state ? tg_output_state : tg_output)(g, "x",
                                                w->build(tg_input(g, "x", TG_F32, w->shape)));
    tg_buffer input = {NULL, TG_F32, w->shape}, output;
    tg_error error;
    require(!tg_buffer_allocate(&input, &error), error.message);
    tg_read(wavy(g, w->shape), input.data, tg_buffer_bytes(&input));
    tg_program *program = tg_compile(g, &(tg_compile_options){.threads = threads});
    require(program, tg_graph_error(g));
    require(!tg_program_produce(program, &input, &output, &error), error.message);

    double least = INFINITY;
    for (double end = tg_seconds() + SECONDS_EACH, start; (start = tg_seconds()) < end;) {
        require(!tg_program_run(program, &input, &output, &error), error.message);
        least = fmin(least, tg_seconds() - start);
    }
    free(input.data);
    free(output.data);
    tg_program_free(program);
    tg_graph_free(g);
    return least;
}

/* All but the first run find their code in the cache. */
static double time_lazily(const workload *w)
{
    tg_graph *g = tg_graph_new(NULL);
    tg_tensor *x = wavy(g, w->shape);
    double least = INFINITY;
    for (int run = 0; run < 9; run++) {
        tg_scope_begin(g);
        tg_tensor *y = w->build(x);
        double start = tg_seconds();
        require(!tg_realize(y), "a tensor could not be realized");
        least = fmin(least, tg_seconds() - start);
        tg_scope_end(g);
    }
    tg_graph_free(g);
    return least;
}

int main(void)
{
    const workload workloads[] = {
        {"LSTM step, width 32", lstm, TG_SHAPE(STEPS, 1, 4 * 32), STEPS},
        {"LSTM step, width 256", lstm, TG_SHAPE(STEPS, 1, 4 * 256), STEPS},
        {"LSTM step, 16 by 128", lstm, TG_SHAPE(STEPS / 10, 16, 4 * 128), STEPS / 10.0},
        {"trip of a while loop", count_up, TG_SCALAR_SHAPE, STEPS},
        {"row into a 12 MB state", write_row, TG_SHAPE(CACHE_ROWS, 768), 1, true},
        {"element of a C function", round_in_c, TG_SHAPE(ELEMENTS), ELEMENTS},
    };
    printf("%-26s %12s %12s %12s\n", "least nanoseconds", "one thread", "all threads", "lazily");
    for (const workload *w = workloads; w < workloads + sizeof workloads / sizeof *w; w++)
        printf("%-26s %12.1f %12.1f %12.1f\n", w->name, time_program(w, 1) * 1e9 / w->units,
               time_program(w, 0) * 1e9 / w->units, time_lazily(w) * 1e9 / w->units);
    return 0;
}
