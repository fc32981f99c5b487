/* The type rules of ops that run regions or C functions, or that act on what the data holds. */
#include "ir/infer.h"
#include "support/limits.h"

static void check_type(const tg_typing *t, const char *what, int index, const tg_type *found,
                       const tg_type *wanted)
{
    if (found != wanted)
        tg_reject(t, found->dtype == wanted->dtype ? TG_ERR_SHAPE : TG_ERR_DTYPE,
                  "%s %d is %s but must be %s", what, index, tg_type_text(t->ir, found),
                  tg_type_text(t->ir, wanted));
}

static void check_scalar(const tg_typing *t, int operand, tg_dtype dtype)
{
    check_type(t, "operand", operand, t->in[operand]->type,
               tg_ir_type(t->ir, dtype, &TG_SCALAR_SHAPE));
}

/* That the operands from `first` on are what the region takes. */
static void check_arguments(const tg_typing *t, const tg_region *region, int first)
{
    tg_check_input_count(t, first + region->params.count, first + region->params.count);
    for (int i = first; i < t->in_count; i++)
        check_type(t, "operand", i, t->in[i]->type, region->params.at[i - first]->type);
}

static void check_carried(const tg_typing *t, const tg_region *body, int count)
{
    if (count < 0 || count > body->results.count || count > t->in_count)
        tg_reject(t, TG_ERR_ARG, "the body has %d operands and %d results, so cannot carry %d",
                  t->in_count, body->results.count, count);
    for (int i = 0; i < count; i++)
        check_type(t, "the next carried value", i, body->results.at[i]->type, t->in[i]->type);
}

static const tg_type *result_of(const tg_typing *t, const tg_region *region)
{
    tg_check_limit(region->params.count + region->results.count, TG_MAX_BODY_VALUES,
                   "arguments and results of a body");
    return t->result < region->results.count ? region->results.at[t->result]->type : NULL;
}

const tg_type *tg_infer_cond(const tg_typing *t)
{
    const tg_region *if_true = t->attrs->cond.if_true, *if_false = t->attrs->cond.if_false;
    check_arguments(t, if_true, 1);
    check_arguments(t, if_false, 1);
    check_scalar(t, 0, TG_BOOL);
    if (if_true->results.count != if_false->results.count)
        tg_reject(t, TG_ERR_ARG, "the branches give %d and %d results", if_true->results.count,
                  if_false->results.count);
    for (int i = 0; i < if_true->results.count; i++)
        check_type(t, "the false branch's result", i, if_false->results.at[i]->type,
                   if_true->results.at[i]->type);
    return result_of(t, if_true);
}

const tg_type *tg_infer_loop(const tg_typing *t)
{
    const tg_region *condition = t->attrs->loop.condition, *body = t->attrs->loop.body;
    check_arguments(t, condition, 0);
    check_arguments(t, body, 0);
    if (condition->results.count != 1)
        tg_reject(t, TG_ERR_ARG, "the condition gives %d results, not 1", condition->results.count);
    check_type(t, "the condition's result", 0, condition->results.at[0]->type,
               tg_ir_type(t->ir, TG_BOOL, &TG_SCALAR_SHAPE));
    check_carried(t, body, body->results.count);
    return result_of(t, body);
}

static const tg_type *stacked(const tg_typing *t, const tg_type *row)
{
    tg_shape shape = tg_ints_join(&TG_SHAPE(t->attrs->scan.steps), &row->shape);
    return tg_ir_type(t->ir, row->dtype, &shape);
}

const tg_type *tg_infer_scan(const tg_typing *t)
{
    const tg_scan_attrs *scan = &t->attrs->scan;
    const tg_region *body = scan->body;
    tg_check_input_count(t, body->params.count, body->params.count);
    check_carried(t, body, scan->carried);
    if (scan->sliced < 0 || scan->sliced > t->in_count - scan->carried)
        tg_reject(t, TG_ERR_ARG, "%d of the operands cannot be sliced", scan->sliced);
    TG_REQUIRE_AT_MOST(t, 0, scan->steps, "the count of steps, %s, must not be negative",
                       tg_expr_text(t->ir, scan->steps));
    for (int i = 0; i < t->in_count; i++) {
        const tg_type *taken = body->params.at[i]->type;
        bool is_sliced = i >= scan->carried && i < scan->carried + scan->sliced;
        check_type(t, "operand", i, t->in[i]->type, is_sliced ? stacked(t, taken) : taken);
    }
    const tg_type *result = result_of(t, body);
    return result && t->result >= scan->carried ? stacked(t, result) : result;
}

