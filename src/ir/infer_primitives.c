/* The type rules of leaves, elementwise ops, reductions, contractions and kernels. */
#include "ir/infer.h"

#include <limits.h>

static const tg_type *with_dtype(const tg_typing *t, tg_dtype dtype)
{
    return tg_ir_type(t->ir, dtype, &t->in[0]->type->shape);
}

const tg_type *tg_infer_param(const tg_typing *t)
{
    if (t->attrs->param.index < 0)
        tg_reject(t, TG_ERR_ARG, "the index %d is negative", t->attrs->param.index);
    return t->attrs->param.type;
}

const tg_type *tg_infer_constant(const tg_typing *t)
{
    const tg_constant_attrs *constant = &t->attrs->constant;
    TG_EACH (length, constant->type->shape)
        if (!tg_is_number(*length))
            tg_reject(t, TG_ERR_SHAPE, "%s has a symbolic length",
                      tg_type_text(t->ir, constant->type));
    size_t size = (size_t)tg_type_bytes(t->ir, constant->type);
    if (constant->data->size != size)
        tg_reject(t, TG_ERR_ARG, "%s takes %zu bytes but the data has %zu",
                  tg_type_text(t->ir, constant->type), size, constant->data->size);
    return constant->type;
}

const tg_type *tg_infer_iota(const tg_typing *t)
{
    tg_check_axis(t, "axis", t->attrs->iota.axis, t->attrs->iota.type->shape.count);
    return t->attrs->iota.type;
}

const tg_type *tg_infer_size(const tg_typing *t)
{
    return tg_ir_type(t->ir, TG_I64, &TG_SCALAR_SHAPE);
}

static void check_same_shapes(const tg_typing *t, int first)
{
    const tg_shape *shape = &t->in[first]->type->shape;
    for (int i = first + 1; i < t->in_count; i++)
        if (!tg_ints_equal(shape, &t->in[i]->type->shape))
            tg_reject(t, TG_ERR_SHAPE, "the shapes %s and %s differ", tg_ints_text(t->ir, shape),
                      tg_ints_text(t->ir, &t->in[i]->type->shape));
}

const tg_type *tg_infer_same(const tg_typing *t)
{
    tg_check_same_dtypes(t);
    check_same_shapes(t, 0);
    return t->in[0]->type;
}

const tg_type *tg_infer_compare(const tg_typing *t)
{
    tg_infer_same(t);
    return with_dtype(t, TG_BOOL);
}

const tg_type *tg_infer_select(const tg_typing *t)
{
    if (t->in[0]->type->dtype != TG_BOOL)
        tg_reject(t, TG_ERR_DTYPE, "the condition must be bool");
    if (t->in[1]->type->dtype != t->in[2]->type->dtype)
        tg_reject(t, TG_ERR_DTYPE, "the dtypes of the two choices differ");
    check_same_shapes(t, 0);
    return t->in[1]->type;
}

const tg_type *tg_infer_fallback(const tg_typing *t)
{
    if (!tg_dtype_is(t->in[1]->type->dtype, TG_FLOAT))
        tg_reject(t, TG_ERR_DTYPE, "the two forms must be floats");
    return tg_infer_select(t);
}

const tg_type *tg_infer_cast(const tg_typing *t)
{
    return with_dtype(t, t->attrs->cast.to);
}

const tg_type *tg_infer_bitcast(const tg_typing *t)
{
    tg_dtype to = t->attrs->cast.to;
    if (!tg_dtype_is(to, TG_REAL) || tg_dtype_size(to) != tg_dtype_size(t->in[0]->type->dtype))
        tg_reject(t, TG_ERR_DTYPE, "%s is not an integer or float of the same size",
                  tg_dtype_name(to));
    return with_dtype(t, to);
}

const tg_type *tg_infer_part(const tg_typing *t)
{
    return with_dtype(t, tg_dtype_part(t->in[0]->type->dtype));
}

const tg_type *tg_infer_pair(const tg_typing *t)
{
    tg_dtype part = tg_infer_same(t)->dtype;
    if (part != tg_working_dtype(part))
        tg_reject(t, TG_ERR_DTYPE, "no complex dtype has parts of %s", tg_dtype_name(part));
    return with_dtype(t, part == TG_F32 ? TG_C64 : TG_C128);
}

