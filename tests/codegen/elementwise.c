/* Every elementwise op and cast against C, on every pair of special values, in every lane. A long
 * double holds each element exactly. */
#include "harness.h"
#include "ir/element.h"
#include "map.h"

#include <float.h>
#include <math.h>
#include <string.h>

enum { REAL_DTYPES = TG_C64, MAX_LANES = 16 };

typedef long double number;
typedef TG_VEC(number) numbers;

static tg_ir ir;

static int width_of(tg_dtype dtype)
{
    return 8 * (int)tg_dtype_size(dtype);
}

static uint64_t bits_of(number integer)
{
    return integer < 0 ? (uint64_t)(int64_t)integer : (uint64_t)integer;
}

static number wrap(tg_dtype dtype, uint64_t bits)
{
    int spare = dtype == TG_BOOL ? 63 : 64 - width_of(dtype);
    if (tg_dtype_is(dtype, TG_SIGNED))
        return (int64_t)(bits << spare) >> spare;
    return bits << spare >> spare;
}

static number round_to(tg_dtype dtype, number x)
{
    if (dtype == TG_F32 || dtype == TG_F64 || !isfinite(x) || x == 0)
        return dtype == TG_F32 ? (float)x : (double)x;
    int top = dtype == TG_F16 ? 15 : 127, fraction = dtype == TG_F16 ? 10 : 7;
    number spacing = ldexpl(1, (ilogbl(x) > 1 - top ? ilogbl(x) : 1 - top) - fraction);
    x = rintl(x / spacing) * spacing;
    return fabsl(x) < ldexpl(2, top) ? x : x * INFINITY;
}

static number cast(number x, tg_dtype from, tg_dtype to)
{
    if (to == TG_BOOL)
        return x != 0;
    if (tg_dtype_is(to, TG_FLOAT))
        return round_to(to, x);
    if (!tg_dtype_is(from, TG_FLOAT))
        return wrap(to, bits_of(x));
    bool is_signed = tg_dtype_is(to, TG_SIGNED);
    number past = ldexpl(1, width_of(to) - is_signed);
    return isnan(x) ? 0
                    : wrap(to, bits_of(fmaxl(fminl(truncl(x), past - 1), is_signed ? -past : 0)));
}

static number get(tg_dtype dtype, const void *elements, int position)
{
    if (tg_dtype_is(dtype, TG_FLOAT))
        return tg_element_get(dtype, elements, position);
    uint64_t bits = 0;
    memcpy(&bits, (const char *)elements + position * tg_dtype_size(dtype), tg_dtype_size(dtype));
    return wrap(dtype == TG_BOOL ? TG_U8 : dtype, bits);
}

static void set(tg_dtype dtype, void *elements, int position, number x)
{
    if (tg_dtype_is(dtype, TG_FLOAT)) {
        tg_element_set(dtype, elements, position, (double)x);
        return;
    }
    /* Any byte but 0 is true. */
    uint64_t bits = dtype == TG_BOOL && x != 0 ? 1U << position % 8 : bits_of(x);
    memcpy((char *)elements + position * tg_dtype_size(dtype), &bits, tg_dtype_size(dtype));
}

/* The ends of each dtype's range, and ties of rounding with their neighbours. */
static numbers special_values(tg_dtype dtype)
{
    static const number sizes[] = {0,
                                   DBL_TRUE_MIN,
                                   FLT_TRUE_MIN,
                                   0x1p-25,
                                   0x1.8p-24,
                                   0.49999997,
                                   0.5,
                                   1,
                                   0x1.002p0,
                                   0x1.0020000001p0,
                                   0x1.006p0,
                                   0x1.01p0,
                                   0x1.02ffffffffp0,
                                   1.5,
                                   2,
                                   2.5,
                                   7,
                                   8,
                                   31,
                                   32,
                                   64,
                                   127,
                                   128,
                                   255,
                                   32767,
                                   32768,
                                   65519,
                                   65520,
                                   0x1p23 - 0.5,
                                   0x1010001,
                                   0x1p31 - 1,
                                   0x1p31,
                                   0x1p32,
                                   0x1p53L + 1,
                                   0x1.01p60L + 1,
                                   0x1p63L - 1,
                                   0x1p63,
                                   FLT_MAX,
                                   DBL_MAX,
                                   INFINITY,
                                   NAN};
    numbers all = {};
    for (int i = 0; i < 2 * TG_COUNT_OF(sizes); i++) {
        number x = cast(i % 2 ? -sizes[i / 2] : sizes[i / 2], TG_F64,
                        tg_dtype_is(dtype, TG_FLOAT) ? dtype : TG_I64);
        x = cast(x, TG_I64, dtype);
        bool is_new = true;
        TG_EACH (earlier, all)
            is_new &= *earlier != x || signbit(*earlier) != signbit(x);
        if (is_new)
            TG_PUSH(&ir.arena, all, x);
    }
    return all;
}

