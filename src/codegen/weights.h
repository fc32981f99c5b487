/* Puts the weights into an object. LLVM would copy their bytes four times, so in an ELF file it
 * only reserves their room, and the bytes follow what it writes. */
#ifndef TG_CODEGEN_WEIGHTS_H
#define TG_CODEGEN_WEIGHTS_H

#include "codegen/codegen.h"
#include "codegen/values.h"

/* Defines TG_WEIGHTS, and TG_TABLES if there are any. */
void tg_add_weights(tg_emitter *e, tg_object_data data);

/* The whole file, given what LLVM wrote for a module with those weights. */
tg_pieces tg_complete_object(tg_arena *arena, const tg_target *target, tg_code object,
                             tg_object_data data);

#endif