/* The operands from `first` on index the first one, for each element of `shape`. */
static void check_indexing(const tg_typing *t, int first, const tg_axes *follows,
                           const tg_shape *shape)
{
    for (int i = first; i < t->in_count; i++)
        if (!tg_dtype_is(t->in[i]->type->dtype, TG_INTEGER))
            tg_reject(t, TG_ERR_DTYPE, "indices must be integers");

    const tg_shape *source = &t->in[0]->type->shape;
    tg_check_count(t, "follows", follows, source->count);
    int indexed = 0;
    for (int axis = 0; axis < source->count; axis++) {
        int64_t followed = follows->at[axis];
        if (followed == -1) {
            indexed++;
            continue;
        }
        tg_check_axis(t, "follows", followed, shape->count);
        TG_REQUIRE_AT_MOST(t, shape->at[followed], source->at[axis],
                           "axis %d of the indices must not be longer than axis %d of the source",
                           (int)followed, axis);
    }
    if (indexed != t->in_count - first)
        tg_reject(t, TG_ERR_ARG, "follows %s must have one -1 for each operand of indices",
                  tg_ints_text(t->ir, follows));
}

const tg_type *tg_infer_gather(const tg_typing *t)
{
    tg_check_input_count(t, 2, INT_MAX);
    check_same_shapes(t, 1);
    check_indexing(t, 1, &t->attrs->gather.follows, &t->in[1]->type->shape);
    return tg_type_with_shape(t, &t->in[1]->type->shape);
}

static void check_combiner(const tg_typing *t, tg_op combine)
{
    tg_dtype dtype = t->in[0]->type->dtype;
    if (combine != TG_OP_ADD && combine != TG_OP_MUL && combine != TG_OP_MAXIMUM &&
        combine != TG_OP_MINIMUM)
        tg_reject(t, TG_ERR_ARG, "combine is %s but must be add, mul, maximum or minimum",
                  tg_op_text(combine));
    if (!tg_dtype_is(dtype, tg_op_dtypes(combine)))
        tg_reject(t, TG_ERR_DTYPE, "%s is not defined on %s", tg_op_text(combine),
                  tg_dtype_name(dtype));
}

static bool stretches_to(const tg_shape *from, const tg_shape *to)
{
    for (int axis = 0; axis < from->count && from->count == to->count; axis++)
        if (from->at[axis] != to->at[axis] && from->at[axis] != 1)
            return false;
    return from->count == to->count;
}

const tg_type *tg_infer_scatter(const tg_typing *t)
{
    const tg_scatter_attrs *scatter = &t->attrs->scatter;
    tg_check_input_count(t, 3, INT_MAX);
    const tg_type *target = t->in[0]->type, *updates = t->in[1]->type;
    if (updates->dtype != target->dtype)
        tg_reject(t, TG_ERR_DTYPE, "the updates are %s, not %s", tg_dtype_name(updates->dtype),
                  tg_dtype_name(target->dtype));
    if (scatter->mode != TG_SCATTER_REPLACE)
        check_combiner(t, tg_scatter_combiner(scatter->mode));
    for (int i = 2; i < t->in_count; i++)
        if (!stretches_to(&t->in[i]->type->shape, &updates->shape))
            tg_reject(t, TG_ERR_SHAPE, "the indices %s do not stretch to the updates %s",
                      tg_ints_text(t->ir, &t->in[i]->type->shape),
                      tg_ints_text(t->ir, &updates->shape));
    check_indexing(t, 2, &scatter->follows, &updates->shape);
    return target;
}

const tg_type *tg_infer_cumulative(const tg_typing *t)
{
    check_combiner(t, t->attrs->cumulative.combine);
    tg_check_axis(t, "axis", t->attrs->cumulative.axis, tg_node_rank(t->in[0]));
    return t->in[0]->type;
}

