#include "passes/schedule/opaque/generator.h"

#include "passes/estimate.h"
#include "passes/schedule/formula.h"
#include "passes/schedule/indices.h"
#include "support/numbers.h"

#include <assert.h>
#include <math.h>

enum { LEAST_TASK_CYCLES = 8000, ENOUGH_TASKS = 32 };

static tg_generate *const generators[TG_OP_COUNT] = {
    [TG_OP_SCATTER] = tg_generate_scatter,     [TG_OP_CUMULATIVE] = tg_generate_cumulative,
    [TG_OP_ARGSORT] = tg_generate_argsort,     [TG_OP_UPDATE_SLICE] = tg_generate_update_slice,
    [TG_OP_CHECK] = tg_generate_check,         [TG_OP_LENGTH] = tg_generate_length,
    [TG_OP_FRESH_KEY] = tg_generate_fresh_key, [TG_OP_APPLY_C] = tg_generate_apply_c,
    [TG_OP_CALL_C] = tg_generate_call_c,
};

static tg_instr *load_word(tg_builder *b, tg_dtype dtype, tg_instr *words, int index)
{
    tg_instr *slot = tg_do_offset(b, words, tg_do_int(b, index), sizeof(int64_t));
    return tg_do_load(b, TG_SCALAR_OF(dtype), slot, NULL);
}

tg_instr *tg_tensor_pointer(tg_generator *g, int index)
{
    return load_word(g->b, TG_POINTER, g->tensors, index);
}

void tg_fault_if(tg_generator *g, tg_instr *condition)
{
    uint64_t code = (uint64_t)tg_fault_code(g->ir, g->faults, g->node);
    tg_begin_if(g->b, condition);
    tg_do_store(g->b, g->fault, tg_do_bits(g->b, TG_SCALAR_OF(TG_I32), code), NULL);
    tg_do_return(g->b, NULL);
    tg_end(g->b);
}

tg_schedule tg_schedule_opaque(tg_ir *ir, const tg_target *target, const tg_module *module,
                               tg_faults *faults, const tg_node *node, tg_step_role role,
                               const char *name, const char *callee)
{
    tg_builder b = tg_begin_routine(ir, name, TG_NO_VALUE);
    tg_generator g = {ir,
                      target,
                      node,
                      &b,
                      .schedule = {b.routine},
                      module,
                      .callee = callee,
                      .faults = faults,
                      .role = role};
    g.tensors = tg_do_argument(&b, TG_POINTER);
    g.symbols = tg_do_argument(&b, TG_POINTER);
    g.fault = tg_do_argument(&b, TG_POINTER);
    g.scratch = tg_do_argument(&b, TG_POINTER);
    g.task = tg_do_argument(&b, TG_I64);
    for (int i = 0; i < module->symbols.count; i++)
        tg_bind(&b, module->symbols.at[i], load_word(&b, TG_I64, g.symbols, i));

    g.operands = TG_NEW(&ir->arena, tg_instr *, node->in_count);
    for (int i = 0; i < node->in_count; i++)
        g.operands[i] = tg_tensor_pointer(&g, i);
    g.result = tg_tensor_pointer(&g, node->in_count);

    assert(generators[node->op]);
    generators[node->op](&g);
    return g.schedule;
}

/* About `wanted` positions, in blocks of equal size. */
static int64_t even_block(tg_dim length, double wanted, int64_t granule)
{
    int64_t block = tg_round_up((int64_t)ceil(fmin(wanted, INT32_MAX)), granule);
    if (!tg_is_number(length) || !length)
        return block;
    int64_t blocks = tg_greater(length / block, 1);
    return tg_lesser(tg_round_up(tg_ceil_div(length, blocks), granule), length);
}

static tg_dim bound_index(tg_generator *g, tg_dim extent, tg_instr *value)
{
    tg_dim index = tg_expr_index(g->ir, extent);
    tg_bind(g->b, index, value);
    return index;
}

tg_share tg_share_out(tg_generator *g, tg_shape space, tg_dim cycles, int64_t granule)
{
    tg_ir *ir = g->ir;
    double cost = fmax(tg_likely_length(ir, cycles), 1);
    double goal = fmax(cost * tg_likely_elements(ir, &space) / ENOUGH_TASKS, LEAST_TASK_CYCLES);
    tg_ints blocks = space, counts = space;
    for (int axis = space.count - 1; axis >= 0; axis--) {
        blocks.at[axis] = even_block(space.at[axis], goal / cost, granule);
        counts.at[axis] = tg_expr_ceil_div(ir, space.at[axis], blocks.at[axis]);
        cost *= fmax(fmin((double)blocks.at[axis], tg_likely_length(ir, space.at[axis])), 1);
        granule = 1;
    }
    g->schedule.task_count = tg_expr_product(ir, &counts);
    g->schedule.work = tg_expr_mul(ir, tg_expr_product(ir, &space), cycles);

    tg_ints numbers =
        tg_unflatten_index(ir, &counts, bound_index(g, g->schedule.task_count, g->task));
    tg_share share = {space, space};
    for (int axis = 0; axis < space.count; axis++) {
        tg_dim block = bound_index(g, counts.at[axis], tg_do_expr(g->b, numbers.at[axis]));
        share.start.at[axis] = tg_expr_mul(ir, block, blocks.at[axis]);
        tg_dim left = tg_expr_sub(ir, space.at[axis], share.start.at[axis]);
        share.length.at[axis] = tg_expr_min(ir, blocks.at[axis], left);
    }
    return share;
}

