/* Making tensors, asking about them, and reading their elements. */
#ifndef TGRAPH_TENSOR_H
#define TGRAPH_TENSOR_H

#include "tgraph/graph.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Tensors from data. Their lengths are plain numbers. */

/** A copy of dense, row-major `data`. Compiled code takes it as an argument, so the same
 *  operations on other data of this shape compile nothing. */
TG_API TG_NODISCARD tg_tensor *tg_from_data(tg_graph *g, tg_dtype dtype, tg_shape shape,
                                            const void *data);

/** The same, but compiled into the code that uses it, where it is folded and packed once. That
 *  suits weights. Code compiled for one constant does not serve another. */
TG_API TG_NODISCARD tg_tensor *tg_constant(tg_graph *g, tg_dtype dtype, tg_shape shape,
                                           const void *data);

typedef struct {
    bool constant;          /**< As tg_constant. */
    bool column_major;      /**< The first axis varies fastest. */
    const int64_t *strides; /**< Or any layout: the step of each axis, in elements, of any sign. */
    /** Uses the memory in place. It must stay valid and unchanged until `release` is called, or
     *  else until the graph and its programs are freed. Bools and misaligned data are copied. */
    bool borrow;
    /** Called once with `owner` when tgraph is done with the memory, also if the call fails. */
    void (*release)(void *owner);
    void *owner;
} tg_import_options;

/** The general form of the two above. `data` points at the element whose indices are all 0. */
TG_API TG_NODISCARD tg_tensor *tg_import(tg_graph *g, tg_dtype dtype, tg_shape shape,
                                         const void *data, const tg_import_options *options);

/* Scalars: tensors of rank 0. Like data, they are arguments of the code that realizes a tensor. */

/** `value` in `dtype`. For bool and the integers, a fraction, infinity or NaN is TG_ERR_DTYPE.
 *  A value that does not fit them, or reaches 2^53 and so may have been rounded, is TG_ERR_ARG.
 *  Every call that takes a scalar as a double follows this rule. */
TG_API TG_NODISCARD tg_tensor *tg_scalar(tg_graph *g, tg_dtype dtype, double value);

/** The same for an integer of any size. */
TG_API TG_NODISCARD tg_tensor *tg_integer(tg_graph *g, tg_dtype dtype, int64_t value);

/** A complex number in `dtype`, which is c64 or c128, else TG_ERR_DTYPE. */
TG_API TG_NODISCARD tg_tensor *tg_complex_scalar(tg_graph *g, tg_dtype dtype, double real,
                                                 double imag);

/** `value` in the graph and dtype of `x`. */
TG_API TG_NODISCARD tg_tensor *tg_scalar_like(tg_tensor *x, double value);

/** A length, which may be symbolic, as an i64 scalar. */
TG_API TG_NODISCARD tg_tensor *tg_from_dim(tg_graph *g, tg_dim dim);

/* Computed tensors. They take no memory until realized, and their lengths may be symbolic. */

/** Every element is 0, 1 or `value`. */
TG_API TG_NODISCARD tg_tensor *tg_zeros(tg_graph *g, tg_dtype dtype, tg_shape shape);
TG_API TG_NODISCARD tg_tensor *tg_ones(tg_graph *g, tg_dtype dtype, tg_shape shape);
TG_API TG_NODISCARD tg_tensor *tg_full(tg_graph *g, tg_dtype dtype, tg_shape shape, double value);

/** The same in the graph, dtype and shape of `x`. */
TG_API TG_NODISCARD tg_tensor *tg_zeros_like(const tg_tensor *x);
TG_API TG_NODISCARD tg_tensor *tg_ones_like(const tg_tensor *x);
TG_API TG_NODISCARD tg_tensor *tg_full_like(const tg_tensor *x, double value);

/** start, start + step, ... up to but without `end`, cast to `dtype`. TG_ERR_ARG if `step` is 0. */
TG_API TG_NODISCARD tg_tensor *tg_arange(tg_graph *g, tg_dtype dtype, tg_dim start, tg_dim end,
                                         int64_t step);

/** Each element is its own position along `axis`. */
TG_API TG_NODISCARD tg_tensor *tg_iota(tg_graph *g, tg_dtype dtype, tg_shape shape, int axis);

/* Queries. They compute nothing, and answer while the graph holds an error. NULL has no graph,
 * the dtype TG_DTYPE_COUNT, no axes and no elements. */

/** The graph that owns `x`, its dtype, its lengths, and how many of those it has. */
TG_API tg_graph *tg_graph_of(const tg_tensor *x);
TG_API tg_dtype tg_dtype_of(const tg_tensor *x);
TG_API tg_shape tg_shape_of(const tg_tensor *x);
TG_API int tg_rank(const tg_tensor *x);

/** The length of one axis. A bad axis gives 0, and the graph keeps TG_ERR_ARG. */
TG_API tg_dim tg_length(const tg_tensor *x, int axis);

/** The product of the lengths. */
TG_API tg_dim tg_element_count(const tg_tensor *x);

/* Results. A NULL tensor gives TG_ERR_ARG; tg_graph_status has the first cause. */

/** Computes `x`, compiling unless the same operations on the same types were compiled before.
 *  It then holds its elements and lets go of its history. TG_ERR_RANGE tells of a bad index,
 *  divisor or exponent in the data; TG_ERR_ARG of an input or a symbol, which has no value. */
TG_API tg_status tg_realize(tg_tensor *x);

/** Computes several tensors of one graph together, so that what they share is computed once. */
TG_API tg_status tg_realize_all(tg_tensor *const *tensors, int count);

/** Realizes `x` and gives its elements, dense and row-major, or NULL on failure. They are valid
 *  until `x` is released or written in place. */
TG_API const void *tg_data(tg_tensor *x);

/** Realizes `x` and copies its elements. TG_ERR_ARG unless they take exactly `size` bytes. */
TG_API tg_status tg_read(tg_tensor *x, void *buffer, size_t size);
TG_API tg_status tg_read_column_major(tg_tensor *x, void *buffer, size_t size);

/** Realizes a real or bool tensor of one element, and gives that. NaN on failure. */
TG_API double tg_item(tg_tensor *x);

/** Realizes `x` and gives its type and elements as text, or NULL on failure. Large tensors show
 *  the ends of each axis. The text is valid until the next tg_to_string on this graph. */
TG_API const char *tg_to_string(tg_tensor *x);

#ifdef __cplusplus
}
#endif

#endif
