#include "ir/loop_verify.h"

#include "ir/loop_print.h"
#include "ir/loop_walk.h"

typedef struct {
    tg_arena *arena;
    const tg_routine *routine;
    const tg_instr *instr, *previous;
    bool *is_defined;              /* by id */
    TG_VEC(const tg_block *) open; /* by depth */
} verifier;

static void require(const verifier *v, bool holds, const char *fault)
{
    if (!holds)
        tg_fail(TG_ERR_INTERNAL, "routine %s: `%s` %s", v->routine->name,
                tg_instr_text(v->arena, v->instr), fault);
}

static bool same_type(tg_value_type a, tg_value_type b)
{
    return a.lanes == b.lanes && (!a.lanes || a.dtype == b.dtype);
}

static bool is_of(tg_value_type type, unsigned families)
{
    return type.dtype != TG_POINTER && tg_dtype_is(type.dtype, families);
}

static bool is_open(const verifier *v, const tg_block *block)
{
    return block->depth < v->open.count && v->open.at[block->depth] == block;
}

static void check_scope(const verifier *v, const tg_instr *operand)
{
    require(v, operand->id < v->routine->instr_count && v->is_defined[operand->id],
            "has an operand that is not yet defined");
    require(v, is_open(v, operand->kind == TG_DO_LOOP ? operand->body : operand->home),
            "has an operand from a block that has ended");
    require(v, operand->type.lanes > 0, "has an operand with no value");
}

static tg_value_type type_at(const verifier *v, int position)
{
    require(v, position < v->instr->in_count, "lacks an operand");
    return v->instr->in[position]->type;
}

static void expect(const verifier *v, int position, tg_dtype dtype, int lanes)
{
    require(v, same_type(type_at(v, position), (tg_value_type){dtype, lanes}),
            "has an operand of the wrong type");
}

static void expect_own_type(const verifier *v, int position)
{
    expect(v, position, v->instr->type.dtype, v->instr->type.lanes);
}

static void expect_integer(const verifier *v, int position)
{
    tg_value_type type = type_at(v, position);
    require(v, is_of(type, TG_INTEGER) && type.lanes == 1, "needs a scalar integer");
}

static void check_elementwise(const verifier *v)
{
    const tg_instr *instr = v->instr;
    tg_op op = instr->op;
    require(v, tg_op_is(op, TG_ELEMENTWISE), "is not elementwise");
    require(v, instr->in_count == tg_op_input_count(op), "has the wrong number of operands");

    tg_dtype dtype = type_at(v, instr->in_count - 1).dtype;
    for (int i = 0; i < instr->in_count; i++)
        expect(v, i, op == TG_OP_SELECT && !i ? TG_BOOL : dtype, instr->type.lanes);
    require(v,
            dtype == TG_POINTER ? op == TG_OP_SELECT || op == TG_OP_EQ || op == TG_OP_NE
                                : tg_dtype_is(dtype, tg_op_dtypes(op)),
            "is not defined on its operands");

    bool compares = op == TG_OP_EQ || op == TG_OP_NE || op == TG_OP_LT || op == TG_OP_LE;
    bool fits = instr->type.dtype == (compares ? TG_BOOL : dtype);
    if (op == TG_OP_CAST)
        fits = is_of(instr->type, TG_ORDERED);
    if (op == TG_OP_REAL || op == TG_OP_IMAG)
        fits = instr->type.dtype == tg_dtype_part(dtype);
    if (op == TG_OP_COMPLEX)
        fits = is_of(instr->type, TG_COMPLEX) && tg_dtype_part(instr->type.dtype) == dtype;
    if (op == TG_OP_BITCAST)
        fits =
            is_of(instr->type, TG_REAL) && tg_dtype_size(dtype) == tg_dtype_size(instr->type.dtype);
    require(v, fits, "has the wrong type");
}

static void check_dot_add(const verifier *v)
{
    tg_value_type x = type_at(v, 0), y = type_at(v, 1), sums = v->instr->type;
    expect(v, 2, TG_I32, sums.lanes);
    require(v, tg_dtype_is_narrow(x.dtype) && tg_dtype_is_narrow(y.dtype), "needs narrow integers");
    require(v,
            sums.dtype == TG_I32 && x.lanes == y.lanes && x.lanes > sums.lanes &&
                x.lanes % sums.lanes == 0,
            "needs a run of lanes for each sum");
}

static void check_split(const verifier *v)
{
    tg_value_type words = type_at(v, 0), parts = v->instr->type;
    require(v,
            is_of(words, TG_INTEGER) && is_of(parts, TG_INTEGER) &&
                tg_dtype_size(words.dtype) * (size_t)words.lanes ==
                    tg_dtype_size(parts.dtype) * (size_t)parts.lanes,
            "has the wrong type");
}

static void check_shuffle(const verifier *v)
{
    int lanes = type_at(v, 0).lanes;
    expect(v, 0, v->instr->type.dtype, lanes);
    expect(v, 1, v->instr->type.dtype, lanes);
    for (int i = 0; i < v->instr->type.lanes; i++)
        require(v, v->instr->picks[i] >= 0 && v->instr->picks[i] < 2 * lanes,
                "picks a lane that does not exist");
}

