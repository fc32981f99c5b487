#include "ir/loop_build.h"

#include "support/limits.h"
#include "support/numbers.h"

#include <assert.h>
#include <string.h>

enum { MAX_OPERANDS = 3 };

tg_builder tg_begin_routine(tg_ir *ir, const char *name, tg_value_type result)
{
    tg_routine *routine = TG_NEW(&ir->arena, tg_routine, 1);
    routine->name = name;
    routine->result = result;
    return (tg_builder){.ir = ir, .routine = routine, .block = &routine->body};
}

/* A copy that outlives the lists of its caller. */
static tg_instr *keep(tg_builder *b, tg_instr instr)
{
    tg_arena *arena = &b->ir->arena;
    instr.id = b->routine->instr_count++;
    tg_check_limit(b->routine->instr_count, TG_MAX_INSTRUCTIONS, "instructions in one routine");
    instr.in = (tg_instr **)tg_arena_copy(arena, (const void *)instr.in,
                                          (size_t)instr.in_count * sizeof(tg_instr *));
    if (instr.picks)
        instr.picks = tg_arena_copy(arena, instr.picks, (size_t)instr.type.lanes * sizeof(int));
    return tg_arena_copy(arena, &instr, sizeof instr);
}

static tg_instr *append(tg_builder *b, tg_instr instr)
{
    instr.home = instr.home ? instr.home : b->block;
    tg_instr *kept = keep(b, instr);
    TG_PUSH(&b->ir->arena, kept->home->instrs, kept);
    return kept;
}

static bool same_instr(const void *item, const void *key)
{
    const tg_instr *x = item, *y = key;
    if (x->kind != y->kind || x->op != y->op || x->type.dtype != y->type.dtype ||
        x->type.lanes != y->type.lanes || x->number != y->number || x->home != y->home ||
        x->in_count != y->in_count)
        return false;
    for (int i = 0; i < x->in_count; i++)
        if (x->in[i] != y->in[i])
            return false;
    return (!x->symbol || !strcmp(x->symbol, y->symbol)) &&
           (!x->picks || !memcmp(x->picks, y->picks, (size_t)x->type.lanes * sizeof(int)));
}

static tg_block *block_defining(const tg_instr *value)
{
    return value->kind == TG_DO_LOOP ? value->body : value->home;
}

bool tg_is_in_scope(const tg_builder *b, const tg_instr *value)
{
    const tg_block *defining = block_defining(value), *open = b->block;
    while (open->depth > defining->depth)
        open = open->parent;
    return open == defining;
}

static tg_block *outermost_home(const tg_builder *b, const tg_instr *instr)
{
    bool loads = instr->kind == TG_DO_LOAD || instr->kind == TG_DO_GATHER;
    int depth = loads ? b->load_depth : 0;
    for (int i = 0; i < instr->in_count; i++)
        depth = (int)tg_greater(depth, block_defining(instr->in[i])->depth);
    bool needs_its_guard = loads || (instr->kind == TG_DO_ELEMENTWISE &&
                                     (instr->op == TG_OP_DIV || instr->op == TG_OP_REM));

    tg_block *home = b->block;
    while (home->depth > depth && !(needs_its_guard && home->owner->kind == TG_DO_IF))
        home = home->parent;
    return home;
}

static tg_instr *pure(tg_builder *b, tg_instr instr)
{
    instr.home = outermost_home(b, &instr);
    int64_t numbers[] = {instr.kind, instr.op, instr.type.dtype, instr.type.lanes, instr.number};
    uint64_t hash = tg_hash(numbers, sizeof numbers, 0);
    hash = tg_hash((const void *)instr.in, (size_t)instr.in_count * sizeof(tg_instr *), hash);
    if (instr.symbol)
        hash = tg_hash(instr.symbol, strlen(instr.symbol), hash);

    tg_instr *found = tg_table_find(&b->pure, hash, same_instr, &instr);
    if (!found) {
        found = append(b, instr);
        tg_table_add(&b->ir->arena, &b->pure, hash, found);
    }
    return found;
}

