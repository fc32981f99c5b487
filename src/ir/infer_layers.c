/* The type rules of softmax, norms, dense layers and attention. */
#include "ir/infer.h"

#include <math.h>

static void check_not_negative(const tg_typing *t, const char *name, double value)
{
    if (!isfinite(value) || value < 0)
        tg_reject(t, TG_ERR_ARG, "%s is %g but must be finite and not negative", name, value);
}

const tg_type *tg_infer_softmax(const tg_typing *t)
{
    tg_check_axis(t, "axis", t->attrs->softmax.axis, tg_node_rank(t->in[0]));
    return t->in[0]->type;
}

/* What all norms share. The scale and the bias follow `required` operands. */
static const tg_type *norm_type(const tg_typing *t, double epsilon, int required, tg_shape affine)
{
    tg_check_same_dtypes(t);
    check_not_negative(t, "epsilon", epsilon);
    tg_check_shape(t, required, "the scale", affine);
    tg_check_shape(t, required + 1, "the bias", affine);
    return t->in[0]->type;
}

static tg_shape channels(const tg_typing *t)
{
    tg_check_rank(t, 0, "the input", 2, TG_MAX_RANK);
    return TG_SHAPE(tg_node_length(t->in[0], 1));
}

const tg_type *tg_infer_norm(const tg_typing *t)
{
    tg_check_input_count(t, 1, 3);
    tg_check_axis(t, "first_axis", t->attrs->norm.first_axis, tg_node_rank(t->in[0]));
    return norm_type(t, t->attrs->norm.epsilon, 1, t->in[0]->type->shape);
}

const tg_type *tg_infer_batch_norm(const tg_typing *t)
{
    tg_check_input_count(t, 3, 5);
    tg_check_shape(t, 1, "the mean", channels(t));
    tg_check_shape(t, 2, "the variance", channels(t));
    return norm_type(t, t->attrs->batch_norm.epsilon, 3, channels(t));
}

const tg_type *tg_infer_group_norm(const tg_typing *t)
{
    tg_check_input_count(t, 1, 3);
    tg_check_groups(t, "groups", t->attrs->group_norm.groups, channels(t).at[0], "channels");
    return norm_type(t, t->attrs->group_norm.epsilon, 1, channels(t));
}

const tg_type *tg_infer_linear(const tg_typing *t)
{
    tg_check_input_count(t, 2, 3);
    tg_check_same_dtypes(t);
    tg_check_rank(t, 0, "the input", 1, TG_MAX_RANK);
    tg_check_rank(t, 1, "the weight", 2, 2);

    tg_shape shape = t->in[0]->type->shape;
    tg_dim *features = &shape.at[shape.count - 1];
    if (*features != tg_node_length(t->in[1], 0))
        tg_reject(t, TG_ERR_SHAPE, "the input has %s features but the weight takes %s",
                  tg_expr_text(t->ir, *features), tg_expr_text(t->ir, tg_node_length(t->in[1], 0)));
    *features = tg_node_length(t->in[1], 1);
    tg_check_shape(t, 2, "the bias", TG_SHAPE(*features));
    return tg_type_with_shape(t, &shape);
}

const tg_type *tg_infer_embedding(const tg_typing *t)
{
    tg_check_rank(t, 0, "the table", 2, 2);
    if (!tg_dtype_is(t->in[1]->type->dtype, TG_INTEGER))
        tg_reject(t, TG_ERR_DTYPE, "indices must be integers");
    tg_shape shape = t->in[1]->type->shape;
    tg_ints_push(&shape, tg_node_length(t->in[0], 1));
    return tg_type_with_shape(t, &shape);
}

static void check_heads(const tg_typing *t, tg_dim heads, tg_dim shared)
{
    if (heads == shared)
        return;
    TG_REQUIRE_AT_MOST(t, 1, shared, "k and v must have at least one head");
    tg_dim rest = tg_expr_mod(t->ir, heads, shared);
    TG_REQUIRE_AT_MOST(t, rest, 0, "the %s heads of q must be a multiple of the %s of k and v",
                       tg_expr_text(t->ir, heads), tg_expr_text(t->ir, shared));
}

static void check_attention_dtypes(const tg_typing *t)
{
    tg_dtype dtype = t->in[0]->type->dtype;
    for (int i = 1; i < t->in_count; i++) {
        tg_dtype found = t->in[i]->type->dtype;
        bool is_mask = i == 3 && (found == TG_BOOL || t->in_count == 5);
        if (found != (is_mask ? TG_BOOL : dtype))
            tg_reject(t, TG_ERR_DTYPE, "operand %d is %s but must be %s", i, tg_dtype_name(found),
                      tg_dtype_name(is_mask ? TG_BOOL : dtype));
    }
}

const tg_type *tg_infer_attention(const tg_typing *t)
{
    const tg_attention_attrs *attention = &t->attrs->attention;
    tg_check_input_count(t, 3, 5);
    check_attention_dtypes(t);
    if (!isfinite(attention->scale))
        tg_reject(t, TG_ERR_ARG, "scale is %g but must be finite", attention->scale);
    check_not_negative(t, "softcap", attention->softcap);
    tg_check_rank(t, 0, "q", 4, 4);
    tg_check_rank(t, 1, "k", 4, 4);
    tg_check_rank(t, 2, "v", 4, 4);

    const tg_dim *q = t->in[0]->type->shape.at, *k = t->in[1]->type->shape.at;
    tg_dim width = tg_node_length(t->in[2], 3);
    tg_check_shape(t, 1, "k", TG_SHAPE(q[0], k[1], k[2], q[3]));
    tg_check_shape(t, 2, "v", TG_SHAPE(q[0], k[1], k[2], width));
    check_heads(t, q[1], k[1]);
    for (int i = 3; i < t->in_count; i++)
        tg_check_shape(t, i, "a mask or bias", TG_SHAPE(q[0], q[1], q[2], k[2]));
    return tg_type_with_shape(t, &TG_SHAPE(q[0], q[1], q[2], width));
}

const tg_type *tg_infer_ctc(const tg_typing *t)
{
    tg_check_rank(t, 0, "log_probs", 3, 3);
    tg_check_rank(t, 1, "targets", 2, 2);
    tg_dim batch = tg_node_length(t->in[0], 1), classes = tg_node_length(t->in[0], 2);
    tg_check_shape(t, 1, "targets", TG_SHAPE(batch, tg_node_length(t->in[1], 1)));
    tg_check_shape(t, 2, "input_lengths", TG_SHAPE(batch));
    tg_check_shape(t, 3, "target_lengths", TG_SHAPE(batch));
    for (int i = 1; i < t->in_count; i++)
        if (!tg_dtype_is(t->in[i]->type->dtype, TG_INTEGER))
            tg_reject(t, TG_ERR_DTYPE, "targets and lengths must be integers");

    int blank = t->attrs->ctc.blank;
    if (blank < 0 || tg_expr_at_most(t->ir, classes, blank))
        tg_reject(t, TG_ERR_ARG, "the blank %d is not one of the %s classes", blank,
                  tg_expr_text(t->ir, classes));
    TG_REQUIRE_AT_MOST(t, (int64_t)blank + 1, classes, "the blank %d must be a class", blank);
    return tg_type_with_shape(t, &TG_SHAPE(batch));
}