static uint64_t power(uint64_t base, uint64_t exponent)
{
    uint64_t result = 1;
    for (int bit = 63; bit >= 0; bit--)
        result *= exponent >> bit & 1 ? result * base : result;
    return result;
}

static uint64_t integer_result(tg_op op, int width, number x, number y)
{
    uint64_t a = bits_of(x), b = bits_of(y);
    number count = y < 0 || y > width ? width : y;
    switch (op) {
    case TG_OP_ADD:
        return a + b;
    case TG_OP_SUB:
        return a - b;
    case TG_OP_MUL:
        return a * b;
    case TG_OP_DIV:
        return bits_of((x - fmodl(x, y)) / y);
    case TG_OP_REM:
        return bits_of(fmodl(x, y));
    case TG_OP_POW:
        return power(a, b);
    case TG_OP_AND:
        return a & b;
    case TG_OP_OR:
        return a | b;
    case TG_OP_XOR:
        return a ^ b;
    case TG_OP_SHL:
        return count < width ? a << b : 0;
    case TG_OP_SHR:
        return bits_of(floorl(ldexpl(x, -(int)count)));
    case TG_OP_NOT:
        return ~a;
    case TG_OP_NEG:
        return -a;
    case TG_OP_ABS:
        return x < 0 ? -a : a;
    default:
        ck_abort_msg("no reference for %s", tg_op_text(op));
    }
}

static double sigmoid(double x)
{
    return (double)(1 / (1 + expl(-x)));
}

static double float_result(tg_op op, double x, double y)
{
    static double (*const functions[TG_OP_COUNT])(double) = {
        [TG_OP_ABS] = fabs,    [TG_OP_FLOOR] = floor,    [TG_OP_CEIL] = ceil,
        [TG_OP_ROUND] = rint,  [TG_OP_SQRT] = sqrt,      [TG_OP_EXP] = exp,
        [TG_OP_EXPM1] = expm1, [TG_OP_LOG] = log,        [TG_OP_LOG1P] = log1p,
        [TG_OP_SIN] = sin,     [TG_OP_COS] = cos,        [TG_OP_TANH] = tanh,
        [TG_OP_ERF] = erf,     [TG_OP_SIGMOID] = sigmoid};
    switch (op) {
    case TG_OP_ADD:
        return x + y;
    case TG_OP_SUB:
        return x - y;
    case TG_OP_MUL:
        return x * y;
    case TG_OP_DIV:
        return x / y;
    case TG_OP_REM:
        return fmod(x, y);
    case TG_OP_POW:
        return pow(x, y);
    case TG_OP_ATAN2:
        return atan2(x, y);
    case TG_OP_HYPOT:
        return hypot(x, y);
    case TG_OP_NEG:
        return -x;
    default:
        ck_assert_msg(functions[op], "no reference for %s", tg_op_text(op));
        return functions[op](x);
    }
}

static number expected_result(map_spec spec, number x, number y, bool condition)
{
    switch (spec.op) {
    case TG_OP_EQ:
        return x == y;
    case TG_OP_NE:
        return x != y;
    case TG_OP_LT:
        return x < y;
    case TG_OP_LE:
        return x <= y;
    case TG_OP_MAXIMUM:
        return isnan(x) || x > y ? x : y;
    case TG_OP_MINIMUM:
        return isnan(x) || x < y ? x : y;
    case TG_OP_SELECT:
        return condition ? x : y;
    case TG_OP_CAST:
        return cast(x, spec.operands, spec.result);
    case TG_OP_BITCAST: {
        uint64_t bits = 0;
        set(spec.operands, &bits, 0, x);
        return get(spec.result, &bits, 0);
    }
    default:
        if (tg_dtype_is(spec.operands, TG_FLOAT))
            return round_to(spec.result, float_result(spec.op, (double)x, (double)y));
        return wrap(spec.result, integer_result(spec.op, width_of(spec.operands), x, y));
    }
}

