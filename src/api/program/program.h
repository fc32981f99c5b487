/* The inside of a tg_program, and the boundary that all calls on one share. */
#ifndef TG_API_PROGRAM_PROGRAM_H
#define TG_API_PROGRAM_PROGRAM_H

#include "api/kernel_summary.h"
#include "api/program/signature.h"

#include <stdatomic.h>

/* What one call needs for itself. The program keeps these between calls, so none allocates. */
typedef struct tg_frame {
    struct tg_frame *older;
    atomic_bool is_taken;
    _Atomic uint64_t used_at; /* in the program's count of runs, or 0 if it has no workspace */
    tg_workspace workspace;
    void **tensors;
    tg_extent *extents;
    int64_t symbols[];
} tg_frame;

struct tg_program {
    tg_ir ir;
    const tg_executable *executable;
    tg_contract contract;
    tg_threads threads;
    const tg_kernel_summary *summaries; /* by step, if it was compiled for profiling */
    bool consumes_weights;              /* so that the module before the passes lacks some */
    _Atomic uint64_t *training_runs;    /* tells the graph that its optimizer is behind, or NULL */

    /* It only grows, and so needs no lock, which a fork could leave locked in the child. */
    tg_frame *_Atomic frames;
    _Atomic uint64_t runs; /* since it has had several frames */
};

/* A program is made in two steps. Between them, put the module in its context. `shared` may be
 * NULL. */
tg_program *tg_program_new(tg_threads threads);
void tg_program_build(tg_program *program, const tg_module *module, bool profile,
                      tg_fold_cache *shared);

/* A call on a program. `frame` is set while its body runs, with the symbols of the inputs. */
typedef struct {
    tg_program *program;
    const tg_buffer *inputs, *outputs;
    void *data;
    tg_frame *frame;
} tg_program_call;

typedef void tg_program_body(tg_arena *arena, const tg_program_call *call);

/* Checks the inputs and runs `body` with a temporary arena. */
tg_status tg_program_try(tg_program_call call, tg_program_body *body, tg_error *error);

/* Checks the outputs and all data, and fills the tensors of the frame. */
void tg_program_accept_data(const tg_program_call *call);

/* Runs the code after that. `observer` may be NULL. */
void tg_program_execute(const tg_program_call *call, tg_observer *observer);

#endif
