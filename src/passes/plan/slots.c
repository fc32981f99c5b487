#include "passes/plan/slots.h"

#include <string.h>

enum {
    SEARCH_DEPTH = 32, /* free slots that are looked at, which keeps planning linear */
    MOST_WASTE = 4,    /* a small value must not tie up a slot that a large one will want */
};

/* The warmest free slot that fits, else the largest that can grow to fit, else -1. */
static int choose_free_slot(const tg_slots *slots, tg_dim bytes, int stage)
{
    tg_ir *ir = slots->ir;
    tg_dim roomiest = tg_expr_mul_add(ir, bytes, MOST_WASTE, TG_ALIGNMENT);
    int to_grow = -1;
    tg_dim largest = 0;
    for (int i = slots->free.count - 1; i >= 0 && i >= slots->free.count - SEARCH_DEPTH; i--) {
        tg_slot slot = slots->all.at[slots->free.at[i]];
        if (tg_expr_at_most(ir, bytes, slot.bytes)) {
            if (tg_expr_at_most(ir, slot.bytes, roomiest))
                return i;
        } else if (slot.stage == stage && tg_expr_at_most(ir, slot.bytes, bytes) &&
                   (to_grow < 0 || !tg_expr_at_most(ir, slot.bytes, largest))) {
            to_grow = i;
            largest = slot.bytes;
        }
    }
    return to_grow;
}

tg_place tg_take_slot(tg_slots *slots, tg_dim bytes, int stage)
{
    int chosen = choose_free_slot(slots, bytes, stage);
    if (chosen < 0) {
        TG_PUSH(&slots->ir->arena, slots->all, (tg_slot){bytes, stage});
        return (tg_place){TG_PLACE_WORKSPACE, slots->all.count - 1, stage};
    }
    int *entry = &slots->free.at[chosen], number = *entry;
    memmove(entry, entry + 1, (size_t)(--slots->free.count - chosen) * sizeof *entry);
    tg_slot *slot = &slots->all.at[number];
    if (!tg_expr_at_most(slots->ir, bytes, slot->bytes))
        slot->bytes = bytes;
    return (tg_place){TG_PLACE_WORKSPACE, number, slot->stage};
}

void tg_free_slot(tg_slots *slots, tg_place place)
{
    if (place.kind == TG_PLACE_WORKSPACE)
        TG_PUSH(&slots->ir->arena, slots->free, (int)place.at);
}

void tg_lay_out_slots(const tg_slots *slots, tg_plan *plan)
{
    tg_ir *ir = slots->ir;
    tg_dim *offsets = TG_NEW(&ir->arena, tg_dim, slots->all.count);
    for (int i = 0; i < slots->all.count; i++) {
        tg_dim *end = &plan->stages.at[slots->all.at[i].stage].workspace_bytes;
        tg_dim lines = tg_expr_ceil_div(ir, slots->all.at[i].bytes, TG_ALIGNMENT);
        offsets[i] = *end;
        *end = tg_expr_mul_add(ir, lines, TG_ALIGNMENT, *end);
    }
    TG_EACH (step, plan->steps)
        TG_EACH (place, step->tensors)
            if (place->kind == TG_PLACE_WORKSPACE)
                place->at = offsets[place->at];
}
