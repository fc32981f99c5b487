/* A program's inputs and outputs, and how the caller's buffers are held against them. */
#ifndef TG_API_PROGRAM_SIGNATURE_H
#define TG_API_PROGRAM_SIGNATURE_H

#include "api/code/executable.h"
#include "tgraph/program.h"

/* The symbol is (the length of the input's axis - rest) / stride. */
typedef struct {
    int symbol, input, axis;
    int64_t stride;
    tg_dim rest; /* uses only the symbols of earlier readings */
} tg_reading;

typedef struct {
    tg_signature signature;
    TG_VEC(tg_reading) readings;
    int *output_stages; /* how many computed lengths the shape of each needs */
} tg_contract;

/* Fails if the inputs' shapes do not determine every symbol. */
tg_contract tg_contract_of(tg_ir *ir, const tg_module *module);

/* Fills `symbols` from the inputs. Fails if a dtype, shape, bound or requirement does not hold. */
void tg_accept_inputs(const tg_contract *contract, const tg_executable *executable,
                      const tg_buffer *inputs, int64_t *symbols);

/* The dtype and shape of an output, with no data, when `stage` lengths have been computed. A length
 * that is not known by then is -1. */
tg_buffer tg_expected_output(const tg_executable *executable, const int64_t *symbols, int index,
                             int stage);

/* Fails if an output whose shape becomes known at `stage` has another. */
void tg_accept_output_shapes(const tg_contract *contract, const tg_executable *executable,
                             const int64_t *symbols, const tg_buffer *outputs, int stage);

/* The memory of one argument. */
typedef struct {
    uintptr_t start, end;
    int argument;
} tg_extent;

/* Fills `tensors` with the data of the inputs, then of the outputs, unless those are NULL. Fails if
 * an output has the wrong form, or some data is missing, misaligned or overlaps what is written.
 * `extents` has room for all, and keeps their order from one call to the next. */
void tg_accept_data(const tg_contract *contract, const tg_buffer *inputs, const tg_buffer *outputs,
                    void **tensors, tg_extent *extents);

#endif