const tg_type *tg_infer_argsort(const tg_typing *t)
{
    tg_check_rank(t, 0, "the operand", 1, TG_MAX_RANK);
    tg_shape shape = t->in[0]->type->shape;
    tg_dim *length = &shape.at[shape.count - 1], count = t->attrs->argsort.count;
    TG_REQUIRE_AT_MOST(t, *length, INT32_MAX, "the sorted axis must be shorter than 2^31");
    TG_REQUIRE_AT_MOST(t, 0, count, "the count %s must not be negative",
                       tg_expr_text(t->ir, count));
    int segments = t->attrs->argsort.in_segments ? TG_SEGMENTS : 1;
    tg_dim least = tg_expr_div(t->ir, *length, segments);
    TG_REQUIRE_AT_MOST(t, count, least, "the count %s must not exceed the length %s",
                       tg_expr_text(t->ir, count), tg_expr_text(t->ir, least));
    *length = tg_expr_mul(t->ir, count, segments);
    return tg_ir_type(t->ir, TG_I64, &shape);
}

const tg_type *tg_infer_threefry(const tg_typing *t)
{
    int word = t->attrs->threefry.word;
    if (t->in[0]->type->dtype != TG_U64 || !tg_dtype_is(t->in[1]->type->dtype, TG_UNSIGNED))
        tg_reject(t, TG_ERR_DTYPE, "the key must be u64, and the counters unsigned");
    tg_check_shape(t, 0, "the key", TG_SCALAR_SHAPE);
    if (word != 0 && word != 1)
        tg_reject(t, TG_ERR_ARG, "word is %d but must be 0 or 1", word);
    return tg_ir_type(t->ir, TG_U32, &t->in[1]->type->shape);
}

const tg_type *tg_infer_reduce(const tg_typing *t)
{
    const tg_reduce_attrs *reduce = &t->attrs->reduce;
    const tg_type *source = t->in[0]->type;
    check_combiner(t, reduce->combine);
    tg_check_axes(t, "axes", &reduce->axes, source->shape.count);

    tg_axes kept = tg_axes_other(&reduce->axes, source->shape.count);
    tg_shape shape = tg_ints_pick(&source->shape, &kept);
    return tg_type_with_shape(t, &shape);
}

/* The lengths of the axes of one operand that are neither batched nor contracted. */
static tg_shape free_lengths(const tg_typing *t, int operand, const tg_axes *batch,
                             const tg_axes *contract)
{
    const tg_shape *shape = &t->in[operand]->type->shape;
    tg_check_axes(t, operand ? "rhs_batch" : "lhs_batch", batch, shape->count);
    tg_check_axes(t, operand ? "rhs_contract" : "lhs_contract", contract, shape->count);
    TG_EACH (axis, *batch)
        if (tg_ints_find(contract, *axis) >= 0)
            tg_reject(t, TG_ERR_ARG, "%s axis %d is both batched and contracted",
                      operand ? "rhs" : "lhs", (int)*axis);
    tg_axes free_axes = tg_axes_free(batch, contract, shape->count);
    return tg_ints_pick(shape, &free_axes);
}

static void check_pairs(const tg_typing *t, const char *role, const tg_axes *lhs,
                        const tg_axes *rhs)
{
    if (lhs->count != rhs->count)
        tg_reject(t, TG_ERR_ARG, "the %s axes %s and %s differ in number", role,
                  tg_ints_text(t->ir, lhs), tg_ints_text(t->ir, rhs));
    for (int i = 0; i < lhs->count; i++) {
        tg_dim left = tg_node_length(t->in[0], lhs->at[i]);
        tg_dim right = tg_node_length(t->in[1], rhs->at[i]);
        if (left != right)
            tg_reject(t, TG_ERR_SHAPE, "%s lhs axis %d is %s but rhs axis %d is %s", role,
                      (int)lhs->at[i], tg_expr_text(t->ir, left), (int)rhs->at[i],
                      tg_expr_text(t->ir, right));
    }
}

