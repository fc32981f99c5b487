/* Arrays as they come from files. Failures unwind. */
#ifndef TG_FORMATS_BUFFER_H
#define TG_FORMATS_BUFFER_H

#include "support/arena.h"
#include "tgraph/formats.h"

/* Files are read in place, and both formats are little-endian by default. */
_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "big-endian hosts are not supported");

/* tg_buffer_bytes for a dtype and shape that nobody has checked yet. */
size_t tg_checked_bytes(const tg_buffer *buffer);

/* Fills `buffer` by `decode`, which takes a file's contents and leaves its result in the arena.
 * This is the boundary of the API: it copies the result out and puts the path into an error. */
typedef tg_buffer tg_array_decoder(tg_arena *arena, const void *bytes, size_t size);
tg_status tg_load_array(const char *path, tg_array_decoder *decode, tg_buffer *buffer,
                        tg_error *error);

/* A graph that computes by the interpreter, and is freed with the arena. */
tg_graph *tg_scratch_graph(tg_arena *arena);

/* Moves the error of `g`, if it has one, to the innermost tg_try. */
void tg_raise_graph_error(tg_graph *g);

#endif
