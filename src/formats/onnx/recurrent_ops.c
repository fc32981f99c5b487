/* RNN, GRU and LSTM. The product with the inputs is one for all steps, and the rest is a scan. */
#include "formats/onnx/node.h"

#include <math.h>
#include <strings.h>

enum { X, W, R, B, LENGTHS, FIRST_STATE, PEEPHOLES = FIRST_STATE + 2 };
enum { HIDDEN, CELL, MOST_STATES, MOST_ACTIVATIONS = 3 };

typedef enum {
    SIGMOID,
    TANH,
    RELU,
    SOFTSIGN,
    SOFTPLUS,
    LEAKY_RELU,
    THRESHOLDED_RELU,
    ELU,
    AFFINE,
    SCALED_TANH,
    HARD_SIGMOID,
} activation_kind;

typedef struct {
    activation_kind kind;
    double alpha, beta;
} activation;

/* Each takes as many of alpha and beta as it has parameters. */
static const struct {
    const char *name;
    int parameters;
    float alpha, beta;
} activations[] = {
    [SIGMOID] = {"Sigmoid"},
    [TANH] = {"Tanh"},
    [RELU] = {"Relu"},
    [SOFTSIGN] = {"Softsign"},
    [SOFTPLUS] = {"Softplus"},
    [LEAKY_RELU] = {"LeakyRelu", 1, 0.01F},
    [THRESHOLDED_RELU] = {"ThresholdedRelu", 1, 1},
    [ELU] = {"Elu", 1, 1},
    [AFFINE] = {"Affine", 2, 1, 0},
    [SCALED_TANH] = {"ScaledTanh", 2, 1, 1},
    [HARD_SIGMOID] = {"HardSigmoid", 2, 0.2F, 0.5F},
};

static tg_tensor *activate(activation f, tg_tensor *x)
{
    switch (f.kind) {
    case SIGMOID:
        return tg_sigmoid(x);
    case TANH:
        return tg_tanh(x);
    case RELU:
        return tg_relu(x);
    case SOFTSIGN:
        return tg_div(x, tg_add_scalar(tg_abs(x), 1));
    case SOFTPLUS:
        return tg_softplus(x);
    case LEAKY_RELU:
        return tg_leaky_relu(x, f.alpha);
    case THRESHOLDED_RELU:
        return tg_where(tg_gt_scalar(x, f.alpha), x, tg_scalar_like(x, 0));
    case ELU:
        return tg_elu(x, f.alpha);
    case AFFINE:
        return tg_affine(x, f.alpha, f.beta);
    case SCALED_TANH:
        return tg_mul_scalar(tg_tanh(tg_mul_scalar(x, f.beta)), f.alpha);
    default:
        return tg_clamp_scalar(tg_affine(x, f.alpha, f.beta), 0, 1);
    }
}

typedef struct layer layer;

typedef struct {
    int gates, states, activation_count;
    activation_kind defaults[MOST_ACTIVATIONS];
    const char *variant; /* the attribute that selects its other formula */
    /* Updates the states from the product of one step's input with its weights. */
    void (*step)(const layer *l, tg_tensor **states, tg_tensor *input);
} cell;

/* One direction of a node. Gates lie side by side on the last axis. */
struct layer {
    const cell *cell;
    const activation *activations;
    tg_dim width;
    double clip;
    bool is_variant;
    tg_tensor *weights, *bias, *peepholes, *lengths; /* the last two are optional */
};

static tg_tensor *gates(const layer *l, tg_tensor *x, int first, int count)
{
    return tg_narrow(x, -1, first * l->width, count * l->width);
}

static tg_tensor *recurrence(const layer *l, tg_tensor *hidden, int first, int count)
{
    return tg_linear(hidden, gates(l, l->weights, first, count), gates(l, l->bias, first, count));
}

static tg_tensor *fire(const layer *l, int which, tg_tensor *x)
{
    return activate(l->activations[which], tg_clamp_scalar(x, -l->clip, l->clip));
}

static void plain_step(const layer *l, tg_tensor **states, tg_tensor *input)
{
    states[HIDDEN] = fire(l, 0, tg_add(input, recurrence(l, states[HIDDEN], 0, 1)));
}

static void gru_step(const layer *l, tg_tensor **states, tg_tensor *input)
{
    enum { UPDATE, RESET, NEW };
    tg_tensor *hidden = states[HIDDEN];
    tg_tensor *own = recurrence(l, hidden, 0, l->is_variant ? 3 : 2);
    tg_tensor *update = fire(l, 0, tg_add(gates(l, input, UPDATE, 1), gates(l, own, UPDATE, 1)));
    tg_tensor *reset = fire(l, 0, tg_add(gates(l, input, RESET, 1), gates(l, own, RESET, 1)));
    tg_tensor *recalled = l->is_variant ? tg_mul(reset, gates(l, own, NEW, 1))
                                        : recurrence(l, tg_mul(reset, hidden), NEW, 1);
    tg_tensor *fresh = fire(l, 1, tg_add(gates(l, input, NEW, 1), recalled));
    states[HIDDEN] = tg_add(tg_mul(tg_scalar_sub(1, update), fresh), tg_mul(update, hidden));
}

