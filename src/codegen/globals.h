/* Puts a unit's globals into its object file. LLVM would copy their bytes four times, so it only
 * reserves their room, and the bytes are appended to the file that it writes. */
#ifndef TG_CODEGEN_GLOBALS_H
#define TG_CODEGEN_GLOBALS_H

#include "codegen/codegen.h"
#include "codegen/values.h"

/* Fails with TG_ERR_UNSUPPORTED if code could not reach them all. */
void tg_reserve_globals(tg_emitter *e, const tg_unit *unit);

/* `object` comes from the module that reserved them. The result lives as long as `arena`. */
tg_code tg_append_globals(tg_arena *arena, tg_code object, const tg_unit *unit);

#endif
