/* The table of ONNX operators, whose rows are in the files named *_ops.c. */
#ifndef TG_FORMATS_ONNX_OPERATORS_H
#define TG_FORMATS_ONNX_OPERATORS_H

#include "formats/onnx/importer.h"

#include <limits.h>

/* What an operator does to tensors whose elements are symbolic lengths. */
typedef enum {
    TG_FOLD_NONE,
    TG_FOLD_MOVE,     /* rearranges the elements of its first operand */
    TG_FOLD_MOVE_ALL, /* rearranges those of all its operands */
    TG_FOLD_PRODUCT,
    /* The rest are elementwise. */
    TG_FOLD_CAST,
    TG_FOLD_NEG,
    TG_FOLD_ABS,
    TG_FOLD_FLOOR,
    TG_FOLD_CEIL,
    TG_FOLD_NOT,
    TG_FOLD_ADD,
    TG_FOLD_SUB,
    TG_FOLD_MUL,
    TG_FOLD_DIV,
    TG_FOLD_MOD,
    TG_FOLD_MIN,
    TG_FOLD_MAX,
    TG_FOLD_EQ,
    TG_FOLD_LT,
    TG_FOLD_LE,
    TG_FOLD_GT,
    TG_FOLD_GE,
    TG_FOLD_WHERE,
} tg_onnx_fold_rule;

/* How an operator takes operands of f16 and bf16; see halves.h. */
typedef enum {
    TG_HALVES_WIDENED, /* as f32 */
    TG_HALVES_MOVED,   /* as halves unless one was computed. TG_FOLD_MOVE and its kin imply this. */
    TG_HALVES_ROUNDED, /* as halves, since it reads their bits */
    TG_HALVES_CARRIED, /* each as it comes */
} tg_onnx_half_rule;

enum { TG_VARIADIC = INT_MAX };

struct tg_onnx_operator {
    const char *name;
    int since;                  /* the first opset whose rule it follows */
    int min_inputs, max_inputs; /* over all opsets */

    /* Records the node and returns its first result. */
    tg_tensor *(*record)(tg_onnx_node *node);
    tg_onnx_fold_rule fold;

    /* The call that it stands for, where several rows share a `record`. */
    tg_tensor *(*unary)(tg_tensor *x);
    tg_tensor *(*binary)(tg_tensor *a, tg_tensor *b);
    tg_tensor *(*reduce)(tg_tensor *x, tg_axes axes, tg_reduced_axes reduced);

    /* In place of `record`, for an operator whose one output is known without its operands'
     * elements. */
    void (*define)(tg_onnx_node *node, tg_onnx_value *output);

    /* Or for one whose inputs and outputs need not be tensors, or which gives values that already
     * exist: it fills the node's `outputs` itself. */
    void (*choose)(tg_onnx_node *node);

    tg_onnx_half_rule halves;
    bool last_input_gives_type; /* so that its elements need not be known */
};

/* Each ends with a row that has no name. */
extern const tg_onnx_operator tg_onnx_activation_ops[], tg_onnx_attention_ops[],
    tg_onnx_constant_ops[], tg_onnx_control_ops[], tg_onnx_elementwise_ops[], tg_onnx_index_ops[],
    tg_onnx_layer_ops[], tg_onnx_loss_ops[], tg_onnx_matrix_ops[], tg_onnx_pool_ops[],
    tg_onnx_quantized_ops[], tg_onnx_random_ops[], tg_onnx_recurrent_ops[], tg_onnx_reduce_ops[],
    tg_onnx_resize_ops[], tg_onnx_running_ops[], tg_onnx_sample_ops[], tg_onnx_scatter_ops[],
    tg_onnx_selection_ops[], tg_onnx_sequence_ops[], tg_onnx_shape_ops[], tg_onnx_signal_ops[],
    tg_onnx_trigonometric_ops[], tg_onnx_window_ops[];

/* The row for a node, or NULL if there is none at this opset. */
const tg_onnx_operator *tg_onnx_find_operator(const TgOnnx__NodeProto *node, int opset);

/* Fails with one error that lists every operator that is neither a row nor a function. */
void tg_onnx_check_operators(tg_onnx_importer *importer, const TgOnnx__ModelProto *model);

bool tg_onnx_is_default_domain(const char *domain);

/* Its name in quotes, or else its position. */
const char *tg_onnx_node_label(tg_arena *arena, const TgOnnx__NodeProto *node, size_t index);

/* Whether the node's result depends on the elements of that input. */
bool tg_onnx_reads_input(const tg_onnx_node *node, int index);

#endif
