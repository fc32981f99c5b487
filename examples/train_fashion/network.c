#include "network.h"

#include "dataset.h"

#include <math.h>

typedef struct {
    const char *weight, *bias;
    int inputs, outputs;
} layer;

enum { TAPS = 3, NARROW = 32, WIDE = 64, HIDDEN = 128 };

static const layer convolutions[] = {{"conv1.weight", "conv1.bias", 1, NARROW},
                                     {"conv2.weight", "conv2.bias", NARROW, WIDE}};
static const layer hidden = {"hidden.weight", "hidden.bias", WIDE *PIXELS / 16, HIDDEN};
static const layer output = {"output.weight", "output.bias", HIDDEN, CLASSES};

/* The variance keeps that of the activations level from layer to layer. */
static void create_layer(tg_optimizer *model, tg_tensor *key, layer l, int taps, tg_shape shape)
{
    tg_tensor *normal = tg_random_normal(tg_random_next(key), TG_F32, shape);
    tg_parameter(model, l.weight, tg_mul_scalar(normal, sqrt(2.0 / (l.inputs * taps))));
    tg_parameter(model, l.bias, tg_zeros(tg_graph_of(key), TG_F32, TG_SHAPE(l.outputs)));
}

void network_create(tg_optimizer *model, tg_tensor *key)
{
    for (const layer *l = convolutions; l < convolutions + 2; l++)
        create_layer(model, key, *l, TAPS * TAPS, TG_SHAPE(l->outputs, l->inputs, TAPS, TAPS));
    create_layer(model, key, hidden, 1, TG_SHAPE(hidden.inputs, hidden.outputs));
    create_layer(model, key, output, 1, TG_SHAPE(output.inputs, output.outputs));
}

static tg_tensor *dense(const tg_optimizer *model, layer l, tg_tensor *x)
{
    return tg_linear(x, tg_optimizer_tensor(model, l.weight), tg_optimizer_tensor(model, l.bias));
}

tg_tensor *network_logits(const tg_optimizer *model, tg_tensor *images)
{
    tg_tensor *x = images;
    for (const layer *l = convolutions; l < convolutions + 2; l++) {
        x = tg_conv(x, tg_optimizer_tensor(model, l->weight), tg_optimizer_tensor(model, l->bias),
                    &(tg_conv_options){.padding = TG_INTS(1)});
        x = tg_max_pool(tg_relu(x), TG_INTS(2), NULL);
    }
    x = tg_relu(dense(model, hidden, tg_reshape(x, TG_SHAPE(-1, hidden.inputs))));
    return dense(model, output, x);
}