static tg_tensor *peeping_gate(const layer *l, tg_tensor *sums, int gate, tg_tensor *memory)
{
    tg_tensor *x = gates(l, sums, gate, 1);
    return fire(l, 0,
                l->peepholes ? tg_add(x, tg_mul(gates(l, l->peepholes, gate, 1), memory)) : x);
}

static void lstm_step(const layer *l, tg_tensor **states, tg_tensor *input)
{
    enum { INPUT, OUTPUT, FORGET, NEW };
    tg_tensor *sums = tg_add(input, recurrence(l, states[HIDDEN], 0, 4));
    tg_tensor *admit = peeping_gate(l, sums, INPUT, states[CELL]);
    tg_tensor *keep =
        l->is_variant ? tg_scalar_sub(1, admit) : peeping_gate(l, sums, FORGET, states[CELL]);
    states[CELL] =
        tg_add(tg_mul(keep, states[CELL]), tg_mul(admit, fire(l, 1, gates(l, sums, NEW, 1))));
    states[HIDDEN] = tg_mul(peeping_gate(l, sums, OUTPUT, states[CELL]),
                            activate(l->activations[2], states[CELL]));
}

/* Past its length a sample keeps its states and gives zeros, so a backward run starts at its end.
 */
static void take_step(tg_tensor **states, tg_tensor *const *rows, tg_tensor **output, void *context)
{
    const layer *l = context;
    tg_tensor *next[MOST_STATES] = {states[HIDDEN], states[l->cell->states - 1]};
    l->cell->step(l, next, rows[0]);
    tg_tensor *is_running = l->lengths ? tg_lt(rows[1], l->lengths) : NULL;
    for (int i = 0; i < l->cell->states; i++)
        states[i] = l->lengths ? tg_where(is_running, next[i], states[i]) : next[i];
    *output = l->lengths ? tg_where(is_running, next[HIDDEN], tg_scalar_like(next[HIDDEN], 0))
                         : next[HIDDEN];
}

static activation_kind activation_named(tg_arena *arena, ProtobufCBinaryData text)
{
    const char *name = tg_onnx_string(arena, text);
    for (int kind = 0; kind < TG_COUNT_OF(activations); kind++)
        if (strcasecmp(name, activations[kind].name) == 0)
            return (activation_kind)kind;
    tg_fail(TG_ERR_UNSUPPORTED, "the activation '%s' is not supported", name);
}

static double next_parameter(const TgOnnx__AttributeProto *list, size_t *used, float absent)
{
    return list && *used < list->n_floats ? list->floats[(*used)++] : absent;
}

static void read_activations(tg_onnx_node *node, const cell *kind, int count, activation *result)
{
    const TgOnnx__AttributeProto *names = TG_ONNX_ATTRIBUTE(node, "activations", STRINGS);
    const TgOnnx__AttributeProto *alphas = TG_ONNX_ATTRIBUTE(node, "activation_alpha", FLOATS);
    const TgOnnx__AttributeProto *betas = TG_ONNX_ATTRIBUTE(node, "activation_beta", FLOATS);
    if (names && names->n_strings < (size_t)count)
        tg_onnx_expect_count("activations", (int)names->n_strings, count);
    size_t alphas_used = 0, betas_used = 0;
    for (int i = 0; i < count; i++) {
        activation f = {names ? activation_named(tg_onnx_arena(node), names->strings[i])
                              : kind->defaults[i % kind->activation_count]};
        if (activations[f.kind].parameters > 0)
            f.alpha = next_parameter(alphas, &alphas_used, activations[f.kind].alpha);
        if (activations[f.kind].parameters > 1)
            f.beta = next_parameter(betas, &betas_used, activations[f.kind].beta);
        result[i] = f;
    }
}

/* What all directions of a node share. */
typedef struct {
    tg_onnx_node *node;
    layer layer;
    tg_tensor *x; /* [step, sample, feature] */
    int directions;
    bool batch_first;
} network;

