/* The last stage never computes an element again once it has stored it, and no two tiles share
 * one. So it is enough that an element is read only for the one that replaces it. */
#include "passes/schedule/schedule.h"

#include "ir/walk.h"
#include "passes/schedule/formula.h"

static bool reads_only_in_step(const tg_formula *formula, const tg_node *operand, bool is_last)
{
    tg_ints own = {.count = formula->rank};
    for (int axis = 0; axis < formula->rank; axis++)
        own.at[axis] = formula->axes.at[axis].variable;
    TG_EACH (term, formula->terms)
        if ((*term)->kind == TG_TERM_LOAD && (*term)->source == operand &&
            !(is_last && tg_ints_equal((*term)->index, &own)))
            return false;
    return true;
}

bool tg_kernel_may_overwrite(tg_ir *ir, const tg_region *kernel, int operand)
{
    const tg_node *param = kernel->params.at[operand], *result = kernel->results.at[0];
    if (kernel->results.count != 1 || param->type != result->type)
        return false;
    tg_order order = tg_order_of(ir, kernel->results);
    TG_EACH (node, order) {
        if ((*node)->op != TG_OP_BUFFER || tg_type_bytes(ir, (*node)->type) == 0)
            continue;
        tg_formula formula = tg_formula_of(ir, *node);
        if (!reads_only_in_step(&formula, param, *node == result))
            return false;
    }
    return true;
}
