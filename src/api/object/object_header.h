/* The C header that declares a compiled object. */
#ifndef TG_API_OBJECT_OBJECT_HEADER_H
#define TG_API_OBJECT_OBJECT_HEADER_H

#include "passes/object/exports.h"

const char *tg_object_header(tg_ir *ir, const tg_object_contents *object, int64_t workspace_bytes,
                             int64_t stack_bytes);

#endif
