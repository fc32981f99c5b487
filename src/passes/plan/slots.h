/* The workspace is a row of slots, each holding one value at a time and as large as its largest.
 * Slots are only compared, never split, so symbolic sizes need no more care than plain ones.
 * Values too large for a cache gain nothing from a warm slot, and would waste much in one. They
 * share a heap in front of the row, where each takes the first gap that fits. */
#ifndef TG_PASSES_PLAN_SLOTS_H
#define TG_PASSES_PLAN_SLOTS_H

#include "passes/plan/plan.h"

typedef struct {
    tg_dim bytes;
    int stage; /* that made it, and alone may let it grow */
    bool is_in_heap;
    int64_t offset; /* if so */
} tg_slot;

typedef struct {
    tg_ir *ir;
    TG_VEC(tg_slot) all;
    TG_VEC(int) free; /* the most recently freed last */
    TG_VEC(int) heap; /* those in use there, by offset */
    int64_t heap_bytes;
} tg_slots;

/* A place whose `at` is the number of a slot, until tg_lay_out_slots. */
tg_place tg_take_slot(tg_slots *slots, tg_dim bytes, int stage);

/* Ignores a place outside the workspace. */
void tg_free_slot(tg_slots *slots, tg_place place);

/* Turns the plan's slot numbers into offsets, and sizes its stages. */
void tg_lay_out_slots(const tg_slots *slots, tg_plan *plan);

#endif
