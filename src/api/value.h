/* Values: what tensors stand for. A value never changes its meaning, only its form, from pending
 * to data. Values count their references, so history lasts just as long as something needs it. */
#ifndef TG_API_VALUE_H
#define TG_API_VALUE_H

#include "ir/graph.h"

typedef enum {
    TG_VALUE_PENDING,  /* a result of a prototype on operands */
    TG_VALUE_DATA,     /* an argument of the code that realizes a tensor */
    TG_VALUE_CONSTANT, /* compiled in */
    TG_VALUE_FAILED,   /* computed unasked; its blob holds the tg_error for whoever reads it */
    TG_VALUE_INPUT,    /* a named input of the graph */
} tg_value_kind;

/* What became of the history that gradients would follow. */
typedef enum {
    TG_TAPE_KEPT,
    TG_TAPE_UNUSED, /* dropped, since it led to no variable that still exists */
    TG_TAPE_LOST,   /* dropped, since it led only to values of variables that were overwritten */
} tg_tape_state;

enum { TG_INLINE_OPERANDS = 3, TG_LARGEST_ELEMENT = 16 };

typedef struct tg_value {
    tg_value_kind kind;
    int references;
    const tg_type *type;

    const tg_region *prototype; /* its parameters stand for the operands */
    int result;
    int in_count;
    struct tg_value **in;

    void *bytes;
    tg_blob *blob;    /* owns the bytes; NULL for a scalar that lies in `element` */
    uint64_t serial;  /* tells a constant from all others, freed ones too */
    int compiled_in;  /* how many entries of the code cache have this constant */
    const char *name; /* of an input; NULL for the argument of a body */

    struct tg_value *predecessor; /* the data that it replaced in a tensor; not a reference */
    struct tg_tensor *written_to; /* that tensor, which may since have been released, or NULL */
    uint64_t written_at;          /* in the graph's count of writes */
    bool may_fail;                /* or has failed; a run that computes it clears this */
    bool was_passed;              /* a run computed it on the way, and did not keep it */
    bool is_trained;              /* data that the next step of training would overwrite */
    bool is_in_loop;              /* it is what was left pending of a loop that ran in pieces */
    bool is_fresh_key;            /* data to a lazy run, but drawn anew in each run of a program */

    bool is_tracked; /* gradients may be asked of it */
    int kept_count;  /* operands that it no longer needs, but gradients do */
    tg_tape_state tape;
    uint64_t variable;       /* the number of the variable that it is a value of, or 0 */
    uint64_t version;        /* of that variable, which counts its writes */
    struct tg_tensor *owner; /* that variable, unless it was released */

    uint64_t walk; /* the latest walk that came here, and where it listed this value */
    int position;

    struct tg_value *older; /* in the list of all, spare ones too */
    struct tg_value *next;  /* while it is spare or being freed */
    union {
        struct tg_value *inline_in[TG_INLINE_OPERANDS];
        alignas(TG_LARGEST_ELEMENT) char element[TG_LARGEST_ELEMENT];
    };
} tg_value;

typedef TG_VEC(tg_value *) tg_values;

typedef struct {
    tg_arena *arena;
    tg_value *spare, *newest;
    uint64_t serials, walks;
    size_t growth;   /* of the bytes in values and their data, since they were fewest */
    bool is_closing; /* its graph is being freed */

    /* Hears that a constant which is compiled in has lost its last reference. */
    void (*drop_code)(void *cache, tg_value *constant);
    void *code_cache;
} tg_value_pool;

/* These give one reference. A result that is a parameter gives that operand itself. */
tg_value *tg_value_new(tg_value_pool *pool, tg_value_kind kind, const tg_type *type);
tg_value *tg_value_pending(tg_value_pool *pool, const tg_region *prototype, int result,
                           tg_value *const *operands);

/* Takes the caller's reference to `blob`. A pending value becomes data, but keeps its operands. */
void tg_value_fill(tg_value_pool *pool, tg_value *value, tg_blob *blob);

/* The same, but `error` holds a tg_error. */
void tg_value_fail(tg_value_pool *pool, tg_value *value, tg_blob *error);

/* Undoes either, if it was done and not committed. The value must have been pending. */
void tg_value_empty(tg_value_pool *pool, tg_value *value);

/* Drops the operands of a filled value, unless gradients need them. */
void tg_value_commit(tg_value_pool *pool, tg_value *value);

/* From now on gradients stop at the value, which keeps no operand for them. */
void tg_value_drop_tape(tg_value_pool *pool, tg_value *value, tg_tape_state state);

static inline tg_value *tg_value_retain(tg_value *value)
{
    value->references++;
    return value;
}

/* How many operands a gradient of the value passes back to. */
static inline int tg_value_sources(const tg_value *value)
{
    bool passes_back = value->is_tracked && !value->variable && value->tape == TG_TAPE_KEPT;
    return passes_back ? value->in_count + value->kept_count : 0;
}

void tg_value_release(tg_value_pool *pool, tg_value *value); /* accepts NULL */

/* The bytes that a value takes, if its lengths are plain numbers. */
size_t tg_value_size(const tg_value *value);

/* The bytes of data or a constant, which outlast the value until `owner` is freed. */
tg_blob *tg_value_blob(tg_arena *owner, const tg_value *value);

typedef enum {
    TG_FOLLOW_PENDING,   /* the operands that a value still needs */
    TG_FOLLOW_GRADIENTS, /* its sources */
    TG_FOLLOW_ALL,       /* all that it holds */
} tg_edges;

/* The values that some roots depend on, each after its operands. One may be used again and again,
 * and then stops allocating. */
typedef struct {
    tg_values order; /* each value knows its `position` here, until the next walk */
    TG_VEC(struct tg_visit) stack;
    tg_edges follows;
    uint64_t since; /* values with a serial up to this are listed without their operands */
} tg_history;

void tg_history_walk(tg_history *history, tg_arena *arena, tg_value_pool *pool, tg_values roots);

#endif
