/* The ops that act on one number in the data. */
#include "passes/schedule/opaque/generator.h"

void tg_generate_check(tg_generator *g)
{
    tg_instr *holds = tg_do_load(g->b, TG_SCALAR_OF(TG_BOOL), g->operands[1], NULL);
    tg_fault_if(g, tg_do_unary(g->b, TG_OP_NOT, holds));
    g->schedule.task_count = 1;
}

/* The driver checks the value before the next stage uses it. */
void tg_generate_length(tg_generator *g)
{
    tg_builder *b = g->b;
    tg_instr *length = tg_do_load(b, TG_SCALAR_OF(TG_I64), g->operands[0], NULL);
    tg_do_store(b, g->result, length, NULL);
    int number = tg_symbol_number(g->module, g->node->attrs->length.symbol);
    store_at(b, g->symbols, tg_do_int(b, number), length);
    g->schedule.task_count = 1;
}

void tg_generate_fresh_key(tg_generator *g)
{
    tg_builder *b = g->b;
    tg_instr *key = tg_do_call(b, TG_SCALAR_OF(TG_U64), tg_do_address(b, TG_FRESH_KEY), NULL, 0);
    tg_do_store(b, g->result, key, NULL);
    g->schedule.task_count = 1;
}
