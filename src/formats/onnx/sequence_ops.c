/* Sequences and optionals. They exist only at import, so what they hold must be known by then. */
#include "formats/onnx/halves.h"
#include "formats/onnx/node.h"
#include "formats/onnx/nodes.h"
#include "support/limits.h"

#include <inttypes.h>

static tg_onnx_values sequence_input(const tg_onnx_node *node, int index)
{
    const tg_onnx_value *value = node->inputs.at[index];
    if (!value->sequence)
        tg_fail(TG_ERR_FORMAT, "'%s' is not a sequence", value->name);
    return *value->sequence;
}

/* Makes an output a new sequence, which is empty so far. */
static tg_onnx_values *new_sequence(tg_onnx_node *node, int index)
{
    tg_onnx_value *value = tg_onnx_late_value(node->importer, NULL, "a sequence");
    value->sequence = TG_NEW(tg_onnx_arena(node), tg_onnx_values, 1);
    node->outputs.at[index] = value;
    return value->sequence;
}

static void append(const tg_onnx_node *node, tg_onnx_values *sequence, tg_onnx_values items,
                   int start, int end)
{
    tg_onnx_count_expansion(node->importer, 0, (size_t)(end - start));
    for (int i = start; i < end; i++)
        TG_PUSH(tg_onnx_arena(node), *sequence, items.at[i]);
}

/* `x` is made of the elements of the first input. */
static tg_onnx_value *computed_item(const tg_onnx_node *node, tg_tensor *x)
{
    const tg_onnx_value *source = node->inputs.at[0];
    source = source->sequence ? source->sequence->at[0] : source;
    return tg_onnx_late_carried(node->importer, x, tg_dtype_of(source->tensor), "a sequence");
}

/* The position in input `index`, counted from the start. It is at most `last`, its default. */
static int position(const tg_onnx_node *node, int index, int count, int last)
{
    int64_t given = tg_onnx_input_number(node, index, last);
    if (given < -count || given > last || last < 0)
        tg_fail(TG_ERR_ARG, "there is no position %" PRId64 " in a sequence of %d", given, count);
    return (int)(given < 0 ? given + count : given);
}

static void construct(tg_onnx_node *node)
{
    tg_onnx_dismiss(node, "dtype");
    append(node, new_sequence(node, 0), node->inputs, 0, node->inputs.count);
}

static void insert(tg_onnx_node *node)
{
    tg_onnx_values items = sequence_input(node, 0), *result = new_sequence(node, 0);
    int at = position(node, 2, items.count, items.count);
    append(node, result, items, 0, at);
    append(node, result, node->inputs, 1, 2);
    append(node, result, items, at, items.count);
}

static void erase(tg_onnx_node *node)
{
    tg_onnx_values items = sequence_input(node, 0), *result = new_sequence(node, 0);
    int at = position(node, 1, items.count, items.count - 1);
    append(node, result, items, 0, at);
    append(node, result, items, at + 1, items.count);
}

static void length(tg_onnx_node *node)
{
    node->outputs.at[0] =
        tg_onnx_number_value(node->importer, TG_I64, sequence_input(node, 0).count);
}

static tg_tensor *joined(const tg_onnx_node *node, int axis, bool is_new_axis)
{
    tg_onnx_values items = sequence_input(node, 0);
    if (!items.count)
        tg_fail(TG_ERR_SHAPE, "the sequence is empty");
    tg_tensor **parts = TG_NEW(tg_onnx_arena(node), tg_tensor *, items.count);
    for (int i = 0; i < items.count; i++)
        parts[i] = tg_onnx_carried(items.at[i]);
    return (is_new_axis ? tg_stack : tg_concat)(parts, items.count, axis);
}

/* Only among items of one shape can a run choose. */
static void item_at(tg_onnx_node *node)
{
    tg_onnx_values items = sequence_input(node, 0);
    const tg_onnx_value *index = node->inputs.at[1];
    node->outputs.at[0] =
        index->obstacle
            ? computed_item(node, tg_take(joined(node, 0, true),
                                          tg_reshape(tg_onnx_tensor_of(index), TG_SCALAR_SHAPE), 0))
            : items.at[position(node, 1, items.count, items.count - 1)];
}

static void concat(tg_onnx_node *node)
{
    node->outputs.at[0] = computed_item(
        node, joined(node, tg_onnx_required_int(node, "axis"), tg_onnx_int(node, "new_axis", 0)));
}