#define OPERANDS(...) \
    .in = (tg_instr *[]){__VA_ARGS__}, .in_count = TG_COUNT_OF(((tg_instr *[]){__VA_ARGS__}))

/* Drops the last operand if it is a mask that turns nothing off. */
static tg_instr without_idle_mask(tg_instr instr)
{
    const tg_instr *mask = instr.in[instr.in_count - 1];
    instr.in_count -= !mask || tg_instr_is_int(mask, 1);
    return instr;
}

tg_instr *tg_do_argument(tg_builder *b, tg_dtype dtype)
{
    int index = b->routine->params.count;
    TG_PUSH(&b->ir->arena, b->routine->params, TG_SCALAR_OF(dtype));
    return pure(b, (tg_instr){.kind = TG_DO_ARGUMENT, .type = {dtype, 1}, .number = index});
}

static int spare_bits(tg_dtype dtype)
{
    if (dtype == TG_POINTER || dtype == TG_C128)
        return 0;
    return dtype == TG_BOOL ? 63 : 64 - 8 * (int)tg_dtype_size(dtype);
}

tg_instr *tg_do_bits(tg_builder *b, tg_value_type type, uint64_t bits)
{
    bits &= UINT64_MAX >> spare_bits(type.dtype);
    return pure(b, (tg_instr){.kind = TG_DO_CONSTANT, .type = type, .number = (int64_t)bits});
}

tg_instr *tg_do_int(tg_builder *b, int64_t value)
{
    return tg_do_bits(b, TG_SCALAR_OF(TG_I64), (uint64_t)value);
}

tg_instr *tg_do_address(tg_builder *b, const char *symbol)
{
    return pure(b, (tg_instr){.kind = TG_DO_ADDRESS, .type = {TG_POINTER, 1}, .symbol = symbol});
}

static bool is_known_int(const tg_instr *instr)
{
    return instr->kind == TG_DO_CONSTANT && instr->type.dtype != TG_POINTER &&
           tg_dtype_is(instr->type.dtype, TG_BITS);
}

static int64_t int_of(const tg_instr *constant)
{
    int spare = tg_dtype_is(constant->type.dtype, TG_SIGNED) ? spare_bits(constant->type.dtype) : 0;
    return (int64_t)((uint64_t)constant->number << spare) >> spare;
}

bool tg_instr_is_int(const tg_instr *instr, int64_t value)
{
    return is_known_int(instr) && int_of(instr) == value;
}

static bool fold_ints(tg_op op, const tg_instr *left, const tg_instr *right, uint64_t *result)
{
    int64_t x = int_of(left), y = int_of(right);
    bool less = left->type.dtype == TG_U64 ? (uint64_t)x < (uint64_t)y : x < y;
    switch (op) {
    case TG_OP_ADD:
        *result = (uint64_t)x + (uint64_t)y;
        return true;
    case TG_OP_SUB:
        *result = (uint64_t)x - (uint64_t)y;
        return true;
    case TG_OP_MUL:
        *result = (uint64_t)x * (uint64_t)y;
        return true;
    case TG_OP_EQ:
    case TG_OP_NE:
        *result = (x == y) == (op == TG_OP_EQ);
        return true;
    case TG_OP_LT:
    case TG_OP_LE:
        *result = less || (op == TG_OP_LE && x == y);
        return true;
    default:
        return false;
    }
}

/* x + 0, x * 1, x * 0, and their like for bools */
static tg_instr *fold_identity(tg_op op, tg_instr *x, tg_instr *y)
{
    bool zero = tg_instr_is_int(y, 0), one = tg_instr_is_int(y, 1);
    bool is_true = one && y->type.dtype == TG_BOOL;
    if ((zero && (op == TG_OP_ADD || op == TG_OP_SUB || op == TG_OP_OR)) ||
        (one && op == TG_OP_MUL) || (is_true && op == TG_OP_AND))
        return x;
    if ((zero && (op == TG_OP_MUL || op == TG_OP_AND)) || (is_true && op == TG_OP_OR))
        return y;
    return NULL;
}