static void check_access(const verifier *v, int lanes, int mask_position)
{
    expect(v, 0, TG_POINTER, 1);
    if (v->instr->kind == TG_DO_GATHER || v->instr->kind == TG_DO_SCATTER)
        expect(v, 1, type_at(v, 1).dtype == TG_I32 ? TG_I32 : TG_I64, lanes);
    if (mask_position < v->instr->in_count)
        expect(v, mask_position, TG_BOOL, type_at(v, mask_position).lanes == 1 ? 1 : lanes);
}

static bool is_loop_body(const tg_block *block)
{
    return block->owner && block->owner->kind == TG_DO_LOOP;
}

static void check_carry(const verifier *v)
{
    const tg_block *home = v->instr->home;
    require(v,
            is_loop_body(home) && (v->previous == home->owner || v->previous->kind == TG_DO_CARRY),
            "does not head a loop");
    expect_own_type(v, 0);
    expect_own_type(v, 1);
    const tg_instr *first = v->instr->in[0], *next = v->instr->in[1];
    check_scope(v, first);
    require(v, first->home != home && first != home->owner, "starts from within its loop");
    /* What its own body defines comes later. */
    if (next->home != home || next->kind == TG_DO_LOOP)
        check_scope(v, next);
}

static void check_final(const verifier *v)
{
    expect_own_type(v, 0);
    const tg_instr *carry = v->instr->in[0];
    require(v,
            carry->kind == TG_DO_CARRY && v->is_defined[carry->id] && !is_open(v, carry->home) &&
                is_open(v, carry->home->parent),
            "does not follow the loop of a carry");
}

static void check_break(const verifier *v)
{
    const tg_block *block = v->instr->home;
    while (block && !is_loop_body(block))
        block = block->parent;
    require(v, block, "is outside any loop");
    expect(v, 0, TG_BOOL, 1);
}

static void check_kind(const verifier *v)
{
    const tg_instr *instr = v->instr;
    const tg_routine *routine = v->routine;
    switch (instr->kind) {
    case TG_DO_CONSTANT:
    case TG_DO_ADDRESS:
    case TG_DO_LANES:
    case TG_DO_LOCAL:
        break;
    case TG_DO_ARGUMENT:
        require(v,
                instr->number >= 0 && instr->number < routine->params.count &&
                    same_type(instr->type, routine->params.at[instr->number]),
                "matches no parameter");
        break;
    case TG_DO_ELEMENTWISE:
        check_elementwise(v);
        break;
    case TG_DO_MUL_ADD:
        for (int i = 0; i < 3; i++)
            expect_own_type(v, i);
        break;
    case TG_DO_DOT_ADD:
        check_dot_add(v);
        break;
    case TG_DO_SPLIT:
        check_split(v);
        break;
    case TG_DO_SPLAT:
        expect(v, 0, instr->type.dtype, 1);
        break;
    case TG_DO_SHUFFLE:
        check_shuffle(v);
        break;
    case TG_DO_LOAD:
        check_access(v, instr->type.lanes, 1);
        break;
    case TG_DO_GATHER:
        check_access(v, instr->type.lanes, 2);
        break;
    case TG_DO_STORE:
        check_access(v, type_at(v, 1).lanes, 2);
        break;
    case TG_DO_SCATTER:
        check_access(v, type_at(v, 2).lanes, 3);
        break;
    case TG_DO_OFFSET:
    case TG_DO_ATOMIC_ADD:
    case TG_DO_AWAIT:
        expect(v, 0, TG_POINTER, 1);
        expect_integer(v, 1);
        break;
    case TG_DO_PIN:
    case TG_DO_PREFETCH:
    case TG_DO_CALL:
        expect(v, 0, TG_POINTER, 1);
        break;
    case TG_DO_LOOP:
        require(v, is_of(instr->type, TG_SIGNED) && instr->type.lanes == 1 && instr->number > 0,
                "must count a signed scalar upward");
        expect_own_type(v, 0);
        expect_own_type(v, 1);
        break;
    case TG_DO_CARRY:
        check_carry(v);
        break;
    case TG_DO_FINAL:
        check_final(v);
        break;
    case TG_DO_BREAK_IF:
        check_break(v);
        break;
    case TG_DO_IF:
        expect(v, 0, TG_BOOL, 1);
        break;
    case TG_DO_RETURN:
        require(v, same_type(routine->result, instr->in_count ? type_at(v, 0) : (tg_value_type){}),
                "does not match the routine's result");
        break;
    }
}

void tg_verify_routine(tg_arena *arena, const tg_routine *routine)
{
    verifier v = {arena, routine, .is_defined = TG_NEW(arena, bool, routine->instr_count)};
    TG_PUSH(arena, v.open, &routine->body);
    bool returns = !routine->result.lanes;
    tg_instr_list instrs = tg_list_instrs(arena, routine);
    TG_EACH (each, instrs) {
        const tg_instr *instr = v.instr = *each;
        require(&v, is_open(&v, instr->home), "is not in its home");
        v.open.count = instr->home->depth + 1;
        if (instr->kind != TG_DO_CARRY && instr->kind != TG_DO_FINAL)
            for (int i = 0; i < instr->in_count; i++)
                check_scope(&v, instr->in[i]);
        check_kind(&v);

        v.is_defined[instr->id] = true;
        v.previous = instr;
        returns |= instr->kind == TG_DO_RETURN && instr->home == &routine->body;
        if (instr->body)
            TG_PUSH(arena, v.open, instr->body);
    }
    if (!returns)
        tg_fail(TG_ERR_INTERNAL, "routine %s may end without its result", routine->name);
}