const tg_type *tg_infer_update_slice(const tg_typing *t)
{
    const tg_update_slice_attrs *slice = &t->attrs->update_slice;
    tg_check_input_count(t, 2 + slice->moved.count, 2 + slice->moved.count);
    const tg_type *whole = t->in[0]->type, *part = t->in[1]->type;
    int rank = whole->shape.count;
    if (part->dtype != whole->dtype)
        tg_reject(t, TG_ERR_DTYPE, "the update has another dtype");
    tg_check_rank(t, 1, "the update", rank, rank);
    tg_check_list(t, "start", &slice->start, rank, 0);
    tg_check_axes(t, "moved", &slice->moved, rank);
    for (int i = 2; i < t->in_count; i++)
        check_scalar(t, i, TG_I64);
    for (int axis = 0; axis < rank; axis++) {
        tg_dim end = tg_expr_add(t->ir, slice->start.at[axis], part->shape.at[axis]);
        TG_REQUIRE_AT_MOST(t, end, whole->shape.at[axis],
                           "the update ends at %s on axis %d, and must fit in its length %s",
                           tg_expr_text(t->ir, end), axis,
                           tg_expr_text(t->ir, whole->shape.at[axis]));
    }
    return whole;
}

const tg_type *tg_infer_check(const tg_typing *t)
{
    check_scalar(t, 1, TG_BOOL);
    return t->in[0]->type;
}

const tg_type *tg_infer_length(const tg_typing *t)
{
    const tg_length_attrs *length = &t->attrs->length;
    const tg_atom *symbol = tg_expr_atom(t->ir, length->symbol);
    check_scalar(t, 0, TG_I64);
    if (!symbol || symbol->kind != TG_ATOM_SYMBOL)
        tg_reject(t, TG_ERR_ARG, "it must compute a dimension that has no value, not %s",
                  tg_expr_text(t->ir, length->symbol));
    if (length->bound != TG_NO_BOUND)
        TG_REQUIRE_AT_MOST(t, length->symbol, length->bound, "%s must be at most %s", symbol->name,
                           tg_expr_text(t->ir, length->bound));
    return t->in[0]->type;
}

const tg_type *tg_infer_fresh_key(const tg_typing *t)
{
    check_scalar(t, 0, TG_U64);
    return t->in[0]->type;
}

const tg_type *tg_infer_apply_c(const tg_typing *t)
{
    tg_check_input_count(t, 1, 2);
    tg_check_same_dtypes(t);
    const tg_type *type = t->in[0]->type;
    if (type->dtype != TG_F32 && type->dtype != TG_F64)
        tg_reject(t, TG_ERR_DTYPE, "a C function takes f32 or f64");
    if (t->in_count == 2 && tg_node_rank(t->in[1]))
        tg_check_shape(t, 1, "the second operand", type->shape);
    return type;
}

static void check_passing(const tg_typing *t, int index, int64_t passing, const tg_type *type)
{
    bool is_last = index == t->attrs->call_c.passing.count - 1;
    if (passing < TG_PASS_VALUE || passing > (is_last ? TG_PASS_RETURN : TG_PASS_OUTPUT))
        tg_reject(t, TG_ERR_ARG, "argument %d cannot be passed in way %lld", index,
                  (long long)passing);
    if (passing == TG_PASS_INPUT || passing == TG_PASS_OUTPUT)
        return;
    if (type->shape.count)
        tg_reject(t, TG_ERR_SHAPE, "argument %d is %s but must be a scalar", index,
                  tg_type_text(t->ir, type));
    if (!tg_dtype_is(type->dtype, TG_BITS) && type->dtype != TG_F32 && type->dtype != TG_F64)
        tg_reject(t, TG_ERR_DTYPE, "argument %d is %s, which can only go by pointer", index,
                  tg_dtype_name(type->dtype));
}

const tg_type *tg_infer_call_c(const tg_typing *t)
{
    const tg_call_c_attrs *call = &t->attrs->call_c;
    tg_nodes declared = call->signature->params;
    tg_check_count(t, "passing", &call->passing, declared.count);

    const tg_type *wanted = NULL;
    int operands = 0, results = 0;
    for (int i = 0; i < declared.count; i++) {
        const tg_type *type = declared.at[i]->type;
        check_passing(t, i, call->passing.at[i], type);
        if (call->passing.at[i] >= TG_PASS_OUTPUT)
            wanted = results++ == t->result ? type : wanted;
        else if (operands++ < t->in_count)
            check_type(t, "argument", i, t->in[operands - 1]->type, type);
    }
    tg_check_input_count(t, operands + call->impure, operands + call->impure);
    if (!call->impure)
        return wanted;
    check_scalar(t, operands, TG_TOKEN_DTYPE);
    return t->result == results ? t->in[operands]->type : wanted;
}
