#include "passes/schedule/writer.h"

#include <assert.h>

enum { MAX_LANES = 64 };

static tg_dim variable_for(tg_writer *e, tg_instr *value, const tg_atom *looked_up)
{
    int64_t key[] = {value->id, looked_up->left};
    const tg_atom *known = tg_map_find(&e->lookups, key, sizeof key);
    if (known)
        return known->alone;
    tg_dim variable = tg_expr_index(e->ir, looked_up->left);
    tg_bind(e->b, variable, value);
    tg_map_set(&e->ir->arena, &e->lookups, key, sizeof key, tg_expr_atom(e->ir, variable));
    if (value->type.lanes > 1)
        TG_PUSH(&e->ir->arena, e->varying, variable);
    return variable;
}

static tg_dim value_here(void *data, const tg_atom *variable)
{
    tg_writer *e = data;
    for (int axis = 0; axis < e->formula->axes.count; axis++)
        if (e->formula->axes.at[axis].variable == variable->alone)
            return e->axis_values[axis];
    TG_EACH (lookup, e->formula->lookups)
        if (lookup->variable == variable->alone)
            return variable_for(e, tg_emit_term(e, lookup->term), variable);
    return variable->alone;
}

tg_dim tg_expr_here(tg_writer *e, tg_dim value)
{
    return tg_expr_map(e->ir, e->ir, value, value_here, e);
}

static tg_dim zero_if_varying(void *data, const tg_atom *variable)
{
    const tg_writer *e = data;
    TG_EACH (varying, e->varying)
        if (*varying == variable->alone)
            return 0;
    return variable->alone;
}

tg_dim tg_uniform_part(tg_writer *e, tg_dim value)
{
    return tg_expr_map(e->ir, e->ir, value, zero_if_varying, e);
}

tg_instr *tg_emit_holds(tg_writer *e, tg_dim at_least_zero)
{
    tg_ir *ir = e->ir;
    bool always = tg_expr_at_most(ir, 0, at_least_zero);
    if (always || tg_expr_at_most(ir, at_least_zero, -1))
        return tg_do_bits(e->b, TG_SCALAR_OF(TG_BOOL), always);

    tg_dim uniform = tg_uniform_part(e, at_least_zero);
    tg_dim least = tg_expr_sub(ir, uniform, at_least_zero);
    if (least == 0 || !tg_expr_fits_i32(e->ir, least))
        return tg_do_binary(e->b, TG_OP_LE, tg_do_expr(e->b, least), tg_do_expr(e->b, uniform));
    /* Narrow lanes compare faster, and clamping the other side changes no answer. */
    uniform = tg_expr_max(ir, tg_expr_min(ir, uniform, INT32_MAX), INT32_MIN);
    return tg_do_binary(e->b, TG_OP_LE, tg_do_narrow_expr(e->b, least),
                        tg_do_cast(e->b, tg_do_expr(e->b, uniform), TG_I32));
}

tg_instr *tg_live_mask(tg_writer *e)
{
    return tg_emit_holds(e, tg_expr_sub(e->ir, e->live, tg_expr_add(e->ir, e->lane, 1)));
}

tg_instr *tg_take_lanes(tg_writer *e, tg_instr *vector, int first, int count)
{
    assert(count <= MAX_LANES);
    if (count == vector->type.lanes)
        return vector;
    int picks[MAX_LANES];
    for (int i = 0; i < count; i++)
        picks[i] = first + i;
    return tg_do_shuffle(e->b, vector, vector, picks, count);
}

tg_instr *tg_emit_across_lanes(tg_writer *e, tg_op combine, tg_instr *vector)
{
    for (int half = vector->type.lanes / 2; half > 0; half /= 2)
        vector = tg_do_binary(e->b, combine, tg_take_lanes(e, vector, 0, half),
                              tg_take_lanes(e, vector, half, half));
    return vector;
}

static tg_instr *emit_index(tg_writer *e, const tg_term *term)
{
    tg_dim value = tg_expr_here(e, term->value);
    bool narrow = tg_expr_fits_i32(e->ir, value) && tg_uniform_part(e, value) != value;
    return tg_do_cast(e->b, narrow ? tg_do_narrow_expr(e->b, value) : tg_do_expr(e->b, value),
                      term->dtype);
}

