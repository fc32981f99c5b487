/* The attributes of operations. Axes are never negative here, unless a field says so. */
#ifndef TG_IR_ATTRS_H
#define TG_IR_ATTRS_H

#include "ir/op.h"
#include "support/blob.h"
#include "tgraph/dim.h"
#include "tgraph/foreign.h"
#include "tgraph/nn.h"
#include "tgraph/scatter.h"

typedef struct {
    const tg_type *type;
    int index;
} tg_param_attrs;

/* Small constants are equal if their bytes are, large ones if their blob is the same. */
typedef struct {
    const tg_type *type;
    tg_blob *data;
} tg_constant_attrs;

/* Each element is its own position along `axis`. */
typedef struct {
    const tg_type *type;
    int axis;
} tg_iota_attrs;

/* A length as an i64 scalar. */
typedef struct {
    tg_dim value;
} tg_size_attrs;

typedef struct {
    tg_dtype to;
} tg_cast_attrs;

/* Axis j of the operand lands on axis axes[j], where it has the same length or stretches from 1. */
typedef struct {
    tg_shape shape;
    tg_axes axes;
} tg_broadcast_attrs;

typedef struct {
    tg_shape shape;
} tg_reshape_attrs;

/* Axis i of the result is axis order[i] of the operand. */
typedef struct {
    tg_axes order;
} tg_transpose_attrs;

/* result[i] = x[start + i * step] on every axis. Steps are plain numbers of either sign. */
typedef struct {
    tg_shape shape;
    tg_ints start, step;
} tg_slice_attrs;

/* Sliding windows. Each of `axes` comes to count windows, and one axis of taps for each is
 * appended: result[..., o, ..., t] = x[..., o * stride + t * dilation, ...]. */
typedef struct {
    tg_axes axes;
    tg_ints size, stride, dilation;
} tg_window_attrs;

/* Surrounds the first operand, on every axis, with the second, a scalar. */
typedef struct {
    tg_ints before, after;
} tg_pad_attrs;

typedef struct {
    int axis;
} tg_concat_attrs;

/* Axis j of the first operand follows axis follows[j] of the result, or, where that is -1, is
 * indexed by the next of the other operands. Those are integers of the result's shape, and a
 * value outside the axis is a range error. */
typedef struct {
    tg_axes follows;
} tg_gather_attrs;

/* The mirror of gather: the first operand, with each element of the second combined, in row-major
 * order, into the element that a gather would read for it. The other operands are the indices.
 * They have the shape of the second, except that a length of 1 stretches. */
typedef struct {
    tg_axes follows;
    tg_scatter_mode mode;
    bool from_end; /* negative indices count from the end; simplifying sets this */
} tg_scatter_attrs;

tg_op tg_scatter_combiner(tg_scatter_mode mode); /* of any mode but replace */

/* A running reduction by ADD, MUL, MAXIMUM or MINIMUM, as in tgraph/cumulative.h. */
typedef struct {
    tg_op combine;
    int axis;
    bool reverse, exclusive;
} tg_cumulative_attrs;

/* The first `count` of the i64 positions that order the last axis, as in tgraph/sort.h; or those
 * of each segment of it in turn. Segment i starts at i * length / TG_SEGMENTS. */
typedef struct {
    tg_dim count;
    bool descending, in_segments;
} tg_argsort_attrs;

enum { TG_SEGMENTS = 8 };

/* A `compact` buffer is a small part of the work, so its code is kept short rather than quick.
 * One that is `unfused` ends its kernel, since every task of its reader would need all of it. */
typedef struct {
    bool compact, unfused;
} tg_buffer_attrs;

/* Drops `axes`, combining by ADD, MUL, MAXIMUM or MINIMUM in the operand's dtype. */
typedef struct {
    tg_op combine;
    tg_axes axes;
} tg_reduce_attrs;

/* The result has the batch axes, then the free axes of lhs, then those of rhs. A `diagonal` d
 * promises that lhs[..., i, j] is 0 for j > i + d. Those products are left out, whatever rhs holds.
 * One that `widens` takes operands of i8, u8 or i16, which may differ, and gives i32. If it is
 * `small` too, it promises that no element of rhs is beyond 64 either way. */
typedef struct {
    tg_axes lhs_contract, rhs_contract, lhs_batch, rhs_batch;
    tg_ints diagonal; /* one or none */
    bool widens, small;
} tg_dot_attrs;

/* [N, C, in...] by [O, C / groups, taps...] gives [N, O, out...]. Lists are by spatial axis. */
typedef struct {
    tg_ints stride, dilation, before, after;
    int groups;
} tg_conv_attrs;

/* Applies a region to the operands. */
typedef struct {
    const struct tg_region *body;
} tg_call_attrs;

typedef struct {
    int index;
} tg_result_attrs;

/* The first operand with the second written over it from `start` on. Each further operand, an i64
 * scalar, moves the start along one of the axes `moved`. If it is negative or moves the update out
 * of the axis, that is a range error. */
typedef struct {
    tg_ints start;
    tg_axes moved;
} tg_update_slice_attrs;

/* Its operand, an i64 scalar, which from here on is the value of `symbol`. Such nodes are the last
 * results of a module, each computed with no use of its own symbol or of those after it. */
typedef struct {
    tg_dim symbol;
    tg_dim bound; /* or TG_NO_BOUND */
} tg_length_attrs;

/* A C function. It may lack either part, and the name is padded with zeros. */
typedef struct {
    tg_c_address address;
    char name[128];
} tg_function;

