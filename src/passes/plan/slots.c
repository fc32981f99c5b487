#include "passes/plan/slots.h"

#include "support/numbers.h"

#include <string.h>

enum {
    SEARCH_DEPTH = 32, /* free slots that are looked at, which keeps planning linear */
    MOST_WASTE = 4,    /* a small value must not tie up a slot that a large one will want */
    LEAST_IN_HEAP = 4 << 20,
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

static tg_place take_from_heap(tg_slots *slots, int64_t bytes)
{
    tg_slot slot = {tg_round_up(bytes, TG_ALIGNMENT), .is_in_heap = true};
    int at = 0, number = slots->all.count;
    for (; at < slots->heap.count; at++) {
        const tg_slot *next = &slots->all.at[slots->heap.at[at]];
        if (next->offset - slot.offset >= slot.bytes)
            break;
        slot.offset = next->offset + next->bytes;
    }
    slots->heap_bytes =
        tg_greater(slots->heap_bytes, tg_expr_add(slots->ir, slot.offset, slot.bytes));
    TG_PUSH(&slots->ir->arena, slots->all, slot);
    TG_PUSH(&slots->ir->arena, slots->heap, number);
    int *entry = &slots->heap.at[at];
    memmove(entry + 1, entry, (size_t)(slots->heap.count - 1 - at) * sizeof *entry);
    *entry = number;
    return (tg_place){TG_PLACE_WORKSPACE, number};
}

static void return_to_heap(tg_slots *slots, int64_t number)
{
    int kept = 0;
    TG_EACH (entry, slots->heap)
        if (*entry != number)
            slots->heap.at[kept++] = *entry;
    slots->heap.count = kept;
}

tg_place tg_take_slot(tg_slots *slots, tg_dim bytes, int stage)
{
    if (stage == 0 && tg_is_number(bytes) && bytes >= LEAST_IN_HEAP)
        return take_from_heap(slots, bytes);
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
    if (place.kind != TG_PLACE_WORKSPACE)
        return;
    if (slots->all.at[place.at].is_in_heap)
        return_to_heap(slots, place.at);
    else
        TG_PUSH(&slots->ir->arena, slots->free, (int)place.at);
}

static void give_offsets(tg_steps steps, const tg_dim *offsets)
{
    TG_EACH (step, steps)
        TG_EACH (place, step->tensors)
            if (place->kind == TG_PLACE_WORKSPACE)
                place->at = offsets[place->at];
}

void tg_lay_out_slots(const tg_slots *slots, tg_plan *plan)
{
    tg_ir *ir = slots->ir;
    tg_dim *offsets = TG_NEW(&ir->arena, tg_dim, slots->all.count);
    plan->stages.at[0].workspace_bytes = slots->heap_bytes;
    for (int i = 0; i < slots->all.count; i++) {
        offsets[i] = slots->all.at[i].offset;
        if (slots->all.at[i].is_in_heap)
            continue;
        tg_dim *end = &plan->stages.at[slots->all.at[i].stage].workspace_bytes;
        tg_dim lines = tg_expr_ceil_div(ir, slots->all.at[i].bytes, TG_ALIGNMENT);
        offsets[i] = *end;
        *end = tg_expr_mul_add(ir, lines, TG_ALIGNMENT, *end);
    }
    give_offsets(plan->steps, offsets);
    TG_EACH (stage, plan->stages)
        give_offsets(stage->undo, offsets);
}