/* The lengths of the parts: those listed, or as many of one as fit and then the rest. */
static tg_onnx_list part_lengths(const tg_onnx_node *node, tg_dim total)
{
    bool is_given = tg_onnx_has_input(node, 1);
    if (is_given && tg_rank(tg_onnx_tensor_of(node->inputs.at[1])) > 0)
        return tg_onnx_input_dims(node, 1);
    tg_dim each = is_given ? tg_onnx_input_dim(node, 1) : 1;
    tg_dim count = tg_dim_ceil_div(node->g, total, each);
    if (!tg_dim_is_number(count) || count > TG_MAX_ONNX_PARTS)
        tg_fail(TG_ERR_UNSUPPORTED, "a sequence of %s parts is not supported",
                tg_dim_text(node->g, count));
    tg_dim *lengths = TG_NEW(tg_onnx_arena(node), tg_dim, count);
    for (int i = 0; i < count; i++)
        lengths[i] =
            i + 1 < count ? each : tg_dim_sub(node->g, total, tg_dim_mul(node->g, each, i));
    return (tg_onnx_list){lengths, (int)count};
}

static void split(tg_onnx_node *node)
{
    tg_tensor *x = tg_onnx_carried(node->inputs.at[0]);
    int axis = tg_onnx_int(node, "axis", 0);
    bool keeps_axis = tg_onnx_int(node, "keepdims", 1) || tg_onnx_has_input(node, 1);
    tg_onnx_list lengths = part_lengths(node, tg_length(x, axis));
    tg_tensor **parts = TG_NEW(tg_onnx_arena(node), tg_tensor *, lengths.count);
    tg_onnx_count_expansion(node->importer, (size_t)lengths.count, 0);
    if (lengths.count)
        tg_split(x, axis, lengths.at, lengths.count, parts);
    tg_onnx_values *result = new_sequence(node, 0);
    for (int i = 0; i < lengths.count; i++)
        TG_PUSH(tg_onnx_arena(node), *result,
                computed_item(node, keeps_axis ? parts[i] : tg_squeeze_axis(parts[i], axis)));
}

static void map(tg_onnx_node *node)
{
    const TgOnnx__GraphProto *body = tg_onnx_body(node, "body", node->outputs.count);
    int count = sequence_input(node, 0).count;
    for (int i = 0; i < node->outputs.count; i++)
        new_sequence(node, i);
    for (int item = 0; item < count; item++) {
        tg_onnx_values inputs = {};
        TG_EACH (input, node->inputs) {
            const tg_onnx_values *items = (*input)->sequence;
            if (items)
                tg_onnx_expect_count((*input)->name, items->count, count);
            TG_PUSH(tg_onnx_arena(node), inputs, items ? items->at[item] : *input);
        }
        tg_onnx_values outputs = tg_onnx_import_step(node->importer, body, inputs, item);
        for (int i = 0; i < outputs.count; i++)
            append(node, node->outputs.at[i]->sequence, outputs, i, i + 1);
    }
}

/* An optional that holds something is that thing. */
static void pass_on(tg_onnx_node *node)
{
    tg_onnx_dismiss(node, "type");
    node->outputs.at[0] = tg_onnx_has_input(node, 0)
                              ? node->inputs.at[0]
                              : tg_onnx_late_value(node->importer, NULL, "an empty optional");
}

static void has_element(tg_onnx_node *node)
{
    const tg_onnx_value *value = tg_onnx_has_input(node, 0) ? node->inputs.at[0] : NULL;
    node->outputs.at[0] =
        tg_onnx_number_value(node->importer, TG_BOOL, value && (value->tensor || value->sequence));
}

const tg_onnx_operator tg_onnx_sequence_ops[] = {
    {"Identity", 1, 1, 1, .choose = pass_on, .halves = TG_HALVES_MOVED},
    {"SequenceEmpty", 11, 0, 0, .choose = construct},
    {"SequenceConstruct", 11, 1, TG_VARIADIC, .choose = construct},
    {"SequenceInsert", 11, 2, 3, .choose = insert},
    {"SequenceErase", 11, 1, 2, .choose = erase},
    {"SequenceLength", 11, 1, 1, .choose = length},
    {"SequenceAt", 11, 2, 2, .choose = item_at},
    {"ConcatFromSequence", 11, 1, 1, .choose = concat},
    {"SplitToSequence", 11, 1, 2, .choose = split},
    {"SequenceMap", 17, 1, TG_VARIADIC, .choose = map},
    {"Optional", 15, 0, 1, .choose = pass_on},
    {"OptionalGetElement", 15, 1, 1, .choose = pass_on},
    {"OptionalHasElement", 15, 0, 1, .choose = has_element},
    {0},
};
