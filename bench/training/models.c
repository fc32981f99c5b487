#include "models.h"

#include "network.h"

#include <stdio.h>
#include <string.h>

/* The tensors whose names start alike. */
typedef struct {
    const tg_optimizer *model;
    char path[128];
} module;

static module child(module parent, const char *name)
{
    size_t length = strlen(parent.path);
    snprintf(parent.path + length, sizeof parent.path - length, "%s%s", length ? "." : "", name);
    return parent;
}

static module item(module list, int index)
{
    char name[16];
    snprintf(name, sizeof name, "%d", index);
    return child(list, name);
}

static tg_tensor *tensor(module m, const char *name)
{
    return tg_optimizer_tensor(m.model, child(m, name).path);
}

static tg_tensor *linear(module m, tg_tensor *x)
{
    return tg_linear(x, tensor(m, "weight"), tensor(m, "bias"));
}

static tg_tensor *mlp(const tg_optimizer *model, tg_tensor *x)
{
    module layers = {model};
    x = tg_relu(linear(item(layers, 0), x));
    x = tg_relu(linear(item(layers, 2), x));
    return linear(item(layers, 4), x);
}

static tg_tensor *conv_norm(module conv, module norm, tg_tensor *x, int stride)
{
    tg_tensor *weight = tensor(conv, "weight");
    tg_conv_options options = {TG_INTS(stride), .padding = TG_INTS(tg_length(weight, 2) / 2)};
    return tg_batch_norm_training(tg_conv(x, weight, NULL, &options), tensor(norm, "running_mean"),
                                  tensor(norm, "running_var"), tensor(norm, "weight"),
                                  tensor(norm, "bias"), 0.1, 1e-5);
}

static tg_tensor *residual_block(module m, tg_tensor *x, int stride)
{
    tg_tensor *y = tg_relu(conv_norm(child(m, "conv1"), child(m, "bn1"), x, stride));
    y = conv_norm(child(m, "conv2"), child(m, "bn2"), y, 1);
    if (stride > 1)
        x = conv_norm(child(m, "downsample.0"), child(m, "downsample.1"), x, stride);
    return tg_relu(tg_add(x, y));
}

static tg_tensor *resnet18(const tg_optimizer *model, tg_tensor *x)
{
    static const char *const stages[] = {"layer1", "layer2", "layer3", "layer4"};
    module net = {model};
    x = tg_relu(conv_norm(child(net, "conv1"), child(net, "bn1"), x, 2));
    x = tg_max_pool(x, TG_INTS(3), &(tg_pool_options){TG_INTS(2), .padding = TG_INTS(1)});
    for (int i = 0; i < 4; i++) {
        x = residual_block(item(child(net, stages[i]), 0), x, i ? 2 : 1);
        x = residual_block(item(child(net, stages[i]), 1), x, 1);
    }
    return linear(child(net, "fc"), tg_mean(x, TG_AXES(2, 3), TG_DROP_AXES));
}

enum { HEADS = 4, BLOCKS = 4 };

static tg_tensor *layer_norm(module m, tg_tensor *x)
{
    return tg_layer_norm(x, -1, tensor(m, "weight"), tensor(m, "bias"), 1e-5);
}

static tg_tensor *heads(module m, tg_tensor *x)
{
    tg_shape split = TG_SHAPE(tg_length(x, 0), tg_length(x, 1), HEADS, -1);
    return tg_swap_axes(tg_reshape(linear(m, x), split), 1, 2);
}

static tg_tensor *transformer_block(module m, tg_tensor *x)
{
    tg_tensor *y = layer_norm(child(m, "norm1"), x);
    y = tg_attention(heads(child(m, "query"), y), heads(child(m, "key"), y),
                     heads(child(m, "value"), y),
                     &(tg_attention_options){.causal = TG_CAUSAL_TOP_LEFT});
    x = tg_add(x, linear(child(m, "mix"), tg_reshape(tg_swap_axes(y, 1, 2), tg_shape_of(x))));
    y = tg_gelu(linear(child(m, "up"), layer_norm(child(m, "norm2"), x)));
    return tg_add(x, linear(child(m, "down"), y));
}

static tg_tensor *transformer(const tg_optimizer *model, tg_tensor *tokens)
{
    module net = {model};
    tg_tensor *x =
        tg_add(tg_embedding(tensor(net, "tokens.weight"), tokens), tensor(net, "places"));
    for (int i = 0; i < BLOCKS; i++)
        x = transformer_block(item(child(net, "blocks"), i), x);
    return linear(child(net, "head"), layer_norm(child(net, "norm"), x));
}

model_logits *model_named(const char *name)
{
    static const struct {
        const char *name;
        model_logits *logits;
    } models[] = {{"mlp", mlp},
                  {"cnn", network_logits},
                  {"resnet18", resnet18},
                  {"transformer", transformer}};
    for (size_t i = 0; i < sizeof models / sizeof *models; i++)
        if (!strcmp(models[i].name, name))
            return models[i].logits;
    return NULL;
}