const tg_type *tg_infer_dot(const tg_typing *t)
{
    const tg_dot_attrs *dot = &t->attrs->dot;
    if (!dot->widens)
        tg_check_same_dtypes(t);
    else if (!tg_dtype_is_narrow(t->in[0]->type->dtype) ||
             !tg_dtype_is_narrow(t->in[1]->type->dtype))
        tg_reject(t, TG_ERR_DTYPE, "a product that widens takes i8, u8 or i16");
    tg_shape rows = free_lengths(t, 0, &dot->lhs_batch, &dot->lhs_contract);
    tg_shape columns = free_lengths(t, 1, &dot->rhs_batch, &dot->rhs_contract);
    check_pairs(t, "batch", &dot->lhs_batch, &dot->rhs_batch);
    check_pairs(t, "contracted", &dot->lhs_contract, &dot->rhs_contract);
    int last = tg_node_rank(t->in[0]) - 1;
    if (dot->diagonal.count &&
        (dot->diagonal.count > 1 || last < 1 || !tg_ints_equal(&dot->lhs_contract, &TG_AXES(last))))
        tg_reject(t, TG_ERR_ARG,
                  "a diagonal is one number, for an lhs of rank 2 or more that is contracted along "
                  "its last axis");

    tg_shape shape = tg_ints_pick(&t->in[0]->type->shape, &dot->lhs_batch);
    shape = tg_ints_join(&shape, &rows);
    shape = tg_ints_join(&shape, &columns);
    return dot->widens ? tg_ir_type(t->ir, TG_I32, &shape) : tg_type_with_shape(t, &shape);
}

static void check_conv_channels(const tg_typing *t)
{
    tg_ir *ir = t->ir;
    int groups = t->attrs->conv.groups;
    if (groups < 1)
        tg_reject(t, TG_ERR_ARG, "groups is %d but must be at least 1", groups);
    tg_dim channels = tg_node_length(t->in[0], 1), filters = tg_node_length(t->in[1], 0);
    tg_dim expected = tg_expr_mul(ir, tg_node_length(t->in[1], 1), groups);
    if (channels != expected)
        tg_reject(t, TG_ERR_SHAPE, "the input has %s channels but the weights take %s",
                  tg_expr_text(ir, channels), tg_expr_text(ir, expected));
    if (tg_expr_mod(ir, filters, groups) != 0)
        tg_reject(t, TG_ERR_SHAPE, "%s output channels do not divide into %d groups",
                  tg_expr_text(ir, filters), groups);
}

const tg_type *tg_infer_conv(const tg_typing *t)
{
    const tg_conv_attrs *conv = &t->attrs->conv;
    const tg_shape *input = &t->in[0]->type->shape, *weights = &t->in[1]->type->shape;
    tg_check_same_dtypes(t);
    if (input->count < 3 || weights->count != input->count)
        tg_reject(t, TG_ERR_SHAPE, "the input and the weights must have one rank, of 3 or more");
    int spatial = input->count - 2;
    tg_check_list(t, "stride", &conv->stride, spatial, 1);
    tg_check_list(t, "dilation", &conv->dilation, spatial, 1);
    tg_check_list(t, "before", &conv->before, spatial, 0);
    tg_check_list(t, "after", &conv->after, spatial, 0);
    check_conv_channels(t);

    tg_shape shape = TG_SHAPE(input->at[0], weights->at[0]);
    for (int i = 0; i < spatial; i++) {
        tg_dim padding = tg_expr_add(t->ir, conv->before.at[i], conv->after.at[i]);
        tg_dim padded = tg_expr_add(t->ir, input->at[2 + i], padding);
        tg_ints_push(&shape, tg_window_count(t, 2 + i, padded, weights->at[2 + i],
                                             conv->stride.at[i], conv->dilation.at[i]));
    }
    return tg_type_with_shape(t, &shape);
}

const tg_type *tg_infer_call(const tg_typing *t)
{
    const tg_region *body = t->attrs->call.body;
    tg_check_input_count(t, body->params.count, body->params.count);
    for (int i = 0; i < t->in_count; i++)
        if (t->in[i]->type != body->params.at[i]->type)
            tg_reject(t, TG_ERR_SHAPE, "operand %d is %s but the body takes %s", i,
                      tg_type_text(t->ir, t->in[i]->type),
                      tg_type_text(t->ir, body->params.at[i]->type));
    return t->result < body->results.count ? body->results.at[t->result]->type : NULL;
}

const tg_type *tg_infer_result(const tg_typing *t)
{
    if (t->in[0]->type)
        tg_reject(t, TG_ERR_ARG, "the operand is not a tuple");
    tg_typing tuple = tg_typing_of(t->ir, t->in[0]);
    tuple.result = t->attrs->result.index;
    const tg_type *type = tuple.result >= 0 ? tg_infer(&tuple) : NULL;
    if (!type)
        tg_reject(t, TG_ERR_ARG, "%s has no result %d", tg_op_text(tuple.op), tuple.result);
    return type;
}
