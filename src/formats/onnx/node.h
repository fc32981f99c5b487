/* What an operator may ask of the node that it records.
 *
 * Reading an attribute marks it as honoured, and the importer refuses a node with one left unread.
 * A failed tensor call gives NULL, which later calls pass on, so operators need not check. */
#ifndef TG_FORMATS_ONNX_NODE_H
#define TG_FORMATS_ONNX_NODE_H

#include "formats/onnx/compose.h"
#include "formats/onnx/operators.h"

static inline int tg_onnx_opset(const tg_onnx_node *node)
{
    return node->opset;
}

static inline tg_arena *tg_onnx_arena(const tg_onnx_node *node)
{
    return node->importer->store.arena;
}

/* Inputs. One that is left out gives NULL or an empty list. Halves come as f32, unless the
 * operator's row says otherwise. */

tg_tensor *tg_onnx_input(const tg_onnx_node *node, int index);

/* `x` in the dtype of the first input, or in f32 for a half. */
tg_tensor *tg_onnx_like_input(const tg_onnx_node *node, tg_tensor *x);

/* Fail unless the inputs from `first` up to `end` are there, or unless one has that rank. */
void tg_onnx_require_inputs(const tg_onnx_node *node, int first, int end);
void tg_onnx_expect_rank(const tg_onnx_node *node, int index, int rank);

/* The second length of the first input, which must be a plain number. */
int tg_onnx_channel_count(const tg_onnx_node *node);

/* These see the model's own tensor, whichever graph the node is being recorded in. */
bool tg_onnx_has_input(const tg_onnx_node *node, int index);
tg_dtype tg_onnx_input_dtype(const tg_onnx_node *node, int index);

/* The elements of an input, which must be known at import: plain, or as lengths. */
tg_onnx_list tg_onnx_input_numbers(const tg_onnx_node *node, int index);
tg_onnx_list tg_onnx_input_dims(const tg_onnx_node *node, int index);

/* The same for an input that has exactly one. */
tg_dim tg_onnx_input_dim(const tg_onnx_node *node, int index);
int64_t tg_onnx_input_number(const tg_onnx_node *node, int index, int64_t absent);
double tg_onnx_input_real(const tg_onnx_node *node, int index);

/* Whether only a run can give the elements of an input, even as expressions. */
bool tg_onnx_is_late(const tg_onnx_node *node, int index);

/* The elements of an input that cannot be negative, as lengths that a run computes if need be. */
tg_onnx_list tg_onnx_input_lengths(tg_onnx_node *node, int index);

/* A list that was the attribute `name` until it became an input, in opset `since`. */
tg_onnx_list tg_onnx_moved_dims(tg_onnx_node *node, const char *name, int index, int since);

/* The same for distinct axes of a tensor of that rank, counted from its start. */
tg_axes tg_onnx_moved_axes(tg_onnx_node *node, const char *name, int index, int since, int rank);

/* Outputs after the first. Setting one that the model leaves out does nothing. */

bool tg_onnx_has_output(const tg_onnx_node *node, int index);
void tg_onnx_set_output(tg_onnx_node *node, int index, tg_tensor *result);

/* A float output has the dtype of the first float input. These give it another, cast `x` to it, and
 * leave a half unrounded. The first returns the result, and the second sets it. */
tg_tensor *tg_onnx_declare_output(tg_onnx_node *node, int index, tg_tensor *x, tg_dtype dtype);
void tg_onnx_set_typed_output(tg_onnx_node *node, int index, tg_tensor *result, tg_dtype dtype);

/* States that only a run can compute the outputs, because they depend on `obstacle`. */
void tg_onnx_obstruct(tg_onnx_node *node, const char *obstacle);

/* The integer in `count` as a length of an output, by the rule of tg_computed_length. */
tg_dim tg_onnx_computed_length(tg_onnx_node *node, tg_tensor *count, tg_dim bound);

/* Attributes */

/* NULL if the node has none of that name. */
const TgOnnx__AttributeProto *tg_onnx_attribute(tg_onnx_node *node, const char *name,
                                                TgOnnx__AttributeProto__AttributeType type);
#define TG_ONNX_ATTRIBUTE(node, name, type) \
    tg_onnx_attribute(node, name, TG_ONNX__ATTRIBUTE_PROTO__ATTRIBUTE_TYPE__##type)

int tg_onnx_int(tg_onnx_node *node, const char *name, int absent);
int tg_onnx_required_int(tg_onnx_node *node, const char *name);
double tg_onnx_real(tg_onnx_node *node, const char *name, float absent);
tg_onnx_list tg_onnx_ints(tg_onnx_node *node, const char *name);

/* A positive integer. With 0 for `absent`, the node must have it. */
int tg_onnx_count(tg_onnx_node *node, const char *name, int absent);

tg_dtype tg_onnx_dtype_attribute(tg_onnx_node *node, const char *name, tg_dtype absent);

/* A graph that the node must have, with that many outputs. */
const TgOnnx__GraphProto *tg_onnx_body(tg_onnx_node *node, const char *name, int outputs);

const char *tg_onnx_string(tg_arena *arena, ProtobufCBinaryData bytes);

/* The position of a string among `choices`, which end with NULL. Absent, it is the first. */
int tg_onnx_choice(tg_onnx_node *node, const char *name, const char *const *choices);
#define TG_ONNX_CHOICE(node, name, ...) \
    tg_onnx_choice(node, name, (const char *const[]){__VA_ARGS__, NULL})

/* Refuses any value of an integer attribute but its default. */
void tg_onnx_only(tg_onnx_node *node, const char *name, int value);

/* Accepts an attribute that cannot change the results. */
void tg_onnx_dismiss(tg_onnx_node *node, const char *name);

/* Refuses the first attribute that the operator did not read. */
void tg_onnx_check_attributes(const tg_onnx_node *node);

/* Lists and axes */

tg_ints tg_onnx_short_list(tg_onnx_list list);

/* Counted from the start. Both fail on an axis outside the rank, the second on a repeat too. */
int tg_onnx_axis(int64_t axis, int rank);
tg_axes tg_onnx_axes(tg_onnx_list axes, int rank);

/* Fails unless the list called `name` has that many elements. */
void tg_onnx_expect_count(const char *name, int count, int expected);

/* The `record` of rows that name a `unary` call, or a `binary` one to apply from the left. */
tg_tensor *tg_onnx_unary(tg_onnx_node *node);
tg_tensor *tg_onnx_binary(tg_onnx_node *node);

#endif
