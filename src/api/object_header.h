/* The C header that declares a compiled object. */
#ifndef TG_API_OBJECT_HEADER_H
#define TG_API_OBJECT_HEADER_H

#include "ir/module.h"
#include "ir/target.h"

const char *tg_object_header(tg_ir *ir, const tg_module *module, const tg_target *target,
                             const char *prefix, int64_t workspace_bytes);

#endif
