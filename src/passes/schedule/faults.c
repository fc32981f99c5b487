#include "passes/schedule/faults.h"

#include "ir/element.h"
#include "ir/walk.h"
#include "passes/schedule/formula.h"

#include <assert.h>
#include <string.h>

static const char *const complaints[TG_OP_COUNT] = {
    [TG_OP_GATHER] = "an index in the data is outside its axis",
    [TG_OP_SCATTER] = "an index in the data is outside its axis",
    [TG_OP_UPDATE_SLICE] = "an offset in the data puts the update outside its axis",
    [TG_OP_DIV] = "an integer is divided by zero",
    [TG_OP_REM] = "an integer is divided by zero",
    [TG_OP_POW] = "an integer is raised to a negative power",
    [TG_OP_CHECK] = "a checked condition on the data does not hold",
};

int tg_fault_code(tg_ir *ir, tg_faults *faults, const tg_node *culprit)
{
    assert(complaints[culprit->op]);
    const char *message =
        tg_format(&ir->arena, "%s of %s: %s", tg_op_text(culprit->op),
                  tg_type_text(ir, culprit->in[0]->type), complaints[culprit->op]);
    const int *code = tg_map_find(&faults->codes, message, strlen(message));
    if (!code) {
        code = tg_arena_copy(&ir->arena, &faults->messages.count, sizeof *code);
        tg_map_set(&ir->arena, &faults->codes, message, strlen(message), code);
        TG_PUSH(&ir->arena, faults->messages, message);
    }
    return *code;
}

/* A divisor or an exponent that is a positive constant is never bad. */
static bool may_report(const tg_term *term)
{
    if (term->kind != TG_TERM_CHECK || term->culprit->op == TG_OP_GATHER)
        return term->kind == TG_TERM_CHECK;
    const tg_term *operand = term->in[0]->in[1];
    return operand->kind != TG_TERM_CONSTANT ||
           tg_element_get(operand->dtype, &operand->bits, 0) <= 0;
}

tg_nodes tg_faulting_nodes(tg_ir *ir, const tg_region *kernel)
{
    tg_nodes nodes = {};
    tg_order order = tg_order_of(ir, kernel->results);
    TG_EACH (node, order) {
        if ((*node)->op != TG_OP_BUFFER || !(*node)->may_fail ||
            tg_type_bytes(ir, (*node)->type) == 0)
            continue;
        tg_formula formula = tg_formula_of(ir, *node);
        TG_EACH (term, formula.terms)
            if (may_report(*term))
                TG_PUSH(&ir->arena, nodes, (*term)->culprit);
    }
    return nodes;
}
