/* tg_write_object below the graph. Failures unwind. */
#ifndef TG_API_OBJECT_AOT_H
#define TG_API_OBJECT_AOT_H

#include "ir/module.h"
#include "tgraph/program.h"

/* Reads only those options that concern objects. */
void tg_write_module_object(tg_ir *ir, const tg_module *module, const char *path,
                            const tg_compile_options *options, bool consumes_weights);

#endif