static tg_instr *fold_cast(tg_builder *b, tg_instr *x, tg_value_type to)
{
    if (x->type.dtype == to.dtype)
        return x;
    if (is_known_int(x) && tg_dtype_is(to.dtype, TG_INTEGER))
        return tg_do_bits(b, to, (uint64_t)int_of(x));
    return NULL;
}

static tg_instr *fold(tg_builder *b, tg_op op, tg_value_type type, tg_instr *const *in, int count)
{
    if (op == TG_OP_CAST)
        return fold_cast(b, in[0], type);
    if (op == TG_OP_SELECT && (is_known_int(in[0]) || in[1] == in[2]))
        return tg_instr_is_int(in[0], 1) ? in[1] : in[2];
    if (count != 2)
        return NULL;

    uint64_t bits;
    if (is_known_int(in[0]) && is_known_int(in[1]) && fold_ints(op, in[0], in[1], &bits))
        return tg_do_bits(b, type, bits);
    tg_instr *folded = fold_identity(op, in[0], in[1]);
    return folded || !tg_op_is(op, TG_COMMUTATIVE) ? folded : fold_identity(op, in[1], in[0]);
}

static int splat_to_widest(tg_builder *b, tg_instr *const *in, int count, tg_instr **widened)
{
    int lanes = 1;
    for (int i = 0; i < count; i++)
        lanes = (int)tg_greater(lanes, in[i]->type.lanes);
    for (int i = 0; i < count; i++)
        widened[i] = tg_do_splat(b, in[i], lanes);
    return lanes;
}

tg_instr *tg_do_elementwise(tg_builder *b, tg_op op, tg_dtype dtype, tg_instr *const *in, int count)
{
    assert(count >= 1 && count <= MAX_OPERANDS);
    tg_instr *operands[MAX_OPERANDS] = {};
    tg_value_type type = {dtype, splat_to_widest(b, in, count, operands)};
    tg_instr *folded = fold(b, op, type, operands, count);
    if (folded)
        return folded;
    return pure(b, (tg_instr){TG_DO_ELEMENTWISE, op, type, .in = operands, .in_count = count});
}

tg_instr *tg_do_unary(tg_builder *b, tg_op op, tg_instr *x)
{
    return tg_do_elementwise(b, op, x->type.dtype, &x, 1);
}

tg_instr *tg_do_binary(tg_builder *b, tg_op op, tg_instr *x, tg_instr *y)
{
    bool compares = op == TG_OP_EQ || op == TG_OP_NE || op == TG_OP_LT || op == TG_OP_LE;
    return tg_do_elementwise(b, op, compares ? TG_BOOL : x->type.dtype, (tg_instr *[]){x, y}, 2);
}

tg_instr *tg_do_select(tg_builder *b, tg_instr *condition, tg_instr *x, tg_instr *y)
{
    return tg_do_elementwise(b, TG_OP_SELECT, x->type.dtype, (tg_instr *[]){condition, x, y}, 3);
}

tg_instr *tg_do_cast(tg_builder *b, tg_instr *x, tg_dtype to)
{
    return tg_do_elementwise(b, TG_OP_CAST, to, &x, 1);
}

tg_instr *tg_do_mul_add(tg_builder *b, tg_instr *x, tg_instr *y, tg_instr *addend)
{
    if (!tg_dtype_is(x->type.dtype, TG_FLOAT))
        return tg_do_binary(b, TG_OP_ADD, tg_do_binary(b, TG_OP_MUL, x, y), addend);
    tg_instr *in[MAX_OPERANDS];
    splat_to_widest(b, (tg_instr *[]){x, y, addend}, 3, in);
    return pure(b, (tg_instr){.kind = TG_DO_MUL_ADD, .type = in[0]->type, .in = in, .in_count = 3});
}

tg_instr *tg_do_dot_add(tg_builder *b, tg_instr *x, tg_instr *y, tg_instr *addend, bool small)
{
    return pure(b, (tg_instr){.kind = TG_DO_DOT_ADD,
                              .type = addend->type,
                              .number = small,
                              OPERANDS(x, y, addend)});
}

