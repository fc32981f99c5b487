#include "rounding.h"

#include "ir/fields.h"
#include "ir/regions.h"
#include "ir/walk.h"
#include "passes/layout/layout.h"
#include "passes/lower/lower.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* In units of the gap after 1. An op of arithmetic may fuse with another. */
static const double ARITHMETIC_ERROR = 2, MATHS_ERROR = 4, COMPLEX_ERROR = 16;

/* In any order, n terms err by at most n roundings of their magnitudes. Longer sums go in blocks,
 * except in a scatter. */
static const double LONGEST_BLOCK = 1024;

/* Winograd's transforms err by this many roundings of the same magnitudes. */
static const double WINOGRAD_ROUNDINGS = 64;

/* A sum this close to overflowing may do so in another order. */
static const double HEADROOM = 0x1p10;

static const struct {
    double gap, least, most;
} formats[TG_DTYPE_COUNT] = {
    [TG_F16] = {0x1p-10, 0x1p-24, 65504},
    [TG_BF16] = {0x1p-7, 0x1p-133, 0x1.fep127},
    [TG_F32] = {FLT_EPSILON, FLT_TRUE_MIN, FLT_MAX},
    [TG_F64] = {DBL_EPSILON, DBL_TRUE_MIN, DBL_MAX},
};

static unsigned short state[3];

/* Real errors are not independent: a function errs alike on like arguments. So in some samples all
 * errors lean one way, or one way from zero, and sums that overflow all do so alike. */
static enum { SCATTERED, LEANING, SCATTERED_LITTLE, LEANING_FROM_ZERO, MANNERS } manner;
static double lean;
static long shared_dice;

static double any_share(void)
{
    return 2 * erand48(state) - 1;
}

void begin_rounding_sample(int sample)
{
    uint64_t hash = tg_hash(&sample, sizeof sample, 0);
    memcpy(state, &hash, sizeof state);
    manner = sample % MANNERS;
    lean = any_share();
    shared_dice = sample / MANNERS;
}

static double share_of_bound(double value)
{
    if (manner == LEANING || manner == LEANING_FROM_ZERO)
        return manner == LEANING_FROM_ZERO && value < 0 ? -lean : lean;
    return any_share() * (manner == SCATTERED_LITTLE ? 0.3 : 1);
}

/* An infinite bound allows anything. A bound of -0 allows a zero either sign. */
static double disturbed(double value, double bound)
{
    static const double anything[] = {NAN, INFINITY, -INFINITY, 0.0, -0.0, 1, -1};
    long dice = nrand48(state) >> 8;
    if (isinf(bound))
        return anything[(manner == LEANING ? shared_dice : dice) % TG_COUNT_OF(anything)];
    if (bound == 0 && !signbit(bound))
        return value;
    /* Terms that cancel can do so exactly. */
    if (fabs(value) <= bound && (bound == 0 || dice % 4 == 0))
        return dice & 4 ? 0.0 : -0.0;
    return value + bound * share_of_bound(value);
}

/* All that follows computes in f64. */

static const tg_node *size_of(tg_ir *ir, const tg_node *x)
{
    const tg_node *real = tg_ir_unary(ir, TG_OP_ABS, tg_ir_cast(ir, tg_ir_real(ir, x), TG_F64));
    if (!tg_dtype_is(x->type->dtype, TG_COMPLEX))
        return real;
    return plus(ir, real, tg_ir_unary(ir, TG_OP_ABS, tg_ir_cast(ir, tg_ir_imag(ir, x), TG_F64)));
}

static const tg_node *is_below(tg_ir *ir, const tg_node *size, double limit)
{
    return less(ir, size, number(ir, size, limit));
}

static const tg_node *else_number(tg_ir *ir, const tg_node *holds, const tg_node *x, double other)
{
    return tg_ir_select(ir, holds, x, number(ir, x, other));
}

/* Where a NaN or an infinity goes is no matter of rounding, except in complex numbers. */
static const tg_node *finite_size_of(tg_ir *ir, const tg_node *x)
{
    const tg_node *size = size_of(ir, x);
    bool is_complex = tg_dtype_is(x->type->dtype, TG_COMPLEX);
    return else_number(ir, is_below(ir, size, INFINITY), size, is_complex ? INFINITY : 0);
}