static tg_instr *emit_apply(tg_writer *e, const tg_term *term)
{
    tg_instr *in[TG_COUNT_OF(term->in)] = {tg_emit_term(e, term->in[0])};
    if (term->op == TG_OP_SELECT && in[0]->kind == TG_DO_CONSTANT)
        return tg_emit_term(e, term->in[in[0]->number ? 1 : 2]);
    for (int i = 1; i < term->in_count; i++)
        in[i] = tg_emit_term(e, term->in[i]);
    return tg_do_elementwise(e->b, term->op, term->dtype, in, term->in_count);
}

static void suspect(tg_writer *e, int code, tg_instr *is_bad)
{
    TG_EACH (known, e->suspicions)
        if (known->code == code) {
            known->is_bad = tg_do_binary(e->b, TG_OP_OR, known->is_bad, is_bad);
            return;
        }
    TG_PUSH(&e->ir->arena, e->suspicions, (tg_suspicion){code, is_bad});
}

static tg_instr *emit_check(tg_writer *e, const tg_term *term)
{
    tg_instr *is_bad = tg_emit_term(e, term->in[1]);
    if (is_bad->type.lanes > 1)
        is_bad = tg_do_binary(e->b, TG_OP_AND, is_bad, tg_live_mask(e));
    suspect(e, tg_fault_code(e->ir, e->faults, term->culprit), is_bad);
    return tg_emit_term(e, term->in[0]);
}

void tg_report_faults(tg_writer *e)
{
    TG_EACH (suspicion, e->suspicions) {
        if (tg_instr_is_int(suspicion->is_bad, 0))
            continue;
        tg_begin_if(e->b, tg_emit_across_lanes(e, TG_OP_OR, suspicion->is_bad));
        tg_do_store(e->b, e->fault,
                    tg_do_bits(e->b, TG_SCALAR_OF(TG_I32), (uint64_t)suspicion->code), NULL);
        tg_end(e->b);
    }
    e->suspicions.count = 0;
}

static tg_instr *compute_term(tg_writer *e, const tg_term *term)
{
    switch (term->kind) {
    case TG_TERM_CONSTANT:
        return tg_do_bits(e->b, TG_SCALAR_OF(term->dtype), term->bits);
    case TG_TERM_INDEX:
        return emit_index(e, term);
    case TG_TERM_HOLDS:
        return tg_emit_holds(e, tg_expr_here(e, term->value));
    case TG_TERM_LOAD:
        return tg_emit_load(e, term);
    case TG_TERM_CHECK:
        return emit_check(e, term);
    default:
        assert(term->kind == TG_TERM_APPLY);
        return emit_apply(e, term);
    }
}

typedef struct {
    int64_t words[1 + TG_MAX_LOOPS];
    size_t size;
} value_key;

static value_key key_here(const tg_writer *e, const tg_term *term)
{
    value_key key = {{term->id}};
    size_t count = 1;
    for (int axis = 0; axis < e->formula->axes.count; axis++)
        if (term->axes >> axis & 1)
            key.words[count++] = e->axis_values[axis];
    key.size = count * sizeof *key.words;
    return key;
}

void tg_define_term(tg_writer *e, const tg_term *term, tg_instr *value)
{
    value_key key = key_here(e, term);
    tg_map_set(&e->ir->arena, &e->values, key.words, key.size, value);
}

/* A term that does not vary along a loop may still have been computed inside it, if it needs a load
 * that is safe only there. After that loop it is computed again. */
static tg_instr *known_term(const tg_writer *e, const tg_term *term)
{
    value_key key = key_here(e, term);
    tg_instr *value = tg_map_find(&e->values, key.words, key.size);
    if (!value)
        value = tg_map_find(&e->settled_values, key.words, key.size);
    return value && tg_is_in_scope(e->b, value) ? value : NULL;
}

tg_instr *tg_emit_term(tg_writer *e, const tg_term *term)
{
    tg_instr *value = known_term(e, term);
    if (!value) {
        value = compute_term(e, term);
        tg_define_term(e, term, value);
    }
    return value;
}
