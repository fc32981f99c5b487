/* The fields of each struct in attrs.h, in the order that the text form prints them. */
#include "ir/fields.h"

#define MEMBER(op, member) \
    #member, offsetof(tg_##op##_attrs, member), sizeof(((tg_##op##_attrs *)0)->member)
#define FIELD(op, member, kind) {MEMBER(op, member), TG_FIELD_##kind}
#define RARE(op, member) {MEMBER(op, member), TG_FIELD_DOUBLE, .is_rare = true}
#define CHOICE(op, member, names) {MEMBER(op, member), TG_FIELD_ENUM, names}
#define FIELDS(op, ...)                                                        \
    static const tg_field op##_fields[] = {__VA_ARGS__};                       \
    const tg_fields tg_##op##_fields = {op##_fields, TG_COUNT_OF(op##_fields), \
                                        sizeof(tg_##op##_attrs)}

/* These also serve the structs that begin with them. */
#define CONV_FIELDS                                                                    \
    FIELD(conv, stride, INTS), FIELD(conv, dilation, INTS), FIELD(conv, before, DIMS), \
        FIELD(conv, after, DIMS), FIELD(conv, groups, INT)
#define SLIDING_FIELDS                                                                        \
    FIELD(sliding, size, DIMS), FIELD(sliding, stride, INTS), FIELD(sliding, dilation, INTS), \
        FIELD(sliding, before, DIMS), FIELD(sliding, after, DIMS), FIELD(sliding, ceil_mode, BOOL)

static const char *const scatter_modes[] = {"replace", "add", "mul", "maximum", "minimum", NULL};
static const char *const causal_names[] = {"none", "top_left", "bottom_right", NULL};
static const char *const undefined_names[] = {"zero_if_blind", "nan", "zero", NULL};
static const char *const coordinate_names[] = {"half_pixel", "align_corners", "asymmetric",
                                               "centred",    "crop",          NULL};
static const char *const interpolation_names[] = {
    "nearest",      "nearest_exact",     "linear",          "cubic", "lanczos3", "nearest_floor",
    "nearest_ceil", "nearest_half_down", "nearest_half_up", NULL};

tg_op tg_scatter_combiner(tg_scatter_mode mode)
{
    static const tg_op combiners[] = {[TG_SCATTER_ADD] = TG_OP_ADD,
                                      [TG_SCATTER_MUL] = TG_OP_MUL,
                                      [TG_SCATTER_MAX] = TG_OP_MAXIMUM,
                                      [TG_SCATTER_MIN] = TG_OP_MINIMUM};
    return combiners[mode];
}

const tg_fields tg_none_fields = {};

FIELDS(param, FIELD(param, type, TYPE), FIELD(param, index, INT));
FIELDS(constant, FIELD(constant, type, TYPE), FIELD(constant, data, BLOB));
FIELDS(iota, FIELD(iota, type, TYPE), FIELD(iota, axis, INT));
FIELDS(size, FIELD(size, value, DIM));
FIELDS(cast, FIELD(cast, to, DTYPE));
FIELDS(broadcast, FIELD(broadcast, shape, DIMS), FIELD(broadcast, axes, INTS));
FIELDS(reshape, FIELD(reshape, shape, DIMS));
FIELDS(transpose, FIELD(transpose, order, INTS));
FIELDS(slice, FIELD(slice, shape, DIMS), FIELD(slice, start, DIMS), FIELD(slice, step, INTS));
FIELDS(window, FIELD(window, axes, INTS), FIELD(window, size, DIMS), FIELD(window, stride, INTS),
       FIELD(window, dilation, INTS));
FIELDS(pad, FIELD(pad, before, DIMS), FIELD(pad, after, DIMS));
FIELDS(concat, FIELD(concat, axis, INT));
FIELDS(gather, FIELD(gather, follows, INTS));
FIELDS(scatter, FIELD(scatter, follows, INTS), CHOICE(scatter, mode, scatter_modes),
       FIELD(scatter, from_end, BOOL));
FIELDS(cumulative, FIELD(cumulative, combine, OP), FIELD(cumulative, axis, INT),
       FIELD(cumulative, reverse, BOOL), FIELD(cumulative, exclusive, BOOL));
FIELDS(argsort, FIELD(argsort, count, DIM), FIELD(argsort, descending, BOOL),
       FIELD(argsort, in_segments, BOOL));
FIELDS(buffer, FIELD(buffer, compact, BOOL), FIELD(buffer, unfused, BOOL));
FIELDS(reduce, FIELD(reduce, combine, OP), FIELD(reduce, axes, INTS));
FIELDS(dot, FIELD(dot, lhs_contract, INTS), FIELD(dot, rhs_contract, INTS),
       FIELD(dot, lhs_batch, INTS), FIELD(dot, rhs_batch, INTS), FIELD(dot, diagonal, DIMS),
       FIELD(dot, widens, BOOL), FIELD(dot, small, BOOL));
FIELDS(conv, CONV_FIELDS);
FIELDS(call, FIELD(call, body, REGION));
FIELDS(result, FIELD(result, index, INT));
FIELDS(update_slice, FIELD(update_slice, start, DIMS), FIELD(update_slice, moved, INTS));
FIELDS(length, FIELD(length, symbol, DIM), FIELD(length, bound, DIM));
FIELDS(apply_c, FIELD(apply_c, function, FUNCTION), FIELD(apply_c, by_first, FUNCTION),
       FIELD(apply_c, by_second, FUNCTION));
FIELDS(call_c, FIELD(call_c, function, FUNCTION), FIELD(call_c, passing, INTS),
       FIELD(call_c, impure, BOOL), FIELD(call_c, signature, REGION));
FIELDS(cond, FIELD(cond, if_true, REGION), FIELD(cond, if_false, REGION));
FIELDS(loop, FIELD(loop, condition, REGION), FIELD(loop, body, REGION));
FIELDS(scan, FIELD(scan, steps, DIM), FIELD(scan, carried, INT), FIELD(scan, sliced, INT),
       FIELD(scan, reverse, BOOL), FIELD(scan, body, REGION));

FIELDS(negative_side, FIELD(negative_side, factor, DOUBLE));
FIELDS(softmax, FIELD(softmax, axis, INT));
FIELDS(norm, FIELD(norm, first_axis, INT), FIELD(norm, epsilon, DOUBLE));
FIELDS(batch_norm, FIELD(batch_norm, epsilon, DOUBLE));
FIELDS(group_norm, FIELD(group_norm, groups, INT), FIELD(group_norm, epsilon, DOUBLE));
FIELDS(attention, FIELD(attention, scale, DOUBLE), FIELD(attention, softcap, DOUBLE),
       CHOICE(attention, causal, causal_names), CHOICE(attention, undefined, undefined_names));
FIELDS(threefry, FIELD(threefry, word, INT));
FIELDS(conv_transpose, FIELD(conv_transpose, stride, INTS), FIELD(conv_transpose, dilation, INTS),
       FIELD(conv_transpose, before, INTS), FIELD(conv_transpose, after, INTS),
       FIELD(conv_transpose, output_padding, INTS), FIELD(conv_transpose, groups, INT));
FIELDS(deform_conv, CONV_FIELDS, FIELD(deform_conv, offset_groups, INT));
FIELDS(sliding, SLIDING_FIELDS);
FIELDS(avg_pool, SLIDING_FIELDS, FIELD(avg_pool, exclude_padding, BOOL));
FIELDS(adaptive_pool, FIELD(adaptive_pool, size, DIMS));
FIELDS(interpolate, FIELD(interpolate, axis, INT), FIELD(interpolate, length, DIM),
       CHOICE(interpolate, mode, interpolation_names),
       CHOICE(interpolate, coordinates, coordinate_names), FIELD(interpolate, scale, DOUBLE),
       RARE(interpolate, cubic_coefficient), FIELD(interpolate, antialias, BOOL),
       FIELD(interpolate, exclude_outside, BOOL), RARE(interpolate, first), RARE(interpolate, last),
       RARE(interpolate, outside));
FIELDS(ctc, FIELD(ctc, blank, INT), FIELD(ctc, zero_infinity, BOOL));
