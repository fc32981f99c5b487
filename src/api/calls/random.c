#include "tgraph/random.h"

#include "api/calls/random.h"
#include "api/check.h"
#include "api/conform.h"
#include "api/handle.h"
#include "ir/build.h"
#include "support/entropy.h"
#include "tgraph/in_place.h"
#include "tgraph/tensor.h"

#include <inttypes.h>
#include <math.h>

enum { WORD_BITS = 32 };

/* Two u32 of random bits for each element. */
typedef struct {
    const tg_node *low, *high;
} words;

static words words_at(tg_ir *ir, const tg_node *key, const tg_node *counters)
{
    if (key->type->dtype != TG_U64)
        tg_fail(TG_ERR_DTYPE, "a key must be u64");
    const tg_node *in[] = {key, counters};
    return (words){tg_ir_node(ir, TG_OP_THREEFRY, &(tg_threefry_attrs){}, in, 2),
                   tg_ir_node(ir, TG_OP_THREEFRY, &(tg_threefry_attrs){1}, in, 2)};
}

static words draw(tg_ir *ir, const tg_node *key, const tg_shape *shape)
{
    tg_dim count = tg_expr_product(ir, shape);
    tg_dtype dtype = tg_expr_at_most(ir, count, UINT32_MAX) ? TG_U32 : TG_U64;
    const tg_node *positions = tg_ir_iota(ir, tg_ir_type(ir, dtype, &TG_SHAPE(count)), 0);
    return words_at(ir, key, tg_ir_reshape(ir, positions, *shape));
}

static const tg_node *joined(tg_ir *ir, words w)
{
    const tg_node *high =
        tg_ir_with_number(ir, TG_OP_SHL, tg_ir_cast(ir, w.high, TG_U64), WORD_BITS);
    return tg_ir_binary(ir, TG_OP_OR, high, tg_ir_cast(ir, w.low, TG_U64));
}

/* A key that no stream of `key` with a number below 2^63 has, for the library's own needs. */
static const tg_node *private_key(tg_ir *ir, const tg_node *key, int which)
{
    const tg_node *counter = tg_ir_unary(ir, TG_OP_NOT, tg_ir_scalar(ir, TG_U64, which));
    return joined(ir, words_at(ir, key, counter));
}

enum { NEXT_STATE, NEXT_KEY, SECOND_DRAW };

/* The top `bits` of a word, at most 31, as a fraction. Signed integers convert the quickest. */
static const tg_node *fraction(tg_ir *ir, const tg_node *word, int bits, tg_dtype dtype)
{
    const tg_node *top =
        tg_ir_cast(ir, tg_ir_with_number(ir, TG_OP_SHR, word, WORD_BITS - bits), TG_I32);
    return tg_ir_with_number(ir, TG_OP_MUL, tg_ir_cast(ir, top, dtype), ldexp(1, -bits));
}

/* As many bits as `dtype` holds exactly, so that none rounds up to 1. */
static const tg_node *uniform(tg_ir *ir, words w, tg_dtype dtype)
{
    static const int digits[] = {[TG_F32] = 24, [TG_F64] = 53, [TG_F16] = 11, [TG_BF16] = 8};
    if (dtype != TG_F64)
        return tg_ir_cast(ir, fraction(ir, w.low, digits[dtype], TG_F32), dtype);
    int half = digits[dtype] / 2;
    const tg_node *rest = fraction(ir, w.high, digits[dtype] - half, dtype);
    return tg_ir_binary(ir, TG_OP_ADD, fraction(ir, w.low, half, dtype),
                        tg_ir_with_number(ir, TG_OP_MUL, rest, ldexp(1, -half)));
}

static const tg_type *checked_result(tg_ir *ir, const tg_call *call, unsigned families)
{
    const tg_type *given = call->args, *type = tg_checked_type(ir, given->dtype, &given->shape);
    tg_check_family(type->dtype, families);
    return type;
}

tg_tensor *tg_random_key(tg_graph *g, uint64_t seed)
{
    return tg_from_data(g, TG_U64, TG_SCALAR_SHAPE, &seed);
}

tg_tensor *tg_fresh_key(tg_graph *g)
{
    tg_tensor *key = tg_random_key(g, tg_entropy());
    if (key)
        key->value->is_fresh_key = true;
    return key;
}

