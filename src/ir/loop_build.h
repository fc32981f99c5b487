/* Writes a routine of the loop IR. The builder folds integer constants, merges equal pure
 * instructions and lifts them out of loops, so LLVM needs no optimizing pass. Loads and divisions
 * are not lifted out of an `if`. A scalar operand beside vectors is splat. Masks may be NULL. */
#ifndef TG_IR_LOOP_BUILD_H
#define TG_IR_LOOP_BUILD_H

#include "ir/loop.h"

typedef struct {
    tg_ir *ir;
    tg_routine *routine;
    tg_block *block; /* the innermost that is open */
    int load_depth;  /* loads are not lifted above blocks of this depth */
    tg_table pure;
    tg_map variables;
} tg_builder;

#define TG_SCALAR_OF(dtype) ((tg_value_type){dtype, 1})
#define TG_NO_VALUE ((tg_value_type){TG_BOOL, 0})

tg_builder tg_begin_routine(tg_ir *ir, const char *name, tg_value_type result);
tg_instr *tg_do_argument(tg_builder *b, tg_dtype dtype); /* declares the next one */

tg_instr *tg_do_bits(tg_builder *b, tg_value_type type, uint64_t bits);
tg_instr *tg_do_int(tg_builder *b, int64_t value); /* an i64 */
tg_instr *tg_do_address(tg_builder *b, const char *symbol);
bool tg_instr_is_int(const tg_instr *instr, int64_t value); /* this integer or bool in each lane */

/* Any elementwise op that gives `dtype`. The others work out their dtype. */
tg_instr *tg_do_elementwise(tg_builder *b, tg_op op, tg_dtype dtype, tg_instr *const *in,
                            int count);
tg_instr *tg_do_unary(tg_builder *b, tg_op op, tg_instr *x);
tg_instr *tg_do_binary(tg_builder *b, tg_op op, tg_instr *x, tg_instr *y);
tg_instr *tg_do_select(tg_builder *b, tg_instr *condition, tg_instr *x, tg_instr *y);
tg_instr *tg_do_cast(tg_builder *b, tg_instr *x, tg_dtype to);
tg_instr *tg_do_mul_add(tg_builder *b, tg_instr *x, tg_instr *y, tg_instr *addend);
tg_instr *tg_do_dot_add(tg_builder *b, tg_instr *x, tg_instr *y, tg_instr *addend, bool small);
tg_instr *tg_do_split(tg_builder *b, tg_instr *words, tg_dtype into);

tg_instr *tg_do_lanes(tg_builder *b, tg_value_type type);
tg_instr *tg_do_splat(tg_builder *b, tg_instr *x, int lanes); /* a vector stays as it is */
tg_instr *tg_do_shuffle(tg_builder *b, tg_instr *x, tg_instr *y, const int *picks, int lanes);

tg_instr *tg_do_offset(tg_builder *b, tg_instr *pointer, tg_instr *count, int64_t bytes_each);
tg_instr *tg_do_load(tg_builder *b, tg_value_type type, tg_instr *pointer, tg_instr *mask);
tg_instr *tg_do_gather(tg_builder *b, tg_dtype dtype, tg_instr *pointer, tg_instr *elements,
                       tg_instr *mask);
tg_instr *tg_do_pin(tg_builder *b, tg_instr *pointer);
void tg_do_store(tg_builder *b, tg_instr *pointer, tg_instr *value, tg_instr *mask);
void tg_do_scatter(tg_builder *b, tg_instr *pointer, tg_instr *elements, tg_instr *value,
                   tg_instr *mask);
void tg_do_prefetch(tg_builder *b, tg_instr *pointer);
tg_instr *tg_do_local(tg_builder *b, int64_t bytes);

/* A loop or `if` stays open until tg_end. Each carry needs its next value before then. */
tg_instr *tg_begin_loop(tg_builder *b, tg_instr *start, tg_instr *end, int64_t step);
void tg_begin_if(tg_builder *b, tg_instr *condition);
void tg_end(tg_builder *b);
bool tg_is_in_scope(const tg_builder *b, const tg_instr *value); /* its block has not ended */
tg_instr *tg_do_carry(tg_builder *b, tg_instr *first);           /* of the innermost open loop */
void tg_set_next(tg_builder *b, tg_instr *carry, tg_instr *next);
tg_instr *tg_do_final(tg_builder *b, tg_instr *carry);
void tg_do_break_if(tg_builder *b, tg_instr *condition);

tg_instr *tg_do_call(tg_builder *b, tg_value_type result, tg_instr *function, tg_instr *const *in,
                     int count);
void tg_do_copy(tg_builder *b, tg_instr *to, tg_instr *from, tg_instr *bytes); /* by memcpy */
tg_instr *tg_do_atomic_add(tg_builder *b, tg_instr *pointer, tg_instr *amount);
void tg_do_await(tg_builder *b, tg_instr *pointer, tg_instr *at_least);
void tg_do_return(tg_builder *b, tg_instr *value); /* implied at the end, if there is no result */

/* Gives a symbol or index its value, a scalar or vector integer, for the rest of the routine. */
void tg_bind(tg_builder *b, tg_dim variable, tg_instr *value);
tg_instr *tg_do_expr(tg_builder *b, tg_dim value);
tg_instr *tg_do_narrow_expr(tg_builder *b, tg_dim value); /* its low 32 bits, as an i32 */

/* pointer + value * bytes_each, summed from the outermost loop inward so that most of it lifts. */
tg_instr *tg_do_offset_by_expr(tg_builder *b, tg_instr *pointer, tg_dim value, int64_t bytes_each);

#endif
