/* Calls to the user's C functions. */
#include "passes/schedule/opaque/generator.h"

enum { CALL_CYCLES = 20 };

void tg_generate_apply_c(tg_generator *g)
{
    tg_builder *b = g->b;
    const tg_node *node = g->node;
    tg_dtype dtype = node->type->dtype;
    tg_shape space = TG_SHAPE(tg_expr_product(g->ir, &node->type->shape));
    tg_share share = tg_share_out(g, space, CALL_CYCLES, TG_ALIGNMENT);
    tg_instr *at = tg_do_expr(b, tg_begin_share(g, &share, 0)), *arguments[2];
    for (int i = 0; i < node->in_count; i++)
        arguments[i] =
            load_at(b, dtype, 1, g->operands[i], tg_node_rank(node->in[i]) ? at : tg_do_int(b, 0));
    store_at(
        b, g->result, at,
        tg_do_call(b, TG_SCALAR_OF(dtype), tg_do_address(b, g->callee), arguments, node->in_count));
    tg_end(b);
}

/* A run that has failed makes no more calls, since their arguments would mean nothing. */
void tg_generate_call_c(tg_generator *g)
{
    tg_builder *b = g->b;
    const tg_call_c_attrs *call = &g->node->attrs->call_c;
    g->schedule.task_count = 1;
    tg_instr *fault = tg_do_load(b, TG_SCALAR_OF(TG_I32), g->fault, NULL);
    tg_begin_if(b, tg_do_unary(b, TG_OP_NOT, tg_do_cast(b, fault, TG_BOOL)));

    tg_instr *arguments[TG_MAX_RANK];
    tg_value_type returned = TG_NO_VALUE;
    int count = 0, operand = 0, result = g->node->in_count;
    for (int i = 0; i < call->passing.count; i++) {
        tg_value_type scalar = TG_SCALAR_OF(call->signature->params.at[i]->type->dtype);
        if (call->passing.at[i] == TG_PASS_VALUE)
            arguments[count++] = tg_do_load(b, scalar, g->operands[operand++], NULL);
        else if (call->passing.at[i] == TG_PASS_INPUT)
            arguments[count++] = g->operands[operand++];
        else if (call->passing.at[i] == TG_PASS_OUTPUT)
            arguments[count++] = tg_tensor_pointer(g, result++);
        else
            returned = scalar;
    }
    tg_instr *value = tg_do_call(b, returned, tg_do_address(b, g->callee), arguments, count);
    if (returned.lanes)
        tg_do_store(b, tg_tensor_pointer(g, result++), value, NULL);
    if (call->impure)
        tg_do_store(b, tg_tensor_pointer(g, result), tg_do_bits(b, TG_SCALAR_OF(TG_TOKEN_DTYPE), 0),
                    NULL);
    tg_end(b);
}