/* `error` gaps of `size`, which among the denormals are of one width. */
static const tg_node *gaps(tg_ir *ir, tg_dtype dtype, const tg_node *size, double error)
{
    dtype = tg_dtype_part(dtype);
    const tg_node *bound = shifted(ir, scaled(ir, size, formats[dtype].gap), formats[dtype].least);
    return scaled(ir, bound, error);
}

static const tg_node *is_positive(tg_ir *ir, const tg_node *size)
{
    return less(ir, number(ir, size, 0), size);
}

static const tg_node *is_nan(tg_ir *ir, const tg_node *x)
{
    return tg_ir_binary(ir, TG_OP_NE, x, x);
}

static const tg_node *has_headroom(tg_ir *ir, tg_dtype dtype, const tg_node *size)
{
    return is_below(ir, size, formats[tg_working_dtype(tg_dtype_part(dtype))].most / HEADROOM);
}

/* The size of an integer. Anything else counts as more than any that is small. */
static const tg_node *integer_size_of(tg_ir *ir, const tg_node *x)
{
    const tg_node *size = finite_size_of(ir, x);
    const tg_node *is_whole = equal(ir, size, tg_ir_unary(ir, TG_OP_FLOOR, size));
    if (tg_dtype_is(x->type->dtype, TG_COMPLEX))
        is_whole = equal(ir, size, number(ir, size, 0));
    return else_number(ir, is_whole, size, 0x1p60);
}

static const tg_node *is_small_integer(tg_ir *ir, tg_dtype dtype, const tg_node *integer_size)
{
    return is_below(ir, integer_size, 2 / formats[tg_dtype_part(dtype)].gap);
}

static const tg_node *arithmetic_bound(tg_ir *ir, const tg_node *y)
{
    const tg_node *a = size_of(ir, y->in[0]), *b = size_of(ir, y->in[1]);
    const tg_node *are_finite = is_below(ir, maximum(ir, a, b), INFINITY);
    bool is_sum = y->op == TG_OP_ADD || y->op == TG_OP_SUB;
    const tg_node *size = is_sum ? maximum(ir, maximum(ir, a, b), size_of(ir, y)) : size_of(ir, y);
    const tg_node *rounds = both(ir, are_finite, is_positive(ir, minimum(ir, a, b)));
    const tg_node *integers =
        maximum(ir, integer_size_of(ir, y->in[0]), integer_size_of(ir, y->in[1]));
    const tg_node *is_exact = both(
        ir, is_small_integer(ir, y->type->dtype, maximum(ir, integers, integer_size_of(ir, y))),
        is_below(ir, size, INFINITY));
    rounds = both(ir, rounds, tg_ir_unary(ir, TG_OP_NOT, is_exact));
    return else_number(ir, rounds, gaps(ir, y->type->dtype, size, ARITHMETIC_ERROR), 0);
}

/* Special arguments give exactly what C gives, so a zero from one keeps its sign. */
static const tg_node *maths_bound(tg_ir *ir, const tg_node *y)
{
    const tg_node *size = finite_size_of(ir, y), *x = finite_size_of(ir, y->in[0]);
    bool may_underflow = y->op == TG_OP_EXP || y->op == TG_OP_SIGMOID;
    const tg_node *rounds = is_positive(ir, may_underflow ? plus(ir, size, x) : size);
    return else_number(ir, rounds, gaps(ir, y->type->dtype, size, MATHS_ERROR), 0);
}

/* Relative to the modulus. A power is exp(w log z), which multiplies the error of its exponent. */
static const tg_node *complex_bound(tg_ir *ir, const tg_node *y)
{
    const tg_node *size = size_of(ir, y), *first = size_of(ir, y->in[0]);
    const tg_node *last = size_of(ir, y->in[y->in_count - 1]);
    const tg_node *is_tame =
        has_headroom(ir, y->type->dtype, plus(ir, size, plus(ir, first, last)));
    if (y->op == TG_OP_POW) {
        const tg_node *logarithm = tg_ir_unary(ir, TG_OP_LOG, first);
        logarithm = shifted(ir, finite_size_of(ir, logarithm), M_PI);
        size = times(ir, size, shifted(ir, times(ir, last, logarithm), 1));
    }
    return else_number(ir, is_tame, gaps(ir, y->type->dtype, size, COMPLEX_ERROR), INFINITY);
}

static const tg_node *either_zero(tg_ir *ir, const tg_node *y)
{
    return tg_ir_filled(ir, tg_ir_type(ir, TG_F64, &y->type->shape), -0.0);
}