static const tg_node *build_stream(tg_ir *ir, const tg_node **in, const tg_call *call)
{
    (void)call;
    tg_check_family(in[1]->type->dtype, TG_INTEGER);
    if (tg_node_rank(in[1]))
        tg_fail(TG_ERR_SHAPE, "the number of a stream must be a scalar");
    return joined(ir, words_at(ir, in[0], tg_ir_cast(ir, in[1], TG_U64)));
}

tg_tensor *tg_random_stream(tg_tensor *key, tg_tensor *number)
{
    return TG_RECORD("random_stream", build_stream, TG_OPERANDS(key, number));
}

static const tg_node *build_private_key(tg_ir *ir, const tg_node **in, const tg_call *call)
{
    return private_key(ir, in[0], *(const int *)call->args);
}

tg_tensor *tg_random_next(tg_tensor *key)
{
    tg_tensor *fresh =
        TG_RECORD("random_next", build_private_key, TG_OPERANDS(key), .args = &(int){NEXT_KEY});
    tg_tensor *state =
        TG_RECORD("random_next", build_private_key, TG_OPERANDS(key), .args = &(int){NEXT_STATE});
    bool advanced = tg_assign(key, state);
    tg_release(state);
    return advanced ? fresh : NULL;
}

static const tg_node *build_bits(tg_ir *ir, const tg_node **in, const tg_call *call)
{
    const tg_type *type = checked_result(ir, call, TG_INTEGER);
    words w = draw(ir, in[0], &type->shape);
    return tg_ir_cast(ir, tg_dtype_size(type->dtype) > sizeof(uint32_t) ? joined(ir, w) : w.low,
                      type->dtype);
}

tg_tensor *tg_random_bits(tg_tensor *key, tg_dtype dtype, tg_shape shape)
{
    return TG_RECORD("random_bits", build_bits, TG_OPERANDS(key), .args = &(tg_type){dtype, shape});
}

static const tg_node *build_uniform(tg_ir *ir, const tg_node **in, const tg_call *call)
{
    const tg_type *type = checked_result(ir, call, TG_FLOAT);
    return uniform(ir, draw(ir, in[0], &type->shape), type->dtype);
}

tg_tensor *tg_random_uniform(tg_tensor *key, tg_dtype dtype, tg_shape shape)
{
    return TG_RECORD("random_uniform", build_uniform, TG_OPERANDS(key),
                     .args = &(tg_type){dtype, shape});
}

/* The Box-Muller transform. A half turn has the same cosines as a whole one. */
static const tg_node *build_normal(tg_ir *ir, const tg_node **in, const tg_call *call)
{
    const tg_type *type = checked_result(ir, call, TG_FLOAT);
    tg_dtype dtype = tg_working_dtype(type->dtype);
    words first = draw(ir, in[0], &type->shape), second = {first.high};
    if (dtype == TG_F64)
        second = draw(ir, private_key(ir, in[0], SECOND_DRAW), &type->shape);

    const tg_node *u = uniform(ir, first, dtype);
    const tg_node *positive = tg_ir_binary(ir, TG_OP_SUB, tg_ir_filled(ir, u->type, 1), u);
    const tg_node *square =
        tg_ir_with_number(ir, TG_OP_MUL, tg_ir_unary(ir, TG_OP_LOG, positive), -2);
    const tg_node *angle = tg_ir_with_number(ir, TG_OP_MUL, uniform(ir, second, dtype), M_PI);
    const tg_node *normal = tg_ir_binary(ir, TG_OP_MUL, tg_ir_unary(ir, TG_OP_SQRT, square),
                                         tg_ir_unary(ir, TG_OP_COS, angle));
    return tg_ir_cast(ir, normal, type->dtype);
}

tg_tensor *tg_random_normal(tg_tensor *key, tg_dtype dtype, tg_shape shape)
{
    return TG_RECORD("random_normal", build_normal, TG_OPERANDS(key),
                     .args = &(tg_type){dtype, shape});
}

static const tg_node *wide_product(tg_ir *ir, const tg_node *a, const tg_node *b)
{
    return tg_ir_binary(ir, TG_OP_MUL, tg_ir_cast(ir, a, TG_U64), tg_ir_cast(ir, b, TG_U64));
}

