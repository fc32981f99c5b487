#include "passes/schedule/diagonal.h"

/* Past all that the stage's reduction reads within `box`, or 0. A tile may run a step over. */
static tg_dim reach_of_reduction(tg_ir *ir, const tg_stage *stage, const tg_box *box,
                                 const tg_ints *origin)
{
    const tg_formula *formula = &stage->formula;
    tg_dim end = formula->reduction_end;
    if (!end)
        return 0;
    tg_axis_set stepped = 1U << formula->rank;
    for (int axis = 0; axis < formula->rank; axis++) {
        const tg_axis *along = &formula->axes.at[axis];
        tg_dim slope;
        if (!along->variable || !tg_expr_uses(ir, end, along->variable))
            continue;
        if (!box->at[axis].width || !tg_expr_stride(ir, end, along->variable, &slope) || slope != 1)
            return 0;
        tg_dim last = tg_expr_add(ir, origin->at[axis], box->at[axis].width - 1);
        end = tg_expr_substitute(ir, end, along->variable, last);
        stepped |= 1U << axis;
    }
    end = tg_expr_max(ir, end, 0);
    TG_EACH (loop, stage->nest)
        if (tg_loop_axes(loop) & stepped)
            end = tg_expr_add(ir, end, tg_loop_step(loop));
    return end;
}

/* Past all that `read` needs of its source's last axis, or 0. */
static tg_dim reach_of_read(const tg_stage *stage, const tg_read *read, tg_dim of_reduction,
                            tg_dim own_limit)
{
    const tg_formula *formula = &stage->formula;
    const tg_ints *index = read->load->index;
    if (!formula->axes.count ||
        index->at[index->count - 1] != formula->axes.at[formula->axes.count - 1].variable)
        return 0;
    return formula->axes.count > formula->rank ? of_reduction : own_limit;
}

static tg_dim limit_of(tg_ir *ir, tg_stages stages, int source, const tg_dim *reaches,
                       const tg_dim *limits)
{
    const tg_formula *formula = &stages.at[source]->formula;
    if (!formula->shortcut.select || formula->shortcut.is_fallback)
        return 0;
    tg_dim limit = 0;
    for (int i = 0; i < source; i++)
        TG_EACH (read, stages.at[i]->reads) {
            if (read->load->source != formula->buffer)
                continue;
            tg_dim reach = reach_of_read(stages.at[i], read, reaches[i], limits[i]);
            if (!reach)
                return 0;
            limit = tg_expr_max(ir, limit, reach);
        }
    return limit;
}

void tg_find_column_limits(tg_ir *ir, tg_stages stages, const tg_box *boxes, const tg_ints *origins,
                           tg_dim *limits)
{
    tg_dim reaches[TG_MAX_STAGES];
    for (int i = 0; i < stages.count; i++) {
        reaches[i] = reach_of_reduction(ir, stages.at[i], &boxes[i], &origins[i]);
        limits[i] = limit_of(ir, stages, i, reaches, limits);
    }
}
