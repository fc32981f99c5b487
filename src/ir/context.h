/* The owner of IR. Expressions, types, nodes and regions are interned here, so equal ones are
 * identical, and all live until the context is freed. A zeroed context is ready for use. */
#ifndef TG_IR_CONTEXT_H
#define TG_IR_CONTEXT_H

#include "support/table.h"
#include "support/vec.h"

typedef struct {
    tg_arena arena;
    tg_arena expr_arena; /* apart, so that the expressions can pass to another context */
    TG_VEC(const struct tg_expr *) exprs; /* by the number in a handle */
    tg_table expr_table, atom_table, type_table, node_table, region_table;
    int atom_count, node_count;
    tg_map batch_symbols; /* by atom: those that are likely to be small */
    tg_progress progress;
} tg_ir;

static inline void tg_report_progress(const tg_ir *ir, const char *activity, int done, int total)
{
    if (ir->progress.report)
        ir->progress.report(ir->progress.context, activity, done, total);
}

static inline void tg_ir_free(tg_ir *ir)
{
    tg_arena_free(&ir->arena);
    tg_arena_free(&ir->expr_arena);
    *ir = (tg_ir){};
}

static inline void tg_ir_release(void *ir)
{
    tg_ir_free(ir);
}

/* A new context that is freed with `owner`. */
static inline tg_ir *tg_ir_new(tg_arena *owner)
{
    tg_ir *ir = TG_NEW(owner, tg_ir, 1);
    tg_arena_defer(owner, tg_ir_release, ir);
    return ir;
}

/* The same, but it starts with all that `trunk` holds, which must outlive it. What either gains
 * afterwards means nothing to the other. */
tg_ir *tg_ir_branch(tg_arena *owner, const tg_ir *trunk);

/* Exchanges the expressions of two contexts, handles and all. Neither may be a branch. */
void tg_ir_swap_exprs(tg_ir *a, tg_ir *b);

#endif