static const tg_node *high_half(tg_ir *ir, const tg_node *x)
{
    return tg_ir_with_number(ir, TG_OP_SHR, x, WORD_BITS);
}

static const tg_node *sum_of(tg_ir *ir, const tg_node *a, const tg_node *b)
{
    return tg_ir_binary(ir, TG_OP_ADD, a, b);
}

/* floor(a * b / 2^64), by long multiplication. Unlike a remainder it has vector instructions. */
static const tg_node *scaled_down(tg_ir *ir, words a, const tg_node *b)
{
    const tg_node *low = tg_ir_cast(ir, b, TG_U32),
                  *high = tg_ir_cast(ir, high_half(ir, b), TG_U32);
    const tg_node *first =
        sum_of(ir, wide_product(ir, a.high, low), high_half(ir, wide_product(ir, a.low, low)));
    const tg_node *second = sum_of(ir, wide_product(ir, a.low, high),
                                   tg_ir_with_number(ir, TG_OP_AND, first, UINT32_MAX));
    return sum_of(ir, wide_product(ir, a.high, high),
                  sum_of(ir, high_half(ir, first), high_half(ir, second)));
}

typedef struct {
    tg_type type; /* first, for checked_result */
    int64_t low, high;
} integer_range;

static void check_range(const integer_range *range)
{
    tg_dtype dtype = range->type.dtype;
    bool is_signed = tg_dtype_is(dtype, TG_SIGNED);
    uint64_t greatest = UINT64_MAX >> (64 - 8 * tg_dtype_size(dtype) + is_signed);
    int64_t least = is_signed ? ~(int64_t)greatest : 0;
    if (range->low >= range->high)
        tg_fail(TG_ERR_ARG, "[%" PRId64 ", %" PRId64 ") is empty", range->low, range->high);
    if (range->low < least || (range->high > 0 && (uint64_t)range->high - 1 > greatest))
        tg_fail(TG_ERR_ARG, "[%" PRId64 ", %" PRId64 ") does not fit %s", range->low, range->high,
                tg_dtype_name(dtype));
}

static const tg_node *build_integers(tg_ir *ir, const tg_node **in, const tg_call *call)
{
    const tg_type *type = checked_result(ir, call, TG_INTEGER);
    check_range(call->args);
    const tg_node *low = tg_stretched(ir, tg_ir_cast(ir, in[1], TG_U64), &type->shape);
    const tg_node *high = tg_stretched(ir, tg_ir_cast(ir, in[2], TG_U64), &type->shape);
    const tg_node *steps =
        scaled_down(ir, draw(ir, in[0], &type->shape), tg_ir_binary(ir, TG_OP_SUB, high, low));
    return tg_ir_cast(ir, sum_of(ir, low, steps), type->dtype);
}

tg_tensor *tg_random_integers(tg_tensor *key, tg_dtype dtype, tg_shape shape, int64_t low,
                              int64_t high)
{
    tg_graph *g = tg_graph_of(key);
    tg_tensor *start = tg_integer(g, TG_I64, low), *end = tg_integer(g, TG_I64, high);
    tg_tensor *result = TG_RECORD("random_integers", build_integers, TG_OPERANDS(key, start, end),
                                  .args = &(integer_range){{dtype, shape}, low, high});
    tg_release(start);
    tg_release(end);
    return result;
}

static const tg_node *build_bernoulli(tg_ir *ir, const tg_node **in, const tg_call *call)
{
    const tg_type *type = checked_result(ir, call, TG_LOGICAL);
    tg_check_family(in[1]->type->dtype, TG_FLOAT);
    tg_dtype dtype = tg_working_dtype(in[1]->type->dtype);
    return tg_ir_binary(ir, TG_OP_LT, uniform(ir, draw(ir, in[0], &type->shape), dtype),
                        tg_stretched(ir, tg_ir_cast(ir, in[1], dtype), &type->shape));
}

tg_tensor *tg_random_bernoulli(tg_tensor *key, tg_tensor *probability, tg_shape shape)
{
    return TG_RECORD("random_bernoulli", build_bernoulli, TG_OPERANDS(key, probability),
                     .args = &(tg_type){TG_BOOL, shape});
}
