/* One element of a buffer as a scalar expression. Views have dissolved into the indices of loads,
 * so whatever comes later sees only arithmetic, memory and at most one reduction. */
#ifndef TG_PASSES_SCHEDULE_FORMULA_H
#define TG_PASSES_SCHEDULE_FORMULA_H

#include "ir/graph.h"

typedef enum {
    TG_TERM_CONSTANT, /* `bits` */
    TG_TERM_INDEX,    /* `value` */
    TG_TERM_HOLDS,    /* `value` >= 0 */
    TG_TERM_LOAD,     /* source[index], or zero where the optional guard in[0] is false */
    TG_TERM_APPLY,    /* the elementwise `op` */
    TG_TERM_CHECK,    /* in[0], reporting a fault of `culprit` where in[1] is true */
    TG_TERM_REDUCE,   /* `op` over the reduced axes, of in[0] or of the product in[0] * in[1] */
} tg_term_kind;

/* One bit for each axis of a formula. */
typedef uint32_t tg_axis_set;

static inline tg_axis_set tg_axis_set_of(const tg_axes *axes)
{
    tg_axis_set set = 0;
    TG_EACH (axis, *axes)
        set |= 1U << *axis;
    return set;
}

typedef struct tg_term {
    tg_term_kind kind;
    tg_op op;
    tg_dtype dtype;
    int in_count;
    const struct tg_term *in[3];
    uint64_t bits;
    tg_dim value;
    const tg_node *source, *culprit;
    const tg_ints *index;

    /* Derived from the fields above. */
    tg_axis_set axes; /* those that it varies along */
    int id;           /* its place in the formula's terms */
} tg_term;

typedef struct {
    tg_dim variable; /* 0 where the extent is 1 */
    tg_dim extent;
} tg_axis;

/* An index variable whose value comes from data. */
typedef struct {
    tg_dim variable;
    const tg_term *term;
} tg_lookup;

/* A select of which one side is dear, and which whole tiles are likely not to take: a mask on
 * positions, or a fallback. */
typedef struct {
    const tg_term *select; /* NULL if the formula has none */
    int dear;              /* the operand, 1 or 2 */
    bool is_fallback;
} tg_shortcut;

typedef struct {
    const tg_node *buffer;
    int rank; /* the buffer's axes come first, then the reduced ones */
    TG_VEC(tg_axis) axes;
    TG_VEC(tg_lookup) lookups;
    TG_VEC(const tg_term *) terms; /* each after its operands */
    const tg_term *value;
    const tg_term *reduction; /* may be NULL */
    tg_dim reduction_end;     /* if not 0: its one axis has only the identity from here on */
    tg_ints diagonal;         /* none, or the last position on that axis that a product may take */
    /* Usually 1. Otherwise the extent of the last axis, along which the reduction's two loads lie
     * side by side. It gets no loop, since one instruction sums its products. */
    int group;
    bool is_small; /* as the product promises */
    tg_shortcut shortcut;
} tg_formula;

/* A reduction of up to this many elements is written out, and so counts as elementwise. */
enum { TG_SHORT_REDUCTION = 4 };

/* Whether a node needs the one reduction of a formula. */
bool tg_is_long_reduction(tg_ir *ir, const tg_node *node);

/* Whether formulas load this node rather than compute it. */
bool tg_is_in_memory(const tg_node *node);

tg_formula tg_formula_of(tg_ir *ir, const tg_node *buffer);

/* Whether its loops are neither unrolled nor cut into segments. */
static inline bool tg_is_compact(const tg_formula *formula)
{
    return formula->buffer->attrs->buffer.compact;
}

/* Whether a term is a load of which each lane takes a whole group. */
static inline bool tg_loads_groups(const tg_formula *formula, const tg_term *term)
{
    return formula->group > 1 && formula->reduction &&
           (term == formula->reduction->in[0] || term == formula->reduction->in[1]);
}

#endif
