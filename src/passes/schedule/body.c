/* The body of the innermost loop: one tile, from its reduction to its stores. */
#include "passes/schedule/writer.h"

#include "support/numbers.h"

/* A maths function is a long chain of dependent steps, so this many vectors go through it abreast.
 */
enum { ABREAST = 4, MAX_LANES = 64 * ABREAST };

static tg_instr *joined(tg_writer *e, tg_instr *const *vectors, int count)
{
    if (count == 1)
        return vectors[0];
    int picks[MAX_LANES], lanes = count * e->lanes;
    for (int i = 0; i < lanes; i++)
        picks[i] = i;
    return tg_do_shuffle(e->b, joined(e, vectors, count / 2),
                         joined(e, vectors + count / 2, count / 2), picks, lanes);
}

static void emit_abreast(tg_writer *e, const tg_term *term, int first, int count)
{
    tg_instr *operands[ABREAST];
    for (int i = 0; i < count; i++) {
        tg_select_element(e, first + i);
        operands[i] = tg_emit_term(e, term->in[0]);
        if (operands[i]->type.lanes == 1 || (i && operands[i] == operands[0]))
            return;
    }
    tg_instr *results = tg_do_unary(e->b, term->op, joined(e, operands, count));
    for (int i = 0; i < count; i++) {
        tg_select_element(e, first + i);
        tg_define_term(e, term, tg_take_lanes(e, results, i * e->lanes, e->lanes));
    }
}

static bool is_maths(const tg_writer *e, const tg_term *term)
{
    return term->kind == TG_TERM_APPLY && term->in_count == 1 && tg_op_is(term->op, TG_COSTLY) &&
           !(term->axes >> e->formula->rank);
}

/* All is loaded before anything is stored, so a result may take the place of an operand. */
static void emit_results(tg_writer *e, int first_term)
{
    int elements = tg_tile_elements(e);
    tg_instr **values = TG_NEW(&e->ir->arena, tg_instr *, elements);
    for (int first = 0, count; first < elements; first += count) {
        count = elements - first >= ABREAST ? ABREAST : elements - first > 1 ? 2 : 1;
        for (int id = first_term; id < e->formula->terms.count && count > 1; id++)
            if (is_maths(e, e->formula->terms.at[id]))
                emit_abreast(e, e->formula->terms.at[id], first, count);
        for (int i = 0; i < count; i++) {
            tg_select_element(e, first + i);
            values[first + i] = tg_emit_term(e, e->formula->value);
        }
    }
    tg_emit_stores(e, values);
    tg_report_faults(e);
}

tg_dim tg_greatest_in_tile(tg_writer *e, tg_dim value)
{
    tg_dim greatest = 0;
    for (int element = 0; element < tg_tile_elements(e); element++) {
        tg_select_element(e, element);
        tg_dim here = tg_expr_here(e, value);
        /* Where rows are joined, the greatest may lie between the first lane and the last. */
        tg_dim slope, most = tg_expr_substitute(e->ir, here, e->lane, 0);
        bool is_linear = tg_expr_stride(e->ir, here, e->lane, &slope);
        for (int lane = is_linear ? e->lanes - 1 : 1; lane < e->lanes; lane++)
            most = tg_expr_max(e->ir, most, tg_expr_substitute(e->ir, here, e->lane, lane));
        greatest = element ? tg_expr_max(e->ir, greatest, most) : most;
    }
    return greatest;
}

/* Whether a mask's select takes `side` at some element of the tile. */
static tg_instr *mask_takes(tg_writer *e, int side)
{
    tg_dim room = e->formula->shortcut.select->in[0]->value;
    return tg_emit_holds(e,
                         tg_greatest_in_tile(e, side == 1 ? room : tg_expr_sub(e->ir, -1, room)));
}

/* From here on, the select of the shortcut takes its dear side throughout the tile. */
static void assume_dear_side(tg_writer *e)
{
    const tg_shortcut *shortcut = &e->formula->shortcut;
    for (int element = 0; element < tg_tile_elements(e); element++) {
        tg_select_element(e, element);
        tg_define_term(e, shortcut->select->in[0], tg_emit_holds(e, shortcut->dear == 1 ? 0 : -1));
    }
}

/* Only tiles on the mask's edge need to select. */
static void emit_masked_results(tg_writer *e)
{
    const tg_shortcut *shortcut = &e->formula->shortcut;
    tg_instr *is_on_edge = mask_takes(e, 3 - shortcut->dear);
    e->settled_values = e->values;

    e->values = (tg_map){};
    tg_begin_if(e->b, tg_do_unary(e->b, TG_OP_NOT, is_on_edge));
    assume_dear_side(e);
    emit_results(e, 0);
    tg_end(e->b);

    e->values = (tg_map){};
    tg_begin_if(e->b, is_on_edge);
    emit_results(e, 0);
    tg_end(e->b);
}

static void emit_in_full(tg_writer *e)
{
    if (e->formula->reduction) {
        /* Accumulators fill the registers, so a load lifted out would only be spilled. */
        e->b->load_depth = e->b->block->depth;
        tg_emit_reduction(e);
    }
    if (e->formula->shortcut.select && e->column_limit)
        emit_masked_results(e);
    else
        emit_results(e, 0);
    e->b->load_depth = 0;
}

/* Gives whether a fallback is needed anywhere in the tile. A dead lane merely costs time. */
static tg_instr *falls_back(tg_writer *e, bool *is_uniform)
{
    tg_instr *any = NULL;
    for (int element = 0; element < tg_tile_elements(e); element++) {
        tg_select_element(e, element);
        tg_instr *here = tg_emit_term(e, e->formula->shortcut.select->in[0]);
        *is_uniform = !any || (*is_uniform && here == any);
        any = *is_uniform ? here : tg_do_binary(e->b, TG_OP_OR, any, here);
    }
    *is_uniform &= any && any->type.lanes == 1;
    return tg_emit_across_lanes(e, TG_OP_OR, any);
}

void tg_emit_tile(tg_writer *e)
{
    const tg_shortcut *shortcut = &e->formula->shortcut;
    e->values = (tg_map){};
    if (!shortcut->select) {
        emit_in_full(e);
        return;
    }
    bool is_uniform = false;
    tg_instr *is_dear =
        shortcut->is_fallback ? falls_back(e, &is_uniform) : mask_takes(e, shortcut->dear);
    tg_report_faults(e);
    e->settled_values = e->values;

    e->values = (tg_map){};
    tg_begin_if(e->b, tg_do_unary(e->b, TG_OP_NOT, is_dear));
    for (int element = 0; element < tg_tile_elements(e); element++) {
        tg_select_element(e, element);
        tg_define_term(e, shortcut->select,
                       tg_emit_term(e, shortcut->select->in[3 - shortcut->dear]));
    }
    emit_results(e, shortcut->select->id);
    tg_end(e->b);

    e->values = (tg_map){};
    tg_begin_if(e->b, is_dear);
    if (is_uniform)
        assume_dear_side(e);
    emit_in_full(e);
    tg_end(e->b);
    e->settled_values = (tg_map){};
}
