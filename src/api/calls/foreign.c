/* The user's C functions as operations. */
#include "tgraph/foreign.h"

#include "api/check.h"
#include "api/conform.h"
#include "api/handle.h"
#include "api/tuple.h"
#include "ir/build.h"
#include "ir/fields.h"

#include <string.h>

static tg_function checked_function(tg_c_function given)
{
    tg_function function = tg_function_of(given.address, given.name);
    if (!tg_function_exists(&function))
        tg_fail(TG_ERR_ARG, "the function has neither an address nor a name");
    return function;
}

typedef struct {
    tg_graph *g;
    tg_c_function function;
    tg_c_argument *arguments;
    int count;
    bool pure;
} c_call;

static void provide(void *data)
{
    const c_call *call = data;
    tg_function function = checked_function(call->function);
    if (!function.address || !*function.name)
        tg_fail(TG_ERR_ARG, "the function needs both an address and a name");
    tg_arena *arena = &call->g->arena;
    tg_map_set(arena, &call->g->functions, function.name, strlen(function.name),
               tg_arena_copy(arena, &function, sizeof function));
}

tg_status tg_provide_function(tg_graph *g, tg_c_function function)
{
    return tg_graph_try(g, "provide_function", provide, &(c_call){g, function});
}

static const tg_node *build_apply(tg_ir *ir, const tg_node **in, const tg_call *call)
{
    const tg_c_kernel *kernel = call->args;
    if (!kernel)
        tg_fail(TG_ERR_ARG, "the kernel is NULL");
    tg_check_dtype(kernel->dtype);
    tg_promote_all(ir, in, call->count, call);
    if (in[0]->type->dtype != kernel->dtype)
        tg_fail(TG_ERR_DTYPE, "the function takes %s", tg_dtype_name(kernel->dtype));
    if (!call->has_scalars)
        tg_stretch_all(ir, in, call->count, call);

    const tg_c_function *by = kernel->derivatives;
    tg_apply_c_attrs attrs = {checked_function(kernel->function),
                              tg_function_of(by[0].address, by[0].name),
                              tg_function_of(by[1].address, by[1].name)};
    return tg_ir_node(ir, TG_OP_APPLY_C, &attrs, in, call->count);
}

tg_tensor *tg_apply_c(tg_tensor *x, const tg_c_kernel *kernel)
{
    return TG_RECORD("apply_c", build_apply, TG_OPERANDS(x), .args = kernel);
}

tg_tensor *tg_apply_c_binary(tg_tensor *a, tg_tensor *b, const tg_c_kernel *kernel)
{
    return TG_RECORD("apply_c_binary", build_apply, TG_OPERANDS(a, b), .args = kernel);
}

tg_tensor *tg_apply_c_scalar(tg_tensor *x, double scalar, const tg_c_kernel *kernel)
{
    tg_call call = {"apply_c_scalar", build_apply, TG_OPERANDS(x), .args = kernel};
    return tg_record_with_scalars(&call, &scalar, 1);
}

static bool is_result(const tg_c_argument *argument)
{
    return argument->passing == TG_PASS_OUTPUT || argument->passing == TG_PASS_RETURN;
}

static void record_call(void *data)
{
    const c_call *call = data;
    tg_graph *g = call->g;
    if (call->count < 0 || call->count > TG_MAX_RANK || (call->count && !call->arguments))
        tg_fail(TG_ERR_ARG, "it takes a list of 0 to %d arguments, not %d", TG_MAX_RANK,
                call->count);

    tg_call_c_attrs attrs = {checked_function(call->function), .impure = !call->pure};
    const tg_node *params[TG_MAX_RANK];
    tg_value *operands[TG_MAX_RANK + 1];
    int operand_count = 0;
    for (int i = 0; i < call->count; i++) {
        const tg_c_argument *argument = &call->arguments[i];
        if (!is_result(argument)) {
            tg_handle_check(g, argument->tensor);
            operands[operand_count++] = tg_handle_value(argument->tensor);
        }
        const tg_type *type = is_result(argument)
                                  ? tg_checked_type(&g->ir, argument->dtype, &argument->shape)
                                  : argument->tensor->value->type;
        params[i] = tg_ir_param(&g->ir, i, type);
        tg_ints_push(&attrs.passing, argument->passing);
    }
    int token = attrs.impure ? call->count - operand_count : -1;
    if (attrs.impure)
        operands[operand_count++] = tg_token(g);
    attrs.signature = tg_ir_region(&g->ir, (tg_nodes){params, call->count}, (tg_nodes){});

    tg_tensor *results[TG_MAX_RANK], **next = results;
    tg_record_tuple(g, TG_OP_CALL_C, &attrs, (tg_values){operands, operand_count}, token, results);
    for (int i = 0; i < call->count; i++)
        if (is_result(&call->arguments[i]))
            call->arguments[i].tensor = *next++;
}

tg_status tg_call_c(tg_graph *g, tg_c_function function, tg_c_argument *arguments, int count,
                    bool pure)
{
    for (int i = 0; arguments && i < count; i++)
        if (is_result(&arguments[i]))
            arguments[i].tensor = NULL;
    return tg_graph_try(g, "call_c", record_call, &(c_call){g, function, arguments, count, pure});
}