/* `function` on each element of one or two operands. The second may be a scalar. */
typedef struct {
    tg_function function;
    tg_function by_first, by_second; /* its derivatives, or all zeros */
} tg_apply_c_attrs;

#define TG_TOKEN_DTYPE TG_U8

/* Argument i of `function` has the type of parameter i of `signature`, and goes by the tg_passing
 * passing[i]. Those that go in are the operands, and the others the results. An impure call has
 * one more of each, a scalar token, by which it follows the call before it. */
typedef struct {
    tg_function function;
    tg_ints passing;
    bool impure;
    const struct tg_region *signature;
} tg_call_c_attrs;

/* The first operand, a bool scalar, chooses the region that is applied to the others. */
typedef struct {
    const struct tg_region *if_true, *if_false;
} tg_cond_attrs;

/* Both regions take all the operands. While `condition` gives true, the results of `body` replace
 * the first operands. Their final values are the results. */
typedef struct {
    const struct tg_region *condition, *body;
} tg_loop_attrs;

/* The operands are `carried` first values, `sliced` tensors of `steps` rows, then any others. Each
 * step applies `body` to the carried values, a row of each sliced tensor and the others. It gives
 * the next carried values, then a row of each further result. The results are the final carried
 * values, then those rows stacked. */
typedef struct {
    tg_dim steps;
    int carried, sliced;
    bool reverse; /* rows are read and written from the last to the first */
    const struct tg_region *body;
} tg_scan_attrs;

/* Module ops. tgraph/nn.h says what they compute. */

/* What multiplies an activation where x <= 0. */
typedef struct {
    double factor;
} tg_negative_side_attrs;

typedef struct {
    int axis;
} tg_softmax_attrs;

typedef struct {
    int first_axis;
    double epsilon;
} tg_norm_attrs;

typedef struct {
    double epsilon;
} tg_batch_norm_attrs;

typedef struct {
    int groups;
    double epsilon;
} tg_group_norm_attrs;

/* What attention gives for a row whose softmax is NaN: one that sees no key, or has a score that is
 * NaN or inf. */
typedef enum {
    TG_UNDEFINED_ZERO_IF_BLIND, /* zeros if it sees no key, else NaN */
    TG_UNDEFINED_NAN,
    TG_UNDEFINED_ZERO,
} tg_undefined_rows;

/* A scale of 0 stands for 1 / sqrt(depth), and a softcap of 0 for none. */
typedef struct {
    double scale, softcap;
    tg_causal causal;
    tg_undefined_rows undefined;
} tg_attention_attrs;

/* One of the two u32 that Threefry-2x32-20 makes of a u64 key and each counter. */
typedef struct {
    int word;
} tg_threefry_attrs;

typedef struct {
    tg_ints stride, dilation, before, after, output_padding;
    int groups;
} tg_conv_transpose_attrs;

typedef struct {
    tg_conv_attrs conv; /* first, so that the type rule of conv applies */
    int offset_groups;
} tg_deform_conv_attrs;

typedef struct {
    int blank;
    bool zero_infinity;
} tg_ctc_attrs;

/* Windows over the padded spatial axes of [N, C, spatial...]. */
typedef struct {
    tg_ints size, stride, dilation, before, after;
    bool ceil_mode;
} tg_sliding_attrs;

typedef struct {
    tg_sliding_attrs sliding; /* first, so that all pools share a type rule */
    bool exclude_padding;
} tg_avg_pool_attrs;

typedef struct {
    tg_shape size;
} tg_adaptive_pool_attrs;

/* Resamples one axis. A scale of 0 stands for the ratio of the lengths. */
typedef struct {
    int axis;
    tg_dim length;
    tg_interpolation mode;
    tg_coordinates coordinates;
    double scale, cubic_coefficient;
    bool antialias, exclude_outside;
    double first, last, outside;
} tg_interpolate_attrs;

/* A node keeps only the member that its op uses. */
typedef union {
    tg_param_attrs param;
    tg_constant_attrs constant;
    tg_iota_attrs iota;
    tg_size_attrs size;
    tg_cast_attrs cast;
    tg_broadcast_attrs broadcast;
    tg_reshape_attrs reshape;
    tg_transpose_attrs transpose;
    tg_slice_attrs slice;
    tg_window_attrs window;
    tg_pad_attrs pad;
    tg_concat_attrs concat;
    tg_gather_attrs gather;
    tg_scatter_attrs scatter;
    tg_cumulative_attrs cumulative;
    tg_argsort_attrs argsort;
    tg_buffer_attrs buffer;
    tg_reduce_attrs reduce;
    tg_dot_attrs dot;
    tg_conv_attrs conv;
    tg_call_attrs call;
    tg_result_attrs result;
    tg_update_slice_attrs update_slice;
    tg_length_attrs length;
    tg_apply_c_attrs apply_c;
    tg_call_c_attrs call_c;
    tg_cond_attrs cond;
    tg_loop_attrs loop;
    tg_scan_attrs scan;
    tg_negative_side_attrs negative_side;
    tg_softmax_attrs softmax;
    tg_norm_attrs norm;
    tg_batch_norm_attrs batch_norm;
    tg_group_norm_attrs group_norm;
    tg_attention_attrs attention;
    tg_ctc_attrs ctc;
    tg_threefry_attrs threefry;
    tg_conv_transpose_attrs conv_transpose;
    tg_deform_conv_attrs deform_conv;
    tg_sliding_attrs sliding;
    tg_avg_pool_attrs avg_pool;
    tg_adaptive_pool_attrs adaptive_pool;
    tg_interpolate_attrs interpolate;
} tg_attrs;

#endif
