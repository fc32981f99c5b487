/* Branches and loops. A region takes a table of pointers, so a row of a scan costs an addition, and
 * a carried value that cannot be updated in place alternates between two buffers. */
#include "passes/driver/context.h"

#include "ir/build.h"

/* How much a loop weighs in the choice to wake other threads: enough for one with any shared step.
 */
enum { LIKELY_TRIPS = 5 };

typedef struct {
    tg_leader l;
    const tg_step *step;
    int operand_count, result_count;
    tg_instr *table; /* for a loop's regions: their parameters, then their results */
} control;

static tg_instr *tensor(control *k, int index)
{
    return tg_load_word(&k->l.b, TG_POINTER, k->l.tensors, index);
}

static tg_instr *result(control *k, int index)
{
    return tensor(k, k->operand_count + index);
}

/* NOLINTNEXTLINE(misc-no-recursion): only as deep as regions nest */
static void call_region(control *k, int region, tg_instr *tensors)
{
    const tg_plan *plan = k->step->regions[region];
    tg_instr *workspace =
        tg_word_address(&k->l.b, k->l.tensors, k->operand_count + k->result_count);
    tg_call_leader(&k->l.b, tg_build_steps(k->l.c, &plan->steps, 0, plan->steps.count), k->l.run,
                   tensors, workspace);
}

static tg_instr *load_bool(tg_builder *b, tg_instr *pointer)
{
    return tg_do_load(b, TG_SCALAR_OF(TG_BOOL), tg_do_pin(b, pointer), NULL);
}

/* NOLINTNEXTLINE(misc-no-recursion): only as deep as regions nest */
static void build_cond(control *k)
{
    tg_builder *b = &k->l.b;
    tg_instr *others = tg_word_address(b, k->l.tensors, 1);
    tg_begin_if(b, load_bool(b, tensor(k, 0)));
    call_region(k, 0, others);
    tg_do_return(b, NULL);
    tg_end(b);
    call_region(k, 1, others);
}

typedef struct {
    tg_instr *present, *next;
} buffers;

/* In the open loop: points the body's table at the carried values, which start in the results. */
static buffers *carry_values(control *k, const tg_plan *body, int count)
{
    tg_builder *b = &k->l.b;
    buffers *carried = TG_NEW(&b->ir->arena, buffers, count);
    int spare = k->operand_count + k->result_count + 1;
    for (int i = 0; i < count; i++) {
        buffers *pair = &carried[i];
        pair->present = pair->next = result(k, i);
        if (!body->in_place[i]) {
            *pair = (buffers){tg_do_carry(b, result(k, i)), tg_do_carry(b, tensor(k, spare++))};
            tg_set_next(b, pair->present, pair->next);
            tg_set_next(b, pair->next, pair->present);
        }
        tg_store_word(b, k->table, i, pair->present);
    }
    return carried;
}

static void pass_next_values(control *k, const buffers *carried, int count)
{
    for (int i = 0; i < count; i++)
        tg_store_word(&k->l.b, k->table, k->operand_count + i, carried[i].next);
}

/* After the loop: a value that ended in its second buffer moves to the result. */
static void settle_values(control *k, const buffers *carried, int count)
{
    tg_builder *b = &k->l.b;
    tg_instr **finals = TG_NEW(&b->ir->arena, tg_instr *, count);
    for (int i = 0; i < count; i++)
        if (carried[i].present != carried[i].next)
            finals[i] = tg_do_final(b, carried[i].present);
    for (int i = 0; i < count; i++) {
        if (!finals[i])
            continue;
        tg_begin_if(b, tg_do_binary(b, TG_OP_NE, finals[i], result(k, i)));
        tg_do_copy(b, result(k, i), finals[i],
                   tg_do_expr(b, tg_type_bytes(b->ir, k->step->node->in[i]->type)));
        tg_end(b);
    }
}

static void pass_captures(control *k, int first)
{
    k->table = tg_do_local(&k->l.b, (int64_t)(k->operand_count + k->result_count) * TG_WORD_BYTES);
    for (int i = first; i < k->operand_count; i++)
        tg_store_word(&k->l.b, k->table, i, tensor(k, i));
}

/* After a fault the data means nothing, so the condition might hold for ever. */
/* NOLINTNEXTLINE(misc-no-recursion): only as deep as regions nest */
static void build_while(control *k)
{
    tg_builder *b = &k->l.b;
    pass_captures(k, k->result_count);
    tg_instr *verdict = tg_do_local(b, TG_WORD_BYTES);
    tg_begin_loop(b, tg_do_int(b, 0), tg_do_int(b, INT64_MAX), 1);
    const buffers *carried = carry_values(k, k->step->regions[1], k->result_count);
    tg_store_word(b, k->table, k->operand_count, verdict);
    call_region(k, 0, k->table);
    tg_instr *has_failed = tg_do_cast(b, tg_load_fault(b, k->l.run), TG_BOOL);
    tg_instr *is_over = tg_do_unary(b, TG_OP_NOT, load_bool(b, verdict));
    tg_do_break_if(b, tg_do_binary(b, TG_OP_OR, is_over, has_failed));
    pass_next_values(k, carried, k->result_count);
    call_region(k, 1, k->table);
    tg_end(b);
    settle_values(k, carried, k->result_count);
}

static void pass_row(control *k, int index, tg_instr *row, const tg_node *one_row)
{
    tg_builder *b = &k->l.b;
    tg_instr *bytes = tg_do_expr(b, tg_type_bytes(b->ir, one_row->type));
    tg_store_word(b, k->table, index,
                  tg_do_offset(b, tensor(k, index), tg_do_binary(b, TG_OP_MUL, row, bytes), 1));
}

/* NOLINTNEXTLINE(misc-no-recursion): only as deep as regions nest */
static void build_scan(control *k)
{
    tg_builder *b = &k->l.b;
    const tg_scan_attrs *scan = &k->step->node->attrs->scan;
    pass_captures(k, scan->carried + scan->sliced);
    tg_instr *last = tg_do_expr(b, tg_expr_sub(b->ir, scan->steps, 1));
    tg_instr *trip = tg_begin_loop(b, tg_do_int(b, 0), tg_do_expr(b, scan->steps), 1);
    const buffers *carried = carry_values(k, k->step->regions[0], scan->carried);
    tg_instr *row = scan->reverse ? tg_do_binary(b, TG_OP_SUB, last, trip) : trip;
    pass_next_values(k, carried, scan->carried);
    for (int i = scan->carried; i < scan->carried + scan->sliced; i++)
        pass_row(k, i, row, scan->body->params.at[i]);
    for (int i = scan->carried; i < k->result_count; i++)
        pass_row(k, k->operand_count + i, row, scan->body->results.at[i]);
    call_region(k, 0, k->table);
    tg_end(b);
    settle_values(k, carried, scan->carried);
}

/* NOLINTNEXTLINE(misc-no-recursion): only as deep as regions nest */
const tg_routine *tg_build_control(tg_driver_context *c, const tg_step *step)
{
    const tg_node *node = step->node;
    control k = {tg_begin_leader(c, tg_op_text(node->op)), step, node->in_count,
                 tg_ir_results(c->ir, node).count};
    tg_dim work_before = c->shared_work;
    c->shared_work = 0;
    if (node->op == TG_OP_COND)
        build_cond(&k);
    else if (node->op == TG_OP_WHILE)
        build_while(&k);
    else
        build_scan(&k);
    int64_t trips = node->op == TG_OP_COND ? 1 : LIKELY_TRIPS;
    c->shared_work = tg_expr_mul_add(c->ir, c->shared_work, trips, work_before);
    return k.l.b.routine;
}