tg_instr *tg_do_split(tg_builder *b, tg_instr *words, tg_dtype into)
{
    int parts = (int)(tg_dtype_size(words->type.dtype) / tg_dtype_size(into));
    tg_value_type type = {into, words->type.lanes * parts};
    return pure(b, (tg_instr){.kind = TG_DO_SPLIT, .type = type, OPERANDS(words)});
}

tg_instr *tg_do_lanes(tg_builder *b, tg_value_type type)
{
    if (type.lanes == 1)
        return tg_do_bits(b, type, 0);
    return pure(b, (tg_instr){.kind = TG_DO_LANES, .type = type});
}

tg_instr *tg_do_splat(tg_builder *b, tg_instr *x, int lanes)
{
    if (x->type.lanes > 1 || lanes == 1)
        return x;
    tg_value_type type = {x->type.dtype, lanes};
    if (x->kind == TG_DO_CONSTANT)
        return tg_do_bits(b, type, (uint64_t)x->number);
    return pure(b, (tg_instr){.kind = TG_DO_SPLAT, .type = type, OPERANDS(x)});
}

tg_instr *tg_do_shuffle(tg_builder *b, tg_instr *x, tg_instr *y, const int *picks, int lanes)
{
    tg_value_type type = {x->type.dtype, lanes};
    return pure(b, (tg_instr){.kind = TG_DO_SHUFFLE, .type = type, .picks = picks, OPERANDS(x, y)});
}

tg_instr *tg_do_offset(tg_builder *b, tg_instr *pointer, tg_instr *count, int64_t bytes_each)
{
    if (!bytes_each || tg_instr_is_int(count, 0))
        return pointer;
    return pure(b, (tg_instr){.kind = TG_DO_OFFSET,
                              .type = pointer->type,
                              .number = bytes_each,
                              OPERANDS(pointer, count)});
}

static bool is_all_off(const tg_instr *mask)
{
    return mask && tg_instr_is_int(mask, 0);
}

tg_instr *tg_do_load(tg_builder *b, tg_value_type type, tg_instr *pointer, tg_instr *mask)
{
    if (is_all_off(mask))
        return tg_do_bits(b, type, 0);
    tg_instr load = {.kind = TG_DO_LOAD, .type = type, OPERANDS(pointer, mask)};
    return pure(b, without_idle_mask(load));
}

tg_instr *tg_do_gather(tg_builder *b, tg_dtype dtype, tg_instr *pointer, tg_instr *elements,
                       tg_instr *mask)
{
    tg_value_type type = {dtype, elements->type.lanes};
    if (is_all_off(mask))
        return tg_do_bits(b, type, 0);
    mask = mask ? tg_do_splat(b, mask, type.lanes) : NULL;
    tg_instr gather = {.kind = TG_DO_GATHER, .type = type, OPERANDS(pointer, elements, mask)};
    return pure(b, without_idle_mask(gather));
}

tg_instr *tg_do_pin(tg_builder *b, tg_instr *pointer)
{
    return append(b, (tg_instr){.kind = TG_DO_PIN, .type = pointer->type, OPERANDS(pointer)});
}

static void append_effect(tg_builder *b, tg_instr effect)
{
    effect.type = TG_NO_VALUE;
    append(b, effect);
}

void tg_do_store(tg_builder *b, tg_instr *pointer, tg_instr *value, tg_instr *mask)
{
    mask = mask ? tg_do_splat(b, mask, value->type.lanes) : NULL;
    tg_instr store = {.kind = TG_DO_STORE, OPERANDS(pointer, value, mask)};
    if (!is_all_off(mask))
        append_effect(b, without_idle_mask(store));
}

void tg_do_scatter(tg_builder *b, tg_instr *pointer, tg_instr *elements, tg_instr *value,
                   tg_instr *mask)
{
    value = tg_do_splat(b, value, elements->type.lanes);
    mask = mask ? tg_do_splat(b, mask, elements->type.lanes) : NULL;
    tg_instr scatter = {.kind = TG_DO_SCATTER, OPERANDS(pointer, elements, value, mask)};
    if (!is_all_off(mask))
        append_effect(b, without_idle_mask(scatter));
}

