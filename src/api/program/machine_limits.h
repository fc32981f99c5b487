/* Measures the most that this machine can do, by loops that do nothing else. Failures unwind. */
#ifndef TG_API_PROGRAM_MACHINE_LIMITS_H
#define TG_API_PROGRAM_MACHINE_LIMITS_H

#include "support/arena.h"
#include "tgraph/threads.h"

typedef struct tg_machine tg_machine;

/* It lives as long as `arena`, and works on all of `threads`. */
tg_machine *tg_machine_new(tg_arena *arena, const tg_threads *threads);

/* Operations a second on f32, of which a multiply-add is two. */
double tg_peak_flops(tg_machine *machine);

/* Bytes a second that the threads can read, when together they go over `bytes` again and again.
 * That is rounded down to a power of two, and each is measured once. */
double tg_peak_bandwidth(tg_machine *machine, double bytes);

#endif