/* The part of an input of shape [directions, part...] that belongs to one direction. */
static tg_tensor *part_of(const network *net, int index, int direction, tg_shape part)
{
    tg_tensor *x = tg_onnx_input(net->node, index);
    if (!tg_onnx_has_input(net->node, index))
        return tg_zeros(net->node->g, tg_dtype_of(net->x), part);
    if (net->batch_first && index >= FIRST_STATE && index < PEEPHOLES)
        x = tg_swap_axes(x, 0, 1);
    x = tg_expect_shape(x, tg_ints_join(&TG_SHAPE(net->directions), &part));
    return tg_reshape(tg_narrow(x, 0, direction, 1), part);
}

/* Gives the hidden states of all steps, and fills `states` with the last ones. */
static tg_tensor *run_direction(const network *net, int direction, bool reverse, tg_tensor **states)
{
    tg_graph *g = net->node->g;
    layer l = net->layer;
    int gate_count = l.cell->gates;
    tg_dim all_gates = gate_count * l.width;
    tg_tensor *biases = part_of(net, B, direction, TG_SHAPE(2 * all_gates));
    l.activations += (ptrdiff_t)direction * l.cell->activation_count;
    l.weights = tg_transpose(part_of(net, R, direction, TG_SHAPE(all_gates, l.width)));
    l.bias = gates(&l, biases, gate_count, gate_count);
    if (tg_onnx_has_input(net->node, PEEPHOLES))
        l.peepholes = part_of(net, PEEPHOLES, direction, TG_SHAPE(3 * l.width));
    for (int i = 0; i < l.cell->states; i++)
        states[i] =
            part_of(net, FIRST_STATE + i, direction, TG_SHAPE(tg_length(net->x, 1), l.width));

    tg_tensor *weights = part_of(net, W, direction, TG_SHAPE(all_gates, tg_length(net->x, 2)));
    tg_tensor *rows[] = {tg_linear(net->x, tg_transpose(weights), gates(&l, biases, 0, gate_count)),
                         tg_arange(g, TG_I64, 0, tg_length(net->x, 0), 1)};
    tg_tensor *output = NULL;
    tg_scan_arguments scan = {
        states, rows, &output, l.cell->states, l.lengths ? 2 : 1, 1, .reverse = reverse};
    tg_scan(g, &scan, take_step, &l);
    return output;
}

static tg_dim hidden_size(tg_onnx_node *node)
{
    tg_dim width = tg_length(tg_onnx_input(node, R), 2);
    if (!tg_dim_is_number(width) || width > INT_MAX)
        return tg_onnx_count(node, "hidden_size", 0);
    return tg_onnx_count(node, "hidden_size", (int)width);
}

static tg_tensor *recur(tg_onnx_node *node, const cell *kind)
{
    enum { FORWARD, REVERSE, BOTH };
    int way = TG_ONNX_CHOICE(node, "direction", "forward", "reverse", "bidirectional");
    activation functions[2 * MOST_ACTIVATIONS];
    tg_onnx_expect_rank(node, X, 3);
    network net = {node,
                   {kind, functions, hidden_size(node), tg_onnx_real(node, "clip", INFINITY),
                    kind->variant && tg_onnx_int(node, kind->variant, 0),
                    .lengths = tg_unsqueeze(tg_onnx_input(node, LENGTHS), 1)},
                   tg_onnx_input(node, X),
                   way == BOTH ? 2 : 1,
                   tg_onnx_int(node, "layout", 0)};
    read_activations(node, kind, net.directions * kind->activation_count, functions);
    if (net.batch_first)
        net.x = tg_swap_axes(net.x, 0, 1);

    tg_tensor *outputs[2] = {}, *states[2][MOST_STATES] = {};
    for (int i = 0; i < net.directions; i++)
        outputs[i] = run_direction(&net, i, i == 1 || way == REVERSE, states[i]);
    for (int i = 0; i < kind->states; i++) {
        tg_tensor *last[] = {states[0][i], states[1][i]};
        tg_onnx_set_output(node, 1 + i, tg_stack(last, net.directions, net.batch_first));
    }
    tg_tensor *all = tg_stack(outputs, net.directions, 1);
    return net.batch_first ? tg_permute(all, TG_AXES(2, 0, 1, 3)) : all;
}

static tg_tensor *rnn(tg_onnx_node *node)
{
    return recur(node, &(cell){1, 1, 1, {TANH}, NULL, plain_step});
}

static tg_tensor *gru(tg_onnx_node *node)
{
    return recur(node, &(cell){3, 1, 2, {SIGMOID, TANH}, "linear_before_reset", gru_step});
}

static tg_tensor *lstm(tg_onnx_node *node)
{
    return recur(node, &(cell){4, 2, 3, {SIGMOID, TANH, TANH}, "input_forget", lstm_step});
}

const tg_onnx_operator tg_onnx_recurrent_ops[] = {
    {"RNN", 7, 3, 6, rnn},
    {"GRU", 7, 3, 6, gru},
    {"LSTM", 7, 3, 8, lstm},
    {0},
};
