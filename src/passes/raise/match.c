/* Numbers, and arithmetic with them, however they are spelled. */
#include "passes/raise/raise.h"

#include "ir/element.h"

#include <float.h>
#include <math.h>

enum { DEEPEST = 16 }; /* keeps each match constant in time */

static bool only_repeats(const tg_node *node)
{
    return node->op == TG_OP_BROADCAST || node->op == TG_OP_RESHAPE || node->op == TG_OP_REFINE;
}

bool tg_match_number(tg_raiser *r, const tg_node *node, double *value)
{
    enum { TINY = 64 };
    for (int depth = 0; depth < DEEPEST && only_repeats(node); depth++)
        node = node->in[0];
    const tg_constness *facts = tg_constness_of(&r->constants, node);
    if (!facts->is_constant || facts->count != 1 || facts->peak > TINY || facts->depth > DEEPEST)
        return false;
    if (node->op != TG_OP_CONSTANT)
        node = tg_evaluate_constants(r->ir, (tg_nodes){&node, 1}).at[0];
    *value = tg_element_get(node->type->dtype, node->attrs->constant.data->bytes, 0);
    return true;
}

bool tg_is_about(const tg_node *like, double value, double exact)
{
    static const double epsilons[] = {
        [TG_F16] = 0x1p-10, [TG_BF16] = 0x1p-7, [TG_F32] = FLT_EPSILON, [TG_F64] = DBL_EPSILON};
    return fabs(value - exact) <= 2 * epsilons[like->type->dtype] * fabs(exact);
}

bool tg_peel_affine(tg_raiser *r, tg_affine *affine)
{
    const tg_node *node = affine->x;
    if (node->op != TG_OP_ADD && node->op != TG_OP_MUL && node->op != TG_OP_DIV)
        return false;
    double number;
    if (tg_match_number(r, node->in[1], &number))
        affine->x = node->in[0];
    else if (node->op != TG_OP_DIV && tg_match_number(r, node->in[0], &number))
        affine->x = node->in[1];
    else
        return false;

    if (node->op == TG_OP_ADD)
        affine->shift += affine->scale * number;
    else
        affine->scale *= node->op == TG_OP_MUL ? number : 1 / number;
    return true;
}

tg_affine tg_match_scaled(tg_raiser *r, const tg_node *node)
{
    tg_affine scaled = {node, 1};
    for (int depth = 0; depth < DEEPEST; depth++)
        if (scaled.x->op == TG_OP_ADD || !tg_peel_affine(r, &scaled))
            break;
    return scaled;
}