/* Such a result only must not trap. */
static bool is_unspecified(map_spec spec, number y)
{
    if (tg_dtype_is(spec.operands, TG_FLOAT))
        return false;
    return spec.op == TG_OP_POW ? y < 0 : (spec.op == TG_OP_DIV || spec.op == TG_OP_REM) && y == 0;
}

static bool agrees(map_spec spec, number found, number expected)
{
    if (isnan(found) || isnan(expected))
        return isnan(found) && isnan(expected);
    if (signbit(found) != signbit(expected))
        return (spec.op == TG_OP_MAXIMUM || spec.op == TG_OP_MINIMUM) && found == expected;
    bool is_approximate = tg_dtype_is(spec.result, TG_FLOAT) && tg_op_is(spec.op, TG_COSTLY) &&
                          spec.op != TG_OP_DIV && spec.op != TG_OP_REM && spec.op != TG_OP_SQRT;
    if (!is_approximate || isinf(expected) || isinf(found))
        return found == expected;

    /* Floats of one sign are in the order of their bits. */
    int64_t found_bits = 0, expected_bits = 0;
    set(spec.result, &found_bits, 0, fabsl(found));
    set(spec.result, &expected_bits, 0, fabsl(expected));
    int64_t allowed = width_of(spec.result) == 16 ? 1 : 4;
    return found_bits >= expected_bits - allowed && found_bits <= expected_bits + allowed;
}

/* Each array has room for MAX_LANES more elements at both ends. */
typedef struct {
    int count;
    char *conditions, *x, *y, *out;
} trial;

static char *padded_array(int count, size_t size)
{
    return (char *)tg_alloc(&ir.arena, (size_t)count + 2UL * MAX_LANES, size) + MAX_LANES * size;
}

static trial every_pair(map_spec spec, numbers values)
{
    bool has_pairs = tg_op_input_count(spec.op) > 1 && !spec.constant;
    int count = values.count * (has_pairs ? values.count : 1);
    size_t size = tg_dtype_size(spec.operands);
    trial t = {count, padded_array(count, 1), padded_array(count, size), padded_array(count, size),
               padded_array(count, tg_dtype_size(spec.result))};
    for (int i = 0; i < count; i++) {
        set(TG_BOOL, t.conditions, i, i % 3);
        set(spec.operands, t.x, i, values.at[i % values.count]);
        set(spec.operands, t.y, i,
            spec.constant ? get(spec.operands, spec.constant, 0) : values.at[i / values.count]);
    }
    return t;
}

/* Starting earlier moves every case to a later lane. */
static void run_from(map_spec spec, map_function *function, const trial *t, int lane)
{
    size_t back = (size_t)lane * tg_dtype_size(spec.operands);
    const void *in[] = {t->conditions - lane, t->x - back, t->y - back};
    function(spec.op == TG_OP_SELECT ? in : in + 1, t->out - lane * tg_dtype_size(spec.result),
             t->count + lane);
}

static void check_map(map_spec spec, map_function *function, numbers values)
{
    trial t = every_pair(spec, values);
    number *expected = TG_NEW(&ir.arena, number, t.count);
    for (int lane = 0; lane < spec.lanes; lane++) {
        run_from(spec, function, &t, lane);
        for (int i = 0; i < t.count; i++) {
            number x = values.at[i % values.count];
            number y = spec.constant ? get(spec.operands, t.y, i) : values.at[i / values.count];
            if (is_unspecified(spec, y))
                continue;
            if (!lane)
                expected[i] = expected_result(spec, x, y, t.conditions[i]);
            number found = get(spec.result, t.out, i);
            if (!agrees(spec, found, expected[i]))
                ck_abort_msg("%s(%La, %La) from %s to %s in lane %d of %d is %La, not %La",
                             tg_op_text(spec.op), x, y, tg_dtype_name(spec.operands),
                             tg_dtype_name(spec.result), (i + lane) % spec.lanes, spec.lanes, found,
                             expected[i]);
        }
    }
}

