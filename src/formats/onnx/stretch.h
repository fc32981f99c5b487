/* ONNX broadcasts a length that turns out to be 1 at run time, while tensor calls take two symbolic
 * lengths that meet to be equal. These prepare operands for such calls. */
#ifndef TG_FORMATS_ONNX_STRETCH_H
#define TG_FORMATS_ONNX_STRETCH_H

#include "tgraph/tgraph.h"

/* Replaces up to three operands that broadcast along all but their last `matrix_axes`. */
void tg_onnx_stretch_operands(tg_tensor **operands, int count, int matrix_axes);

/* tg_broadcast */
tg_tensor *tg_onnx_broadcast(tg_tensor *x, tg_shape shape);

#endif
