/* Generators write the routines of ops that are not formulas. This is what they share. */
#ifndef TG_PASSES_SCHEDULE_OPAQUE_GENERATOR_H
#define TG_PASSES_SCHEDULE_OPAQUE_GENERATOR_H

#include "ir/loop_build.h"
#include "passes/schedule/schedule.h"

typedef struct {
    tg_ir *ir;
    const tg_target *target;
    const tg_node *node;
    tg_builder *b;
    tg_instr **operands, *result, *fault, *scratch, *task;
    tg_schedule schedule;
    const tg_module *module;
    tg_instr *tensors, *symbols;
    const char *callee;
    tg_faults *faults;
    tg_step_role role;
} tg_generator;

typedef void tg_generate(tg_generator *g);
tg_generate tg_generate_scatter, tg_generate_cumulative, tg_generate_argsort;
tg_generate tg_generate_update_slice, tg_generate_check, tg_generate_length, tg_generate_fresh_key;
tg_generate tg_generate_apply_c, tg_generate_call_c;

tg_instr *tg_tensor_pointer(tg_generator *g, int index); /* the operands, then the results */

/* Reports a fault of the node and ends the task. */
void tg_fault_if(tg_generator *g, tg_instr *condition);

/* The part of a space that the running task has to do. */
typedef struct {
    tg_ints start, length;
} tg_share;

/* Cuts `space`, each of whose points takes about `cycles`, into the tasks of the schedule. Shares
 * of its last axis are multiples of `granule`. */
tg_share tg_share_out(tg_generator *g, tg_shape space, tg_dim cycles, int64_t granule);

/* Opens a loop over one axis of a share, and gives the position. */
tg_dim tg_begin_share(tg_generator *g, const tg_share *share, int axis);

tg_instr *tg_reserve_scratch(tg_generator *g, tg_dim count, int64_t bytes_each);

int tg_native_lanes(const tg_generator *g, tg_dtype dtype);

/* A walk over `count` positions in whole vectors, and then over the rest, with no masks:
 *
 *     for (tg_sweep s = {b, count, lanes}; tg_sweep_next(&s);)
 *
 * `lanes` is a power of two. The body does `s.lanes` positions from `s.at`, and may update
 * `s.carry`, which keeps its type. */
typedef struct {
    tg_builder *b;
    tg_instr *count;
    int lanes;
    tg_instr *carry;

    tg_instr *at, *rest, *carried;
    int stage;
    bool is_loop;
} tg_sweep;

bool tg_sweep_next(tg_sweep *s);

/* A load may have to wait until the addresses of all earlier stores are known. So where addresses
 * come from data, loops find this many of them before they store to any. */
enum { TG_BATCH = 8 };

/* Lanes first, first + step, ... of `x`. */
tg_instr *tg_pick_lanes(tg_builder *b, tg_instr *x, int first, int step, int lanes);

/* All lanes combined by an `op` that may see one twice, such as a minimum. */
tg_instr *tg_fold_lanes(tg_builder *b, tg_op op, tg_instr *x);

/* `op` on elements of `dtype`, or of a wider one. Complex elements lie in pairs of lanes. */
tg_instr *tg_combine(tg_builder *b, tg_op op, tg_dtype dtype, tg_instr *x, tg_instr *y);

#define TG_SHORTHAND(name, op)                                            \
    static inline tg_instr *name(tg_builder *b, tg_instr *x, tg_instr *y) \
    {                                                                     \
        return tg_do_binary(b, TG_OP_##op, x, y);                         \
    }
TG_SHORTHAND(plus, ADD)
TG_SHORTHAND(minus, SUB)
TG_SHORTHAND(times, MUL)
TG_SHORTHAND(minimum, MINIMUM)
TG_SHORTHAND(less, LT)
TG_SHORTHAND(at_most, LE)
#undef TG_SHORTHAND

/* An integer of the type of `like`. */
static inline tg_instr *number(tg_builder *b, const tg_instr *like, int64_t value)
{
    return tg_do_bits(b, like->type, (uint64_t)value);
}

static inline tg_instr *count_to(tg_builder *b, tg_instr *end, int64_t step)
{
    return tg_begin_loop(b, tg_do_int(b, 0), end, step);
}

static inline tg_instr *element_at(tg_builder *b, tg_dtype dtype, tg_instr *array, tg_instr *index)
{
    return tg_do_offset(b, array, index, (int64_t)tg_dtype_size(dtype));
}

static inline tg_instr *load_at(tg_builder *b, tg_dtype dtype, int lanes, tg_instr *array,
                                tg_instr *index)
{
    tg_value_type type = {tg_dtype_part(dtype), tg_dtype_is(dtype, TG_COMPLEX) ? 2 * lanes : lanes};
    return tg_do_load(b, type, element_at(b, dtype, array, index), NULL);
}

static inline void store_at(tg_builder *b, tg_instr *array, tg_instr *index, tg_instr *value)
{
    tg_do_store(b, element_at(b, value->type.dtype, array, index), value, NULL);
}

#endif
