#include "accuracy.h"

#include "ir/element.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { BATCH = 4096 };

const tg_op maths_ops[] = {TG_OP_EXP,   TG_OP_EXPM1, TG_OP_TANH, TG_OP_SIGMOID, TG_OP_ERF,
                           TG_OP_LOG,   TG_OP_LOG1P, TG_OP_POW,  TG_OP_SIN,     TG_OP_COS,
                           TG_OP_ATAN2, TG_OP_HYPOT, TG_OP_REM};

typedef struct {
    tg_ir ir;
    tg_op op;
    tg_dtype dtype;
    map_function *function;
    unsigned short seed[3];
    double x[BATCH], y[BATCH], result[BATCH]; /* room for elements of the dtype */
    int filled;
    worst_error worst;
} sweep;

/* Doubles are precise enough to judge an f32, and many times quicker. */
#define WIDER(name, ...) (s->dtype == TG_F32 ? name(__VA_ARGS__) : name##l(__VA_ARGS__))

static long double reference(const sweep *s, double x, double y)
{
    switch (s->op) {
    case TG_OP_EXP:
        return WIDER(exp, x);
    case TG_OP_EXPM1:
        return WIDER(expm1, x);
    case TG_OP_TANH:
        return WIDER(tanh, x);
    case TG_OP_SIGMOID:
        return 1 / (1 + WIDER(exp, -x));
    case TG_OP_ERF:
        return WIDER(erf, x);
    case TG_OP_LOG:
        return WIDER(log, x);
    case TG_OP_LOG1P:
        return WIDER(log1p, x);
    case TG_OP_POW:
        return WIDER(pow, x, y);
    case TG_OP_SIN:
        return WIDER(sin, x);
    case TG_OP_COS:
        return WIDER(cos, x);
    case TG_OP_ATAN2:
        return WIDER(atan2, x, y);
    case TG_OP_HYPOT:
        return WIDER(hypot, x, y);
    default:
        return fmod(x, y);
    }
}

static double ulp_apart(tg_dtype dtype, double found, long double exact)
{
    double nearest = dtype == TG_F32 ? (float)exact : (double)exact;
    if (isnan(found) || isnan(nearest))
        return isnan(found) && isnan(nearest) ? 0 : INFINITY;
    if (!signbit(found) != !signbit(nearest))
        return INFINITY;
    if (isinf(found) || isinf(nearest) || exact == 0)
        return found == nearest ? 0 : INFINITY;

    int exponent = ilogbl(exact);
    double spacing = dtype == TG_F32 ? fmax(ldexp(FLT_EPSILON, exponent), FLT_TRUE_MIN)
                                     : fmax(ldexp(DBL_EPSILON, exponent), DBL_TRUE_MIN);
    return (double)(fabsl(found - exact) / spacing);
}

static void judge_batch(sweep *s)
{
    s->function((const void *[]){s->x, s->y}, s->result, BATCH);
    for (int i = 0; i < s->filled; i++) {
        double x = tg_element_get(s->dtype, s->x, i), y = tg_element_get(s->dtype, s->y, i);
        double found = tg_element_get(s->dtype, s->result, i);
        double ulp = ulp_apart(s->dtype, found, reference(s, x, y));
        if (ulp > s->worst.ulp)
            s->worst = (worst_error){ulp, x, y};
    }
    s->filled = 0;
}

static void try_at(sweep *s, double x, double y)
{
    tg_element_set(s->dtype, s->x, s->filled, x);
    tg_element_set(s->dtype, s->y, s->filled, y);
    if (++s->filled == BATCH)
        judge_batch(s);
}

static void begin(sweep *s, const tg_target *target, tg_op op, tg_dtype dtype)
{
    *s = (sweep){.op = op, .dtype = dtype, .seed = {1, 2, 3}};
    s->function =
        compile_map(&s->ir, target, (map_spec){op, dtype, dtype, target->vector_bytes / 4});
}

static worst_error finish(sweep *s)
{
    judge_batch(s);
    tg_ir_free(&s->ir);
    return s->worst;
}

static void try_special_values(sweep *s)
{
    /* The last two are the f32 and the f64 that come closest to a multiple of pi/2. */
    static const double sizes[] = {0,
                                   DBL_TRUE_MIN,
                                   DBL_MIN,
                                   FLT_TRUE_MIN,
                                   FLT_MIN,
                                   1e-20,
                                   0.5,
                                   1,
                                   1.5,
                                   2,
                                   3,
                                   M_PI_2,
                                   M_PI,
                                   88.72283,
                                   88.7229,
                                   103.5,
                                   709.7827,
                                   709.7828,
                                   744.9,
                                   0x1p23,
                                   0x1p24 - 1,
                                   0x1p53 - 1,
                                   1e9,
                                   FLT_MAX,
                                   DBL_MAX,
                                   INFINITY,
                                   NAN,
                                   0x1.f37c8ap95,
                                   0x1.6ac5b262ca1ffp849};
    for (int i = 0; i < 2 * TG_COUNT_OF(sizes); i++)
        for (int j = 0; j < 2 * TG_COUNT_OF(sizes); j++)
            try_at(s, i % 2 ? -sizes[i / 2] : sizes[i / 2], j % 2 ? -sizes[j / 2] : sizes[j / 2]);
}

static double uniform(sweep *s, double low, double high)
{
    return low + (high - low) * (erand48(s->seed) + 0x1p-48 * erand48(s->seed));
}

/* Of either sign, with an exponent in the range. */
static double sized(sweep *s, double lowest, double highest)
{
    return ldexp(copysign(uniform(s, 1, 2), uniform(s, -1, 1)),
                 (int)floor(uniform(s, lowest, highest)));
}

static void try_random_values(sweep *s)
{
    double top = s->dtype == TG_F32 ? FLT_MAX_EXP : DBL_MAX_EXP;
    double digits = s->dtype == TG_F32 ? FLT_MANT_DIG : DBL_MANT_DIG, bottom = -top - digits;
    try_at(s, sized(s, bottom, top), sized(s, bottom, top));
    try_at(s, sized(s, -8, 11), sized(s, -8, 5));
    try_at(s, uniform(s, -6, 6), round(uniform(s, -40, 40)));
    try_at(s, uniform(s, bottom, top) * M_LN2, uniform(s, -2, 2));
    try_at(s, round(sized(s, 0, 26)) * M_PI_2, M_PI_2);

    /* Powers that span the whole range of results, from bases near 1 and far from it. */
    double bases[] = {1 + sized(s, 2 - digits, 0), uniform(s, 0.5, 2), fabs(sized(s, bottom, top))};
    for (int i = 0; i < TG_COUNT_OF(bases); i++)
        try_at(s, bases[i], uniform(s, bottom, top) / log2(fabs(bases[i])));
}

worst_error sample_error(const tg_target *target, tg_op op, tg_dtype dtype, int64_t count)
{
    enum { TRIED_A_ROUND = 8 };
    sweep s;
    begin(&s, target, op, dtype);
    try_special_values(&s);
    for (int64_t i = 0; i < count; i += TRIED_A_ROUND)
        try_random_values(&s);
    return finish(&s);
}

worst_error scan_error(const tg_target *target, tg_op op, int stride)
{
    sweep s;
    begin(&s, target, op, TG_F32);
    for (int64_t bits = 0; bits <= UINT32_MAX; bits += stride)
        try_at(&s, tg_element_get(TG_F32, &(uint32_t){(uint32_t)bits}, 0), 0);
    return finish(&s);
}
