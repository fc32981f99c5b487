/* Dumps of a module. Failures unwind. */
#ifndef TG_API_DUMP_DUMP_H
#define TG_API_DUMP_DUMP_H

#include "ir/module.h"
#include "ir/target.h"
#include "tgraph/dump.h"

/* What tg_dump gives. It lives as long as `ir`. */
const char *tg_dump_module(tg_ir *ir, const tg_target *target, const tg_module *module,
                           tg_dump_format format, const char *after);

/* Writes the dumps of a module that is about to be compiled, if TGRAPH_DUMP names a folder. */
void tg_dump_if_asked(const tg_ir *ir, const tg_module *module);

#endif
