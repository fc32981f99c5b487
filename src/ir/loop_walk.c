#include "ir/loop_walk.h"

typedef struct {
    const tg_block *block;
    int next;
} cursor;

tg_instr_list tg_list_instrs(tg_arena *arena, const tg_routine *routine)
{
    tg_instr_list all = {};
    TG_VEC(cursor) open = {};
    TG_PUSH(arena, open, (cursor){&routine->body});
    while (open.count) {
        cursor *top = &open.at[open.count - 1];
        if (top->next == top->block->instrs.count) {
            open.count--;
            continue;
        }
        const tg_instr *instr = top->block->instrs.at[top->next++];
        TG_PUSH(arena, all, instr);
        if (instr->body)
            TG_PUSH(arena, open, (cursor){instr->body});
    }
    return all;
}

static bool has_effect(const tg_instr *instr)
{
    switch (instr->kind) {
    case TG_DO_PIN:
    case TG_DO_LOCAL:
    case TG_DO_CARRY:
    case TG_DO_FINAL:
        return false;
    default:
        return instr->kind > TG_DO_PIN;
    }
}

tg_instr_list tg_list_used_instrs(tg_arena *arena, const tg_routine *routine)
{
    tg_instr_list all = tg_list_instrs(arena, routine), pending = {};
    TG_EACH (instr, all)
        if (has_effect(*instr))
            TG_PUSH(arena, pending, *instr);

    bool *is_used = TG_NEW(arena, bool, routine->instr_count);
    while (pending.count) {
        const tg_instr *instr = pending.at[--pending.count];
        if (is_used[instr->id])
            continue;
        is_used[instr->id] = true;
        for (int i = 0; i < instr->in_count; i++)
            TG_PUSH(arena, pending, instr->in[i]);
    }

    tg_instr_list used = {};
    TG_EACH (instr, all)
        if (is_used[(*instr)->id])
            TG_PUSH(arena, used, *instr);
    return used;
}
