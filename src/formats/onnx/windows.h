/* The attributes of the operators that slide a window over images. */
#ifndef TG_FORMATS_ONNX_WINDOWS_H
#define TG_FORMATS_ONNX_WINDOWS_H

#include "formats/onnx/node.h"

typedef enum { TG_EXPLICIT, TG_VALID, TG_SAME_UPPER, TG_SAME_LOWER } tg_onnx_auto_pad;

/* Each list has an element for every spatial axis. */
typedef struct {
    tg_ints input, kernel, stride, dilation, before, after;
    tg_onnx_auto_pad padding;
} tg_onnx_windows;

/* The lengths after [N, C], of which there must be one. */
tg_shape tg_onnx_spatial_shape(const tg_tensor *x);

/* A list of `count` values, whose default is also the least that it may hold. */
tg_ints tg_onnx_by_axis(tg_onnx_node *node, const char *name, int count, int least);

/* The attributes as they are, and with the padding that `auto_pad` asks of the first input. */
tg_onnx_windows tg_onnx_read_windows(tg_onnx_node *node, tg_shape input, tg_ints kernel);
tg_onnx_windows tg_onnx_sliding_windows(tg_onnx_node *node, tg_ints kernel);

/* How many positions `count` windows cover on an axis. */
tg_dim tg_onnx_reach(tg_graph *g, const tg_onnx_windows *w, int axis, tg_dim count);

/* Divides `total` between the two ends of an axis. */
void tg_onnx_share_padding(tg_graph *g, tg_onnx_windows *w, int axis, tg_dim total);

tg_ints tg_onnx_kernel_of(tg_onnx_node *node, const tg_tensor *weights);
tg_conv_options tg_onnx_conv_options(tg_onnx_node *node, const tg_tensor *weights);

#endif
