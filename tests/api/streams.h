/* Networks for audio, from x[samples] to y[samples], each in two forms: one that takes a whole
 * signal, and one that takes it in blocks and carries a state. The same seed gives both the same
 * weights. */
#ifndef TG_TESTS_API_STREAMS_H
#define TG_TESTS_API_STREAMS_H

#include "tgraph/tgraph.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { LONGEST_BLOCK = 2048, LSTM_WIDTH = 32, CONV_WIDTH = 16, CONV_LAYERS = 10, CONV_TAPS = 3 };

typedef struct {
    int64_t samples;
    const float *x;
    float *y;
    void *state;
} stream_args;

static inline tg_tensor *stream_weights(tg_graph *g, tg_shape shape, int fan_in)
{
    float values[4 * LSTM_WIDTH * LSTM_WIDTH];
    for (size_t i = 0; i < sizeof values / sizeof *values; i++)
        values[i] = (float)((2.0 * (double)random() / RAND_MAX - 1) * sqrt(2.0 / fan_in));
    return tg_constant(g, TG_F32, shape, values);
}

static inline tg_tensor *initial(tg_graph *g, const char *name, tg_shape shape, bool streams)
{
    return streams ? tg_input(g, name, TG_F32, shape) : tg_zeros(g, TG_F32, shape);
}

static inline tg_tensor *gate(tg_tensor *gates, int64_t number)
{
    return tg_narrow(gates, 0, number * LSTM_WIDTH, LSTM_WIDTH);
}

static inline void lstm_step(tg_tensor **carried, tg_tensor *const *rows, tg_tensor **outputs,
                             void *context)
{
    tg_tensor *const *weights = context;
    tg_tensor *gates =
        tg_add(tg_add(tg_mul(rows[0], weights[0]), weights[1]), tg_matmul(carried[0], weights[2]));
    carried[1] = tg_add(tg_mul(tg_sigmoid(gate(gates, 0)), carried[1]),
                        tg_mul(tg_sigmoid(gate(gates, 1)), tg_tanh(gate(gates, 2))));
    outputs[0] = carried[0] = tg_mul(tg_sigmoid(gate(gates, 3)), tg_tanh(carried[1]));
}

static inline tg_tensor *lstm(tg_graph *g, tg_tensor *x, bool streams)
{
    const int64_t gate_count = INT64_C(4) * LSTM_WIDTH;
    tg_tensor *weights[3], *carried[2], *hidden;
    weights[0] = stream_weights(g, TG_SHAPE(gate_count), 1);
    weights[1] = stream_weights(g, TG_SHAPE(gate_count), LSTM_WIDTH);
    weights[2] = stream_weights(g, TG_SHAPE(LSTM_WIDTH, gate_count), LSTM_WIDTH);
    carried[0] = initial(g, "hidden", TG_SHAPE(LSTM_WIDTH), streams);
    carried[1] = initial(g, "cell", TG_SHAPE(LSTM_WIDTH), streams);
    tg_scan(g, &(tg_scan_arguments){carried, &x, &hidden, 2, 1, 1}, lstm_step, (void *)weights);
    if (streams) {
        tg_output_state(g, "hidden", carried[0]);
        tg_output_state(g, "cell", carried[1]);
    }
    return tg_matmul(hidden, stream_weights(g, TG_SHAPE(LSTM_WIDTH), LSTM_WIDTH));
}

/* Each layer keeps as many of its inputs as its taps reach back, with time along `time_axis`. */
static inline tg_tensor *convolutions(tg_graph *g, tg_tensor *x, bool streams, int time_axis)
{
    tg_dim samples = tg_shape_of(x).at[0];
    x = tg_mul(x, stream_weights(g, TG_SHAPE(1, CONV_WIDTH, 1), 1));
    for (int layer = 0; layer < CONV_LAYERS; layer++) {
        char name[16];
        snprintf(name, sizeof name, "past%d", layer);
        int64_t dilation = INT64_C(1) << layer, reach = (CONV_TAPS - 1) * dilation;
        tg_shape shape = TG_SHAPE(1, CONV_WIDTH, CONV_WIDTH);
        shape.at[time_axis] = reach;
        tg_tensor *parts[] = {initial(g, name, shape, streams), tg_swap_axes(x, time_axis, 2)};
        tg_tensor *seen = tg_concat(parts, 2, time_axis);
        if (streams)
            tg_output_state(g, name, tg_narrow(seen, time_axis, samples, reach));
        tg_tensor *filter =
            stream_weights(g, TG_SHAPE(CONV_WIDTH, CONV_WIDTH, CONV_TAPS), CONV_WIDTH * CONV_TAPS);
        tg_conv_options options = {.dilation = TG_INTS(dilation)};
        x = tg_add(x, tg_tanh(tg_conv(tg_swap_axes(seen, time_axis, 2), filter, NULL, &options)));
    }
    tg_tensor *mixed = tg_matmul(stream_weights(g, TG_SHAPE(CONV_WIDTH), CONV_WIDTH), x);
    return tg_reshape(mixed, TG_SHAPE(samples));
}

static inline tg_tensor *channels_first(tg_graph *g, tg_tensor *x, bool streams)
{
    return convolutions(g, x, streams, 2);
}

static inline tg_tensor *channels_last(tg_graph *g, tg_tensor *x, bool streams)
{
    return convolutions(g, x, streams, 1);
}

enum { STREAM_MODEL_COUNT = 3 };

static const struct {
    const char *name;
    tg_tensor *(*apply)(tg_graph *g, tg_tensor *x, bool streams);
} stream_models[STREAM_MODEL_COUNT] = {{"lstm", lstm},
                                       {"conv, channels first", channels_first},
                                       {"conv, channels last", channels_last}};

/* With `whole_length` 0, the form that takes blocks. */
static inline tg_graph *new_stream_model(int model, int64_t whole_length)
{
    srandom(1);
    tg_graph *g = tg_graph_new(NULL);
    tg_dim samples =
        whole_length ? whole_length : tg_bounded_symbol(g, "samples", 1, LONGEST_BLOCK);
    tg_tensor *x = tg_input(g, "x", TG_F32, TG_SHAPE(samples));
    tg_output(g, "y", stream_models[model].apply(g, x, !whole_length));
    return g;
}

#endif
