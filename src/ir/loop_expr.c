/* Integer expressions as instructions of the loop IR. */
#include "ir/loop_build.h"

#include <assert.h>

void tg_bind(tg_builder *b, tg_dim variable, tg_instr *value)
{
    tg_map_set(&b->ir->arena, &b->variables, &variable, sizeof variable, value);
}

static tg_instr *emit_expr(tg_builder *b, tg_dim value, tg_dtype dtype);

static tg_instr *number(tg_builder *b, tg_dtype dtype, int64_t value)
{
    return tg_do_bits(b, TG_SCALAR_OF(dtype), (uint64_t)value);
}

static tg_instr *emit_quotient(tg_builder *b, const tg_atom *atom, tg_instr *x, tg_instr *y)
{
    tg_dtype dtype = x->type.dtype, unsigned_dtype = dtype == TG_I32 ? TG_U32 : TG_U64;
    if (atom->right > 0 && !(atom->right & (atom->right - 1)))
        return tg_do_binary(b, TG_OP_SHR, x,
                            number(b, dtype, __builtin_ctzll((uint64_t)atom->right)));

    /* floor(x / y) = ~(~x / y) for a negative x, so the division itself is unsigned. */
    tg_instr *sign = NULL;
    if (!tg_expr_at_most(b->ir, 0, atom->left)) {
        sign =
            tg_do_binary(b, TG_OP_SHR, x, number(b, dtype, 8 * (int64_t)tg_dtype_size(dtype) - 1));
        x = tg_do_binary(b, TG_OP_XOR, x, sign);
    }
    tg_instr *quotient = tg_do_binary(b, TG_OP_DIV, tg_do_cast(b, x, unsigned_dtype),
                                      tg_do_cast(b, y, unsigned_dtype));
    quotient = tg_do_cast(b, quotient, dtype);
    if (sign)
        quotient = tg_do_binary(b, TG_OP_XOR, quotient, sign);
    if (tg_expr_range(b->ir, atom->right).min > 0)
        return quotient;
    tg_instr *zero = number(b, dtype, 0);
    return tg_do_select(b, tg_do_binary(b, TG_OP_LT, zero, y), quotient, zero);
}

static tg_instr *emit_atom(tg_builder *b, const tg_atom *atom, tg_dtype dtype)
{
    if (atom->kind == TG_ATOM_SYMBOL || atom->kind == TG_ATOM_INDEX) {
        tg_instr *bound = tg_map_find(&b->variables, &atom->alone, sizeof atom->alone);
        assert(bound);
        return tg_do_cast(b, bound, dtype);
    }
    /* Sums and products may wrap on the way to a result that fits, but these two may not. */
    tg_dtype exact = tg_expr_fits_i32(b->ir, atom->left) && tg_expr_fits_i32(b->ir, atom->right)
                         ? dtype
                         : TG_I64;
    tg_instr *x = emit_expr(b, atom->left, exact), *y = emit_expr(b, atom->right, exact);
    return tg_do_cast(b,
                      atom->kind == TG_ATOM_MINIMUM ? tg_do_binary(b, TG_OP_MINIMUM, x, y)
                                                    : emit_quotient(b, atom, x, y),
                      dtype);
}

typedef struct {
    tg_instr *value;
    int64_t coefficient;
} addend;

static int depth_of(const tg_instr *value)
{
    return value->home->depth + (value->kind == TG_DO_LOOP);
}

/* Keeps `addends` sorted by the depth of their loop, and those of equal depth as they came. */
static void insert_by_depth(addend *addends, int count, addend added)
{
    for (; count > 0 && depth_of(addends[count - 1].value) > depth_of(added.value); count--)
        addends[count] = addends[count - 1];
    addends[count] = added;
}

static tg_instr *emit_factors(tg_builder *b, const tg_monomial *monomial, tg_dtype dtype)
{
    addend factors[TG_MAX_DEGREE];
    for (int i = 0; i < monomial->degree; i++)
        insert_by_depth(factors, i, (addend){emit_atom(b, monomial->factors[i], dtype), 1});
    tg_instr *product = number(b, dtype, 1);
    for (int i = 0; i < monomial->degree; i++)
        product = tg_do_binary(b, TG_OP_MUL, product, factors[i].value);
    return product;
}

static const addend *emit_addends(tg_builder *b, const tg_expr *expr, tg_dtype dtype)
{
    addend *addends = TG_NEW(&b->ir->arena, addend, expr->count);
    for (int i = 0; i < expr->count; i++)
        insert_by_depth(addends, i,
                        (addend){emit_factors(b, &expr->at[i], dtype), expr->at[i].coefficient});
    return addends;
}

static tg_instr *emit_expr(tg_builder *b, tg_dim value, tg_dtype dtype)
{
    tg_expr expr = tg_expr_of(b->ir, value);
    const addend *addends = emit_addends(b, &expr, dtype);
    tg_instr *sum = number(b, dtype, expr.constant);
    for (int i = 0; i < expr.count; i++)
        sum = tg_do_mul_add(b, addends[i].value, number(b, dtype, addends[i].coefficient), sum);
    return sum;
}

tg_instr *tg_do_expr(tg_builder *b, tg_dim value)
{
    return emit_expr(b, value, TG_I64);
}

tg_instr *tg_do_narrow_expr(tg_builder *b, tg_dim value)
{
    return emit_expr(b, value, TG_I32);
}

tg_instr *tg_do_offset_by_expr(tg_builder *b, tg_instr *pointer, tg_dim value, int64_t bytes_each)
{
    tg_expr expr = tg_expr_of(b->ir, value);
    const addend *addends = emit_addends(b, &expr, TG_I64);
    for (int i = 0; i < expr.count; i++)
        pointer = tg_do_offset(b, pointer, addends[i].value,
                               (int64_t)((uint64_t)addends[i].coefficient * (uint64_t)bytes_each));
    /* Last, so that neighbouring accesses share a register and differ in displacement. */
    return tg_do_offset(b, pointer, tg_do_int(b, expr.constant), bytes_each);
}
