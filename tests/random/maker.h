/* A random graph while it grows, and what its steps are written with. A step may simply try: if a
 * type rule or the limit on size refuses what it builds, the graph goes on without it. */
#ifndef TG_TESTS_RANDOM_MAKER_H
#define TG_TESTS_RANDOM_MAKER_H

#include "choices.h"
#include "data.h"
#include "ir/target.h"
#include "passes/lower/lower.h"

/* The given symbols, and then the one that a graph may compute. */
enum { GIVEN_SYMBOLS = 2, COMPUTED_SYMBOL = GIVEN_SYMBOLS, SYMBOLS, RUNS = 2 };

typedef struct {
    tg_dim symbols[SYMBOLS]; /* 0 where there is none */
    int64_t values[SYMBOLS];
} valuation;

typedef struct {
    tg_ir *ir;
    choice_list *choices;
    valuation runs[RUNS];
    const tg_target *target;
    int64_t most_elements, most_products; /* of one op */
    bool is_large;
    bool is_plain;               /* with no states, C functions or computed lengths */
    int depth;                   /* of the region that is growing */
    tg_nodes values;             /* of that region */
    tg_nodes outputs;            /* that steps have asked for */
    const tg_node *length;       /* that gives the computed symbol */
    TG_VEC(data_source) sources; /* by the index of each input made so far */
} maker;

/* Makes a new value, as a rule from `x`. */
typedef const tg_node *step(maker *m, const tg_node *x);

/* A list of these ends with a weight of 0. */
typedef struct {
    step *make;
    int weight;
} weighted_step;

extern const weighted_step elementwise_steps[], view_steps[], indexing_steps[], sum_steps[],
    layer_steps[], image_steps[], spelled_steps[], control_steps[], large_steps[];

/* Applies one of the steps. Gives `x` if what it builds is refused. */
const tg_node *grow_by(maker *m, const weighted_step *steps, const tg_node *x);
step grow; /* by any step but a large one */

/* The steps that others build on. */
step add_arithmetic, add_activation, add_gradient, add_conv, add_dot, add_quantized_product,
    add_attention;
const tg_node *any_weights(maker *m, tg_dtype dtype, tg_shape shape); /* perhaps narrow */
const tg_node *convolved(maker *m, const tg_node *x, const tg_node *weights, tg_conv_attrs conv);
tg_conv_attrs any_conv_attrs(maker *m, const tg_node *x, tg_shape *weights);
const tg_node *any_indices(maker *m, tg_shape shape, tg_dim length); /* all below `length` */

int64_t choose(maker *m, int64_t least, int64_t most);
bool chance(maker *m, int percent);
#define ONE_OF(m, type, ...) \
    ((type[]){__VA_ARGS__}[choose(m, 0, TG_COUNT_OF(((type[]){__VA_ARGS__})) - 1)])

tg_dim any_length(maker *m);
tg_shape any_shape(maker *m, int rank);
tg_dtype any_dtype(maker *m, unsigned families);
tg_op any_combiner(maker *m, tg_dtype dtype);
int any_axis(maker *m, const tg_node *x);
tg_axes some_axes(maker *m, int rank, int percent);
tg_axes any_order(maker *m, int rank);

const tg_type *type_in_run(tg_ir *ir, const valuation *run, const tg_type *type);
tg_dim value_in_run(void *run, const tg_atom *symbol);

/* An input is a parameter whose index no other has, until close_over renumbers it. Each of these
 * repeats along the axes whose lengths it cannot have. */
const tg_node *input_of(maker *m, tg_dtype dtype, tg_shape shape, data_source source);
const tg_node *constant_of(maker *m, tg_dtype dtype, tg_shape shape, data_source source);
data_source any_data(maker *m);
data_source plain_data(maker *m);
const tg_node *new_input(maker *m, tg_dtype dtype, tg_shape shape);
const tg_node *new_leaf(maker *m, tg_dtype dtype, tg_shape shape);    /* an input or a constant */
const tg_node *new_weights(maker *m, tg_dtype dtype, tg_shape shape); /* as a rule a constant */
const tg_node *new_broadcast_leaf(maker *m, tg_dtype dtype, tg_shape shape);
const tg_node *new_placeholder(maker *m, const tg_type *type); /* for a region's parameter */

const tg_node *partner_for(maker *m, const tg_node *x); /* any value of the same type */
const tg_node *in_family(maker *m, const tg_node *x, unsigned families);
const tg_node *with_rank(maker *m, const tg_node *x, int least, int most);

/* Appends to `params` those that `results` read and that it lacks. */
void find_params(tg_ir *ir, tg_nodes *params, tg_nodes results);
const tg_region *close_over(tg_ir *ir, tg_nodes params, tg_nodes results);

#define NODE(m, op, attrs, ...)                                              \
    tg_ir_node((m)->ir, TG_OP_##op, attrs, (const tg_node *[]){__VA_ARGS__}, \
               TG_COUNT_OF(((const tg_node *[]){__VA_ARGS__})))

static inline tg_dtype dtype_of(const tg_node *x)
{
    return x->type->dtype;
}

static inline tg_shape shape_of(const tg_node *x)
{
    return x->type->shape;
}

#endif
