/* The elementwise ops. No operand makes one trap or gives poison. */
#include "codegen/emit.h"
#include "codegen/maths/maths.h"

[[noreturn]] static void fail_undefined(tg_op op, const char *family)
{
    tg_fail(TG_ERR_INTERNAL, "no code for %s of %s", tg_op_text(op), family);
}

/* Lets LLVM fuse a product into a sum. No other liberty is safe with NaN and signed zeros. */
static tg_value contractible(tg_value x)
{
    if (LLVMIsAInstruction(x))
        LLVMSetFastMathFlags(x, LLVMFastMathAllowContract);
    return x;
}

static bool is_constant_number(tg_emitter *e, tg_value x)
{
    return LLVMIsConstant(x) && LLVMIsNull(is_nan(e, x));
}

static tg_value float_extreme(tg_emitter *e, tg_op op, tg_value x, tg_value y)
{
    bool swaps = is_constant_number(e, x);
    tg_value free = swaps ? y : x, bound = swaps ? x : y;
    tg_value result = op == TG_OP_MAXIMUM ? at_least(e, free, bound) : at_most(e, free, bound);
    if (!e->has.is_x86 || is_constant_number(e, bound))
        return result;

    /* x86 has ignored a NaN in `bound`. A lane of ones is a NaN, and `or` beats a blend. */
    tg_value is_lost = is_nan(e, bound);
    if (tg_llvm_lanes(x) == 1 || e->has.mask_registers)
        return choose(e, is_lost, bound, result);
    tg_value bits = bits_of(e, result);
    return from_bits(e, either(e, bits, LLVMBuildSExt(e->builder, is_lost, LLVMTypeOf(bits), "")));
}

static const struct {
    tg_maths_of_1 *of_1;
    tg_maths_of_2 *of_2;
} functions[TG_OP_COUNT] = {
#define TG_FUNCTION(id, name, inputs, ...) [TG_OP_##id].of_##inputs = tg_emit_##name,
#include "ir/ops.def"
};

static tg_value function_of_floats(tg_emitter *e, tg_op op, tg_value x, tg_value y)
{
    if (functions[op].of_1)
        return functions[op].of_1(e, x);
    if (functions[op].of_2)
        return functions[op].of_2(e, x, y);
    fail_undefined(op, "floats");
}

static tg_value float_op(tg_emitter *e, tg_op op, tg_value x, tg_value y)
{
    switch (op) {
    case TG_OP_ADD:
        return contractible(add(e, x, y));
    case TG_OP_SUB:
        return contractible(sub(e, x, y));
    case TG_OP_MUL:
        return contractible(mul(e, x, y));
    case TG_OP_DIV:
        return divide(e, x, y);
    case TG_OP_REM:
        return tg_emit_fmod(e, x, y);
    case TG_OP_POW:
        return tg_emit_pow(e, x, y);
    case TG_OP_MAXIMUM:
    case TG_OP_MINIMUM:
        return float_extreme(e, op, x, y);
    case TG_OP_EQ:
        return compare(e, x, LLVMRealOEQ, y);
    case TG_OP_NE:
        return compare(e, x, LLVMRealUNE, y);
    case TG_OP_LT:
        return compare(e, x, LLVMRealOLT, y);
    case TG_OP_LE:
        return compare(e, x, LLVMRealOLE, y);
    case TG_OP_NEG:
        return negate(e, x);
    case TG_OP_ABS:
        return magnitude(e, x);
    default:
        return function_of_floats(e, op, x, y);
    }
}

/* Dividing by 1 instead gives what is wanted of MIN / -1 and MIN % -1. */
static tg_value safe_divisor(tg_emitter *e, tg_value x, tg_value y, bool is_signed)
{
    tg_value traps = compare_ints(e, y, LLVMIntEQ, zero(y));
    if (is_signed) {
        tg_value is_minus_one = compare_ints(e, y, LLVMIntEQ, integer(e, y, UINT64_MAX));
        if (!LLVMIsNull(is_minus_one)) {
            tg_value lowest = integer(e, x, UINT64_C(1) << (tg_llvm_width(x) - 1));
            traps = either(e, traps, both(e, is_minus_one, compare_ints(e, x, LLVMIntEQ, lowest)));
        }
    }
    return choose(e, traps, integer(e, y, 1), y);
}

/* No CPU of ours divides vectors of integers, but a float of twice the width does so exactly. */
static tg_value quotient_by_floats(tg_emitter *e, tg_dtype dtype, tg_value x, tg_value y)
{
    tg_dtype wide = tg_llvm_width(x) == 32 ? TG_F64 : TG_F32;
    tg_value dividend = tg_emit_cast(e, x, dtype, wide);
    tg_value quotient = divide(e, dividend, tg_emit_cast(e, y, dtype, wide));
    quotient = convert(e, dtype == TG_U32 ? LLVMFPToUI : LLVMFPToSI, quotient, TG_I32);
    return tg_emit_cast(e, quotient, TG_I32, dtype);
}

static tg_value integer_division(tg_emitter *e, tg_op op, tg_dtype dtype, tg_value x, tg_value y)
{
    bool is_signed = tg_dtype_is(dtype, TG_SIGNED);
    y = safe_divisor(e, x, y, is_signed);
    if (tg_llvm_lanes(x) > 1 && tg_llvm_width(x) <= 32 && !LLVMIsConstant(y)) {
        tg_value quotient = quotient_by_floats(e, dtype, x, y);
        return op == TG_OP_DIV ? quotient : sub(e, x, mul(e, quotient, y));
    }
    if (op == TG_OP_DIV)
        return binary(e, is_signed ? LLVMSDiv : LLVMUDiv, x, y);
    return binary(e, is_signed ? LLVMSRem : LLVMURem, x, y);
}