static void check_maps(const tg_target *target, tg_dtype dtype, map_list specs)
{
    tg_unit unit = build_maps(&ir, specs);
    tg_jit *jit = load_unit(&ir, target, &unit);
    numbers values = special_values(dtype);
    for (int i = 0; i < specs.count; i++)
        check_map(specs.at[i], (map_function *)tg_jit_find(jit, unit.routines.at[i]->name), values);
    tg_ir_free(&ir);
}

START_TEST(every_op_and_cast_matches_c)
{
    tg_dtype dtype = _i % REAL_DTYPES;
    const tg_target *target = runnable_target(&ir, _i / REAL_DTYPES);
    map_list specs = {};
    add_every_op(&ir, &specs, dtype, 1);
    add_every_op(&ir, &specs, dtype, target->vector_bytes / 4);
    check_maps(target, dtype, specs);
}
END_TEST

START_TEST(any_count_of_lanes_works)
{
    tg_dtype dtype = (tg_dtype[]){TG_F32, TG_F16, TG_I32}[_i / RUNNABLE_TARGETS];
    map_list specs = {};
    add_every_op(&ir, &specs, dtype, 3);
    check_maps(runnable_target(&ir, _i % RUNNABLE_TARGETS), dtype, specs);
}
END_TEST

START_TEST(constant_operands_keep_the_meaning)
{
    static const tg_op ops[] = {TG_OP_DIV, TG_OP_REM,     TG_OP_SHL,
                                TG_OP_SHR, TG_OP_MAXIMUM, TG_OP_MINIMUM};
    static const number constants[] = {0, -1, 7, 64, NAN};
    tg_dtype dtype = (tg_dtype[]){TG_F32, TG_I32, TG_I64, TG_U8}[_i / RUNNABLE_TARGETS];
    map_list specs = {};
    for (int i = 0; i < TG_COUNT_OF(constants); i++) {
        void *constant = TG_NEW(&ir.arena, uint64_t, 1);
        set(dtype, constant, 0, cast(constants[i], TG_F64, dtype));
        for (int j = 0; j < 2 * TG_COUNT_OF(ops); j++)
            if (tg_dtype_is(dtype, tg_op_dtypes(ops[j / 2])))
                TG_PUSH(&ir.arena, specs,
                        (map_spec){ops[j / 2], dtype, dtype, j % 2 ? 8 : 1, constant});
    }
    check_maps(runnable_target(&ir, _i % RUNNABLE_TARGETS), dtype, specs);
}
END_TEST

START_TEST(every_half_survives_widening)
{
    enum { COUNT = 1 << 16 };
    tg_dtype half = _i % 2 ? TG_BF16 : TG_F16;
    const tg_target *target = runnable_target(&ir, _i / 2);
    static uint16_t halves[COUNT], back[COUNT];
    static float wide[COUNT];
    for (int i = 0; i < COUNT; i++)
        halves[i] = (uint16_t)i;
    compile_map(&ir, target, (map_spec){TG_OP_CAST, half, TG_F32, 8})((const void *[]){halves},
                                                                      wide, COUNT);
    compile_map(&ir, target, (map_spec){TG_OP_CAST, TG_F32, half, 8})((const void *[]){wide}, back,
                                                                      COUNT);

    for (int i = 0; i < COUNT; i++) {
        map_spec exact = {TG_OP_CAST, half, half};
        if (!agrees(exact, wide[i], get(half, halves, i)) ||
            !agrees(exact, get(half, back, i), wide[i]))
            ck_abort_msg("%#x widens to %a and narrows to %#x", i, wide[i], back[i]);
    }
    tg_ir_free(&ir);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, every_op_and_cast_matches_c, 0, REAL_DTYPES * RUNNABLE_TARGETS);
    tcase_add_loop_test(tests, any_count_of_lanes_works, 0, 3 * RUNNABLE_TARGETS);
    tcase_add_loop_test(tests, constant_operands_keep_the_meaning, 0, 4 * RUNNABLE_TARGETS);
    tcase_add_loop_test(tests, every_half_survives_widening, 0, 2 * RUNNABLE_TARGETS);
}