static const tg_node *elementwise_bound(tg_ir *ir, const tg_node *y)
{
    if (tg_dtype_is(y->type->dtype, TG_COMPLEX))
        return y->op == TG_OP_MUL || tg_op_is(y->op, TG_COSTLY) ? complex_bound(ir, y) : NULL;
    switch (y->op) {
    case TG_OP_ADD:
    case TG_OP_SUB:
    case TG_OP_MUL:
    case TG_OP_DIV:
        return arithmetic_bound(ir, y);
    case TG_OP_MAXIMUM:
    case TG_OP_MINIMUM:
        return either_zero(ir, y);
    case TG_OP_POW: /* a small one becomes a product, which may fuse and so not overflow */
        return tg_ir_select(ir, is_below(ir, arithmetic_bound(ir, y), INFINITY), maths_bound(ir, y),
                            arithmetic_bound(ir, y));
    case TG_OP_REM:
        return NULL;
    default:
        return tg_op_is(y->op, TG_COSTLY) ? maths_bound(ir, y) : NULL;
    }
}

static tg_op combiner_of(const tg_node *y)
{
    if (y->op == TG_OP_REDUCE)
        return y->attrs->reduce.combine;
    if (y->op == TG_OP_CUMULATIVE)
        return y->attrs->cumulative.combine;
    return y->op == TG_OP_SCATTER ? tg_scatter_combiner(y->attrs->scatter.mode) : TG_OP_ADD;
}

typedef const tg_node *measure(tg_ir *ir, const tg_node *x);

/* The same op on a measure of its terms or factors. */
static const tg_node *measured(tg_ir *ir, const tg_node *y, measure *of)
{
    const tg_node **in = TG_NEW(&ir->arena, const tg_node *, y->in_count);
    for (int i = 0; i < y->in_count; i++)
        in[i] = i < 2 ? of(ir, y->in[i]) : y->in[i];
    return tg_ir_with_inputs(ir, y, in);
}

/* How many meet in a result, or a bound on that. */
static tg_shape terms_of(const tg_node *y)
{
    const tg_shape *first = &y->in[0]->type->shape, *last = &y->in[y->in_count > 1]->type->shape;
    tg_axes taps = tg_ints_span(1, last->count);
    switch (y->op) {
    case TG_OP_REDUCE:
        return tg_ints_pick(first, &y->attrs->reduce.axes);
    case TG_OP_CUMULATIVE:
        return TG_SHAPE(first->at[y->attrs->cumulative.axis]);
    case TG_OP_DOT:
        return tg_ints_pick(first, &y->attrs->dot.lhs_contract);
    case TG_OP_CONV:
        return tg_ints_pick(last, &taps);
    default:
        return *last;
    }
}

static const tg_node *count_of_terms(tg_ir *ir, const tg_node *y, const tg_node *like)
{
    tg_shape terms = terms_of(y);
    return length_as(ir, like, tg_expr_product(ir, &terms));
}

/* A convolution, or the gradient of its weights, which contracts windows. */
static bool may_take_winograd(const tg_node *y)
{
    return y->op == TG_OP_CONV || (y->op == TG_OP_DOT && tg_is_unfolded(y->in[0]));
}

static const tg_node *sum_bound(tg_ir *ir, const tg_node *y)
{
    tg_dtype dtype = y->type->dtype, working = tg_working_dtype(dtype);
    const tg_node *size = measured(ir, y, finite_size_of), *count = count_of_terms(ir, y, size);
    double extra = may_take_winograd(y) ? WINOGRAD_ROUNDINGS : 2;
    const tg_node *roundings = shifted(
        ir, minimum(ir, count, number(ir, size, y->op == TG_OP_SCATTER ? INFINITY : LONGEST_BLOCK)),
        extra);
    const tg_node *erring = times(ir, size, roundings);
    const tg_node *bound = plus(ir, times(ir, gaps(ir, working, number(ir, size, 0), 1), count),
                                gaps(ir, working, erring, 0.5));
    bound = plus(ir, bound, gaps(ir, dtype, finite_size_of(ir, y), 1));
    const tg_node *rounds =
        tg_ir_unary(ir, TG_OP_NOT, is_small_integer(ir, dtype, measured(ir, y, integer_size_of)));
    bound = else_number(ir, rounds, bound, -0.0);

    /* A sum of halves within a layer that is raised stays in f32, where it does not overflow. */
    const tg_node *fits =
        is_below(ir, minimum(ir, size, size_of(ir, y)), formats[tg_dtype_part(dtype)].most);
    const tg_node *is_tame =
        both(ir, has_headroom(ir, dtype, size), tg_ir_binary(ir, TG_OP_OR, fits, is_nan(ir, y)));
    return else_number(ir, is_tame, bound, INFINITY);
}