tg_dim tg_begin_share(tg_generator *g, const tg_share *share, int axis)
{
    tg_dim length = share->length.at[axis];
    tg_dim step = bound_index(g, length, count_to(g->b, tg_do_expr(g->b, length), 1));
    return tg_expr_add(g->ir, share->start.at[axis], step);
}

tg_instr *tg_reserve_scratch(tg_generator *g, tg_dim count, int64_t bytes_each)
{
    tg_ir *ir = g->ir;
    tg_dim used = g->schedule.scratch_bytes;
    tg_dim lines = tg_expr_ceil_div(ir, tg_expr_mul(ir, count, bytes_each), TG_ALIGNMENT);
    g->schedule.scratch_bytes = tg_expr_mul_add(ir, lines, TG_ALIGNMENT, used);
    return tg_do_offset_by_expr(g->b, g->scratch, used, 1);
}

int tg_native_lanes(const tg_generator *g, tg_dtype dtype)
{
    return g->target->vector_bytes / (int)tg_dtype_size(dtype);
}

static void open_stage(tg_sweep *s, tg_instr *start, tg_instr *end, int lanes)
{
    s->lanes = lanes;
    s->is_loop = start->kind != TG_DO_CONSTANT || !tg_instr_is_int(end, start->number + lanes);
    s->at = s->is_loop ? tg_begin_loop(s->b, start, end, lanes) : start;
    if (s->carry && s->is_loop)
        s->carry = s->carried = tg_do_carry(s->b, s->carry);
}

static void close_stage(tg_sweep *s)
{
    if (!s->is_loop)
        return;
    if (s->carry)
        tg_set_next(s->b, s->carried, s->carry);
    tg_end(s->b);
    if (s->carry)
        s->carry = tg_do_final(s->b, s->carried);
}

bool tg_sweep_next(tg_sweep *s)
{
    enum { NOT_BEGUN, IN_VECTORS, IN_REST };
    tg_builder *b = s->b;
    bool is_known = s->count->kind == TG_DO_CONSTANT;
    int left = is_known ? (int)(s->count->number % s->lanes) : s->lanes > 1;
    if (s->stage == NOT_BEGUN) {
        s->rest = is_known ? tg_do_int(b, s->count->number - left)
                           : tg_do_binary(b, TG_OP_AND, s->count, tg_do_int(b, -s->lanes));
        if (!tg_instr_is_int(s->rest, 0)) {
            s->stage = IN_VECTORS;
            open_stage(s, tg_do_int(b, 0), s->rest, s->lanes);
            return true;
        }
    } else {
        close_stage(s);
    }
    if (s->stage == IN_REST || !left)
        return false;
    s->stage = IN_REST;
    open_stage(s, s->rest, s->count, left);
    return true;
}

tg_instr *tg_pick_lanes(tg_builder *b, tg_instr *x, int first, int step, int lanes)
{
    if (x->type.lanes == 1)
        return x;
    int *picks = TG_NEW(&b->ir->arena, int, lanes);
    for (int i = 0; i < lanes; i++)
        picks[i] = first + i * step;
    return tg_do_shuffle(b, x, x, picks, lanes);
}

tg_instr *tg_fold_lanes(tg_builder *b, tg_op op, tg_instr *x)
{
    while (x->type.lanes > 1) {
        int lanes = x->type.lanes, half = (lanes + 1) / 2;
        x = tg_do_binary(b, op, tg_pick_lanes(b, x, 0, 1, half),
                         tg_pick_lanes(b, x, lanes - half, 1, half));
    }
    return x;
}

/* Lane 2i is lane 2i + even of `x` followed by `y`, and lane 2i + 1 is lane 2i + odd. */
static tg_instr *pairs_of(tg_builder *b, tg_instr *x, tg_instr *y, int even, int odd)
{
    int lanes = x->type.lanes, *picks = TG_NEW(&b->ir->arena, int, lanes);
    for (int i = 0; i < lanes; i++)
        picks[i] = i / 2 * 2 + (i % 2 ? odd : even);
    return tg_do_shuffle(b, x, y, picks, lanes);
}

tg_instr *tg_combine(tg_builder *b, tg_op op, tg_dtype dtype, tg_instr *x, tg_instr *y)
{
    if (op != TG_OP_MUL || !tg_dtype_is(dtype, TG_COMPLEX))
        return tg_do_binary(b, op, x, y);
    /* Little stands between x, which is a running total, and the result. */
    tg_instr *turned = pairs_of(b, tg_do_unary(b, TG_OP_NEG, y), y, 1, y->type.lanes + 1);
    return tg_do_mul_add(b, pairs_of(b, x, x, 1, 0), turned, times(b, x, pairs_of(b, y, y, 0, 0)));
}
