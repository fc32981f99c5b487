/* Flushing denormals to zero on every thread of a run, and on none of them afterwards. */
#ifndef TG_PASSES_OBJECT_DENORMALS_H
#define TG_PASSES_OBJECT_DENORMALS_H

#include "ir/loop_build.h"

typedef struct {
    tg_instr *threads;     /* a hook whose tasks flush too, to use in place of the caller's */
    tg_instr *mode_before; /* the caller's */
} tg_flushing;

/* `threads` points at the caller's tg_threads, or is null. Adds the routines that it needs. */
tg_flushing tg_begin_flushing(tg_builder *b, tg_unit *unit, tg_instr *threads);
void tg_end_flushing(tg_builder *b, tg_flushing flushing);

#endif