static const tg_node *growth_of(tg_ir *ir, const tg_node *x)
{
    const tg_node *size = finite_size_of(ir, x);
    return maximum(ir, size, number(ir, size, 1));
}

static const tg_node *decay_of(tg_ir *ir, const tg_node *x)
{
    const tg_node *size = finite_size_of(ir, x);
    return else_number(ir, is_positive(ir, size),
                       maximum(ir, reciprocal(ir, size), number(ir, size, 1)), 1);
}

/* In some order, the large factors or the small ones may leave the range by themselves. */
static const tg_node *product_bound(tg_ir *ir, const tg_node *y)
{
    tg_dtype dtype = y->type->dtype;
    const tg_node *size = finite_size_of(ir, y);
    const tg_node *erring = times(ir, size, count_of_terms(ir, y, size));
    bool is_complex = tg_dtype_is(dtype, TG_COMPLEX);
    const tg_node *bound = plus(ir, gaps(ir, tg_working_dtype(dtype), erring, is_complex ? 2 : 1),
                                gaps(ir, dtype, size, 1));
    const tg_node *reach = maximum(ir, measured(ir, y, growth_of), measured(ir, y, decay_of));
    return else_number(ir, has_headroom(ir, dtype, reach),
                       else_number(ir, is_positive(ir, size), bound, is_complex ? -0.0 : 0),
                       INFINITY);
}

/* NULL if the op is exact. */
static const tg_node *bound_of(tg_ir *ir, const tg_node *y)
{
    if (!y->type || !tg_dtype_is(y->type->dtype, TG_INEXACT))
        return NULL;
    if (tg_op_is(y->op, TG_ELEMENTWISE))
        return elementwise_bound(ir, y);
    bool combines = y->op == TG_OP_REDUCE || y->op == TG_OP_CUMULATIVE || y->op == TG_OP_DOT ||
                    y->op == TG_OP_CONV ||
                    (y->op == TG_OP_SCATTER && y->attrs->scatter.mode != TG_SCATTER_REPLACE);
    if (!combines)
        return NULL;
    if (combiner_of(y) == TG_OP_ADD)
        return sum_bound(ir, y);
    return combiner_of(y) == TG_OP_MUL ? product_bound(ir, y) : either_zero(ir, y);
}

static const tg_node *disturbed_part(tg_ir *ir, const tg_node *part, const tg_node *bound,
                                     const char *name)
{
    tg_apply_c_attrs call = {tg_function_of((tg_c_address)disturbed, name)};
    const tg_node *in[] = {tg_ir_cast(ir, part, TG_F64), bound};
    return tg_ir_cast(ir, tg_ir_node(ir, TG_OP_APPLY_C, &call, in, 2), part->type->dtype);
}

/* Attention that is raised keeps the weights of its softmax, a product, in f32. */
static bool may_skip_rounding(const tg_node *original)
{
    return original->op == TG_OP_CAST && tg_working_dtype(original->type->dtype) == TG_F32 &&
           original->type->dtype != TG_F32 && original->in[0]->op == TG_OP_MUL &&
           original->in[0]->in[0]->op == TG_OP_EXP;
}

static const tg_node *disturb(void *ir, const tg_node *original, const tg_node *y)
{
    const tg_node *bound = may_skip_rounding(original)
                               ? gaps(ir, y->type->dtype, finite_size_of(ir, y), 1)
                               : bound_of(ir, y);
    if (!bound)
        return y;
    const tg_node *real = disturbed_part(ir, tg_ir_real(ir, y), bound, "real");
    if (!tg_dtype_is(y->type->dtype, TG_COMPLEX))
        return real;
    return tg_ir_binary(ir, TG_OP_COMPLEX, real,
                        disturbed_part(ir, tg_ir_imag(ir, y), bound, "imag"));
}

static const tg_region *disturb_region(void *ir, const tg_region *body)
{
    return tg_rewrite(ir, tg_rewrite_nested(ir, body, disturb_region, ir), disturb, ir);
}

const tg_region *with_random_rounding(tg_ir *ir, const tg_region *body)
{
    return disturb_region(ir, body);
}
