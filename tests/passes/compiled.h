/* Compares compiled code with the interpreter. Each buffer ends at a page that cannot be touched
 * and starts dirty, since sanitizers do not see into generated code. */
#ifndef TG_TESTS_PASSES_COMPILED_H
#define TG_TESTS_PASSES_COMPILED_H

#include "ir/module.h"
#include "ir/target.h"

/* Targets that this machine can run: its own, its baseline, its own with the vectors and
 * products of bytes of another CPU, and its own with tiny caches. */
enum { TEST_TARGETS = 4 };
const tg_target *test_target(tg_ir *ir, int which);

/* Runs on random inputs, with every symbol at each of `lengths`, on one thread and on all. */
void check_compiled(tg_ir *ir, const tg_target *target, const tg_module *module, tg_ints lengths);

/* The same, and once more with a NaN and both infinities somewhere in each input. */
void check_compiled_with_specials(tg_ir *ir, const tg_target *target, const tg_module *module,
                                  tg_ints lengths);

#endif
