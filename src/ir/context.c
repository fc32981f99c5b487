#include "ir/context.h"

tg_ir *tg_ir_branch(tg_arena *owner, const tg_ir *trunk)
{
    tg_ir *ir = tg_ir_new(owner);
    *ir = *trunk;
    ir->arena = ir->expr_arena = (tg_arena){};
    ir->exprs.at = (const struct tg_expr **)tg_arena_copy(
        &ir->arena, (const void *)trunk->exprs.at, (size_t)trunk->exprs.count * sizeof(void *));
    ir->exprs.capacity = trunk->exprs.count;
    tg_table *tables[] = {&ir->expr_table, &ir->atom_table,   &ir->type_table,
                          &ir->node_table, &ir->region_table, &ir->batch_symbols.table};
    for (int i = 0; i < TG_COUNT_OF(tables); i++)
        *tables[i] = tg_table_copy(&ir->arena, tables[i]);
    return ir;
}

static void take_exprs(tg_ir *to, const tg_ir *from)
{
    to->expr_arena = from->expr_arena;
    to->exprs = from->exprs;
    to->expr_table = from->expr_table;
    to->atom_table = from->atom_table;
    to->atom_count = from->atom_count;
}

void tg_ir_swap_exprs(tg_ir *a, tg_ir *b)
{
    tg_ir before = *a;
    take_exprs(a, b);
    take_exprs(b, &before);
}
