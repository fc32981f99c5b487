/* Arrays as they come from files. Failures unwind. */
#ifndef TG_FORMATS_BUFFER_H
#define TG_FORMATS_BUFFER_H

#include "support/reader.h"
#include "tgraph/formats.h"

/* Files are read in place, and both formats are little-endian by default. */
static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "big-endian hosts are not supported");

/* tg_buffer_bytes for a dtype and shape that nobody has checked yet. */
size_t tg_checked_bytes(const tg_buffer *buffer);

/* tg_buffer_allocate for code that unwinds. */
void tg_allocate_elements(tg_buffer *buffer);

/* Files may spell true as any byte but 0, and kernels take only 1. Leaves other dtypes alone. */
void tg_normalize_bools(const tg_buffer *buffer);

/* Fills `buffer` by `decode`, which calls tg_allocate_elements on `result`. This is the boundary of
 * the API: after a failure it frees those elements, and puts the path into the error. */
typedef void tg_array_decoder(tg_arena *arena, const tg_reader *file, tg_buffer *result);
tg_status tg_load_array(const char *path, tg_array_decoder *decode, tg_buffer *buffer,
                        tg_error *error);

/* A graph that computes by the interpreter, and is freed with the arena. */
tg_graph *tg_scratch_graph(tg_arena *arena);

/* Moves the error of `g`, if it has one, to the innermost tg_try. */
void tg_raise_graph_error(tg_graph *g);

#endif
