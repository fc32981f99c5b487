/* Sums of products. Dtypes promote as in elementwise.h, and a sum of no products is 0. */
#ifndef TGRAPH_LINALG_H
#define TGRAPH_LINALG_H

#include "tgraph/graph.h"

#ifdef __cplusplus
extern "C" {
#endif

/** Matrix product: [..., m, k] by [..., k, n] gives [..., m, n]. Leading axes broadcast. A vector
 *  on the left is a row and on the right a column, and the result lacks that axis.
 *  TG_ERR_SHAPE if k differs, an operand has rank 0, or the leading axes do not broadcast. */
TG_API TG_NODISCARD tg_tensor *tg_matmul(tg_tensor *lhs, tg_tensor *rhs);

/** Lists of axes, paired between the two sides by position. */
typedef struct {
    tg_axes lhs_contract, rhs_contract; /**< Multiplied and summed over. */
    tg_axes lhs_batch, rhs_batch;       /**< Walked in step. */
} tg_dot_options;

/** The result has the batch axes, then the other axes of `lhs`, then those of `rhs`; with no
 *  options it is the outer product. TG_ERR_SHAPE if paired lengths differ; TG_ERR_ARG if paired
 *  lists differ in size or an axis has two roles. */
TG_API TG_NODISCARD tg_tensor *tg_dot_general(tg_tensor *lhs, tg_tensor *rhs,
                                              const tg_dot_options *options);

/** Einstein summation, such as "bij,bjk->bik", in the notation of NumPy and PyTorch.
 *
 *  A letter names an axis, and "..." any number of axes, aligned at the right. Axes of one name
 *  have one length, or stretch from 1; within an operand they take its diagonal. Those missing
 *  after "->" are summed. With no "->", the result has the axes of "...", then the letters that
 *  occur once, capitals first and in alphabetical order. The library chooses the order of the
 *  products. TG_ERR_ARG for a malformed equation, TG_ERR_SHAPE if the operands do not fit it. */
TG_API TG_NODISCARD tg_tensor *tg_einsum(const char *equation, tg_tensor *const *operands,
                                         int count);

#ifdef __cplusplus
}
#endif

#endif