/* Squares and multiplies until no lane has bits of its exponent left. */
static tg_value integer_power(tg_emitter *e, tg_value x, tg_value y)
{
    tg_repeat repeat = tg_llvm_begin_repeat(e);
    tg_value product = tg_llvm_variable(e, &repeat, integer(e, x, 1));
    tg_value base = tg_llvm_variable(e, &repeat, x);
    tg_value exponent = tg_llvm_variable(e, &repeat, y);

    tg_value is_odd = compare_ints(e, keep_bits(e, exponent, 1), LLVMIntNE, zero(y));
    tg_value result = choose(e, is_odd, mul(e, product, base), product);
    tg_value rest = shift(e, LLVMLShr, exponent, 1);
    tg_llvm_set_next(e, product, result);
    tg_llvm_set_next(e, base, mul(e, base, base));
    tg_llvm_set_next(e, exponent, rest);
    tg_llvm_repeat_while(e, &repeat, tg_llvm_any(e, compare_ints(e, rest, LLVMIntNE, zero(y))));
    return result;
}

static tg_value integer_shift(tg_emitter *e, LLVMOpcode how, tg_value x, tg_value count)
{
    tg_value last = integer(e, x, (uint64_t)tg_llvm_width(x) - 1);
    tg_value fits = compare_ints(e, count, LLVMIntULE, last);
    if (how == LLVMAShr)
        return binary(e, how, x, choose(e, fits, count, last));
    tg_value shifted = binary(e, how, x, count);
    return tg_llvm_is_always(fits) ? shifted : choose(e, fits, shifted, zero(x));
}

/* Bools are unsigned integers of one bit. */
static tg_value integer_op(tg_emitter *e, tg_op op, tg_dtype dtype, tg_value x, tg_value y)
{
    bool is_signed = dtype != TG_POINTER && tg_dtype_is(dtype, TG_SIGNED);
    switch (op) {
    case TG_OP_ADD:
        return add(e, x, y);
    case TG_OP_SUB:
        return sub(e, x, y);
    case TG_OP_MUL:
        return mul(e, x, y);
    case TG_OP_DIV:
    case TG_OP_REM:
        return integer_division(e, op, dtype, x, y);
    case TG_OP_POW:
        return integer_power(e, x, y);
    case TG_OP_MAXIMUM:
        return intrinsic(e, is_signed ? "llvm.smax" : "llvm.umax", TG_VALUES(x, y));
    case TG_OP_MINIMUM:
        return intrinsic(e, is_signed ? "llvm.smin" : "llvm.umin", TG_VALUES(x, y));
    case TG_OP_AND:
        return both(e, x, y);
    case TG_OP_OR:
        return either(e, x, y);
    case TG_OP_XOR:
        return binary(e, LLVMXor, x, y);
    case TG_OP_SHL:
        return integer_shift(e, LLVMShl, x, y);
    case TG_OP_SHR:
        return integer_shift(e, is_signed ? LLVMAShr : LLVMLShr, x, y);
    case TG_OP_EQ:
        return compare_ints(e, x, LLVMIntEQ, y);
    case TG_OP_NE:
        return compare_ints(e, x, LLVMIntNE, y);
    case TG_OP_LT:
        return compare_ints(e, x, is_signed ? LLVMIntSLT : LLVMIntULT, y);
    case TG_OP_LE:
        return compare_ints(e, x, is_signed ? LLVMIntSLE : LLVMIntULE, y);
    case TG_OP_NOT:
        return LLVMBuildNot(e->builder, x, "");
    case TG_OP_NEG:
        return negate(e, x);
    case TG_OP_ABS: {
        tg_value lowest_is_poison = LLVMConstNull(LLVMInt1TypeInContext(e->context));
        return is_signed ? intrinsic(e, "llvm.abs", TG_VALUES(x, lowest_is_poison)) : x;
    }
    default:
        fail_undefined(op, "integers");
    }
}

/* Halves compute in f32. */
static tg_value widen(tg_emitter *e, tg_value x, tg_dtype dtype)
{
    return is_half(dtype) ? tg_emit_cast(e, x, dtype, TG_F32) : x;
}

static tg_value narrow(tg_emitter *e, tg_value x, tg_dtype dtype)
{
    return is_half(dtype) && tg_llvm_is_float(x) ? tg_emit_cast(e, x, TG_F32, dtype) : x;
}

tg_value tg_emit_elementwise(tg_emitter *e, tg_op op, tg_dtype dtype, const tg_value *in, int count)
{
    if (op == TG_OP_SELECT)
        return choose(e, in[0], in[1], in[2]);
    if (op == TG_OP_COMPLEX || is_complex(dtype))
        return tg_emit_complex(e, op, dtype, in);
    tg_value x = widen(e, in[0], dtype), y = count > 1 ? widen(e, in[1], dtype) : NULL;
    if (!tg_llvm_is_float(x))
        return integer_op(e, op, dtype, x, y);
    return narrow(e, float_op(e, op, x, y), dtype);
}

tg_value tg_emit_mul_add(tg_emitter *e, tg_dtype dtype, const tg_value *in)
{
    if (is_complex(dtype))
        return tg_emit_complex(e, TG_OP_ADD, dtype,
                               (tg_value[]){tg_emit_complex(e, TG_OP_MUL, dtype, in), in[2]});
    tg_value x = widen(e, in[0], dtype), y = widen(e, in[1], dtype);
    return narrow(e, mul_add(e, x, y, widen(e, in[2], dtype)), dtype);
}
