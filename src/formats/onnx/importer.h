/* The state of one import. Failures unwind.
 *
 * Every node of the model is recorded in the user's graph. Where an operator needs the elements of
 * an operand, such as the shape of a Reshape, the nodes behind it are recorded once more in a
 * scratch graph and interpreted (evaluate.c). Small integer tensors that depend on symbolic lengths
 * cannot be computed, so they are tracked as one tg_dim an element (fold.c). */
#ifndef TG_FORMATS_ONNX_IMPORTER_H
#define TG_FORMATS_ONNX_IMPORTER_H

#include "formats/buffer.h"
#include "formats/onnx/tensor.h"
#include "ir/type.h"
#include "support/vec.h"
#include "tgraph/tgraph.h"

typedef struct tg_onnx_node tg_onnx_node;
typedef struct tg_onnx_operator tg_onnx_operator;

typedef struct tg_onnx_value tg_onnx_value;
typedef TG_VEC(tg_onnx_value *) tg_onnx_values;

struct tg_onnx_value {
    const char *name;
    tg_tensor *tensor;      /* in the user's graph; NULL for a sequence or an empty optional */
    tg_tensor *unrounded;   /* the f32 behind a half that nodes computed, or NULL; see halves.h */
    tg_tensor *shadow;      /* in the scratch graph, once it is there; unrounded likewise */
    tg_onnx_value *uncast;  /* what a Cast made this half of, or NULL; see halves.h */
    tg_onnx_node *producer; /* NULL for an input or a constant */
    tg_buffer elements;     /* of a constant, or of an input that was given */
    const char *obstacle;   /* what keeps it from being computed at import, or NULL */
    bool is_constant;       /* it depends on no input, not even one that was given */
    const tg_dim *dims;     /* its elements, if there is an obstacle and yet they are tracked */
    const struct tg_onnx_fractions *fractions; /* the same for a float */
    tg_onnx_values *sequence;                  /* its items, if it is one */
};

/* What the nodes of one graph or function can see. */
typedef struct tg_onnx_scope {
    tg_map values;                        /* by name */
    const struct tg_onnx_scope *outer;    /* whose values are in sight too, or NULL */
    tg_map attributes;                    /* of the call of the function around it, by name */
    tg_map outgoing;                      /* see tg_onnx_find_outgoing */
    tg_tensor *seeded_key, *unseeded_key; /* of random operators with and without a seed */
    int opset, depth;
} tg_onnx_scope;

typedef struct {
    tg_onnx_store store;
    tg_graph *graph, *scratch;
    tg_onnx_scope scope;
    tg_map functions;  /* by domain, name and overload */
    tg_map orders;     /* see tg_onnx_order */
    int node_count;    /* so far, with each use of a body or function counted anew */
    int64_t expansion; /* see tg_onnx_count_expansion */
    int length_count;  /* of those that a run computes */
    const char *place; /* what is being imported, for messages */
} tg_onnx_importer;

struct tg_onnx_node {
    tg_onnx_importer *importer;
    const TgOnnx__NodeProto *proto;
    const tg_onnx_operator *op;
    int opset;
    tg_onnx_values inputs, outputs; /* NULL where an optional one is left out */
    bool *attribute_was_read;
    bool is_outgoing;
    tg_dtype *output_dtypes; /* in the model, of those outputs that are floats */

    /* The graph that the node is being recorded in, and its operands and results there. */
    tg_graph *g;
    tg_tensor **operands, **results;
};

typedef struct {
    const int64_t *at;
    int count;
} tg_onnx_list;

/* Shapes, pads and lists of axes are far shorter. */
enum { TG_ONNX_MAX_TRACKED = 64 };

/* inputs.c */

/* A new value of that name, with no tensor yet. */
tg_onnx_value *tg_onnx_define(tg_onnx_importer *importer, const char *name);

/* The value of that name that is in sight. If there is none, the first gives NULL and the second
 * fails. */
tg_onnx_value *tg_onnx_find_value(const tg_onnx_importer *importer, const char *name);
tg_onnx_value *tg_onnx_lookup(const tg_onnx_importer *importer, const char *name);

/* Gives `value` a name, or one more. */
void tg_onnx_bind(tg_onnx_importer *importer, const char *name, tg_onnx_value *value);

void tg_onnx_import_initializer(tg_onnx_importer *importer, const TgOnnx__TensorProto *initializer);

/* Defines the initializers and inputs of the model. */
void tg_onnx_import_inputs(tg_onnx_importer *importer, const TgOnnx__GraphProto *graph,
                           const tg_onnx_options *options);

/* evaluate.c */

/* Makes `value` that constant. */
void tg_onnx_set_constant(tg_onnx_importer *importer, tg_onnx_value *value, tg_onnx_array array);

/* Applies the node's operator to its `operands`, which are in `g`, and fills its `results`. Both
 * are carried tensors, as halves.h has them. */
void tg_onnx_record(tg_onnx_node *node, tg_graph *g);

/* A value that has no obstacle, in the scratch graph. */
tg_tensor *tg_onnx_shadow(tg_onnx_importer *importer, tg_onnx_value *value);

/* The elements of a value, cast to `dtype`. Fails, naming the obstacle, if it has one. */
const void *tg_onnx_elements(tg_onnx_importer *importer, tg_onnx_value *value, tg_dtype dtype);

/* The same as lengths, which may be symbolic. See tg_onnx_saturate for large numbers. */
tg_onnx_list tg_onnx_dims(tg_onnx_importer *importer, tg_onnx_value *value);

/* A copy in which each number too large for a tg_dim, which might pass for the handle of an
 * expression, is INT64_MAX or INT64_MIN. Models use such numbers for the open end of a slice. */
tg_onnx_list tg_onnx_saturate(tg_arena *arena, const int64_t *numbers, size_t count);

static inline bool tg_onnx_is_saturated(tg_dim dim)
{
    return dim == INT64_MAX || dim == INT64_MIN;
}

/* fold.c */

/* Gives `value` these elements, as a constant if they are all plain numbers. */
void tg_onnx_set_dims(tg_onnx_importer *importer, tg_onnx_value *value, tg_dtype dtype,
                      tg_shape shape, const tg_dim *dims);

/* Works out the elements of a node's outputs, if it does arithmetic on symbolic shapes. */
void tg_onnx_fold(tg_onnx_node *node);

#endif