void tg_do_prefetch(tg_builder *b, tg_instr *pointer)
{
    append_effect(b, (tg_instr){.kind = TG_DO_PREFETCH, OPERANDS(pointer)});
}

tg_instr *tg_do_local(tg_builder *b, int64_t bytes)
{
    return append(b, (tg_instr){.kind = TG_DO_LOCAL, .type = {TG_POINTER, 1}, .number = bytes});
}

/* The owner joins its own block only in tg_end, behind whatever was lifted out of it. */
static tg_instr *open_block(tg_builder *b, tg_instr instr)
{
    instr.home = b->block;
    instr.body = TG_NEW(&b->ir->arena, tg_block, 1);
    tg_instr *owner = keep(b, instr);
    *owner->body = (tg_block){.owner = owner, .parent = b->block, .depth = b->block->depth + 1};
    b->block = owner->body;
    return owner;
}

tg_instr *tg_begin_loop(tg_builder *b, tg_instr *start, tg_instr *end, int64_t step)
{
    return open_block(
        b,
        (tg_instr){.kind = TG_DO_LOOP, .type = start->type, .number = step, OPERANDS(start, end)});
}

void tg_begin_if(tg_builder *b, tg_instr *condition)
{
    open_block(b, (tg_instr){.kind = TG_DO_IF, .type = TG_NO_VALUE, OPERANDS(condition)});
}

void tg_end(tg_builder *b)
{
    tg_instr *owner = b->block->owner;
    b->block = b->block->parent;
    TG_PUSH(&b->ir->arena, b->block->instrs, owner);
}

tg_instr *tg_do_carry(tg_builder *b, tg_instr *first)
{
    tg_instr *carry =
        append(b, (tg_instr){.kind = TG_DO_CARRY, .type = first->type, OPERANDS(first, first)});
    tg_instr **at = b->block->instrs.at;
    for (int i = b->block->instrs.count - 1; i > 0 && at[i - 1]->kind != TG_DO_CARRY; i--) {
        at[i] = at[i - 1];
        at[i - 1] = carry;
    }
    return carry;
}

void tg_set_next(tg_builder *b, tg_instr *carry, tg_instr *next)
{
    carry->in[1] = tg_do_splat(b, next, carry->type.lanes);
}

tg_instr *tg_do_final(tg_builder *b, tg_instr *carry)
{
    return append(b, (tg_instr){.kind = TG_DO_FINAL, .type = carry->type, OPERANDS(carry)});
}

void tg_do_break_if(tg_builder *b, tg_instr *condition)
{
    append_effect(b, (tg_instr){.kind = TG_DO_BREAK_IF, OPERANDS(condition)});
}

tg_instr *tg_do_call(tg_builder *b, tg_value_type result, tg_instr *function, tg_instr *const *in,
                     int count)
{
    tg_instr **operands = TG_NEW(&b->ir->arena, tg_instr *, count + 1);
    operands[0] = function;
    for (int i = 0; i < count; i++)
        operands[i + 1] = in[i];
    return append(
        b, (tg_instr){.kind = TG_DO_CALL, .type = result, .in = operands, .in_count = count + 1});
}

void tg_do_copy(tg_builder *b, tg_instr *to, tg_instr *from, tg_instr *bytes)
{
    tg_do_call(b, TG_NO_VALUE, tg_do_address(b, TG_C_SYMBOL "memcpy"),
               (tg_instr *[]){to, from, bytes}, 3);
}

tg_instr *tg_do_atomic_add(tg_builder *b, tg_instr *pointer, tg_instr *amount)
{
    return append(
        b, (tg_instr){.kind = TG_DO_ATOMIC_ADD, .type = amount->type, OPERANDS(pointer, amount)});
}

void tg_do_await(tg_builder *b, tg_instr *pointer, tg_instr *at_least)
{
    append_effect(b, (tg_instr){.kind = TG_DO_AWAIT, OPERANDS(pointer, at_least)});
}

void tg_do_return(tg_builder *b, tg_instr *value)
{
    append_effect(b, (tg_instr){.kind = TG_DO_RETURN, .in = &value, .in_count = value != NULL});
}
