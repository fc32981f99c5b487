/* Tells perf and gdb the names of loaded routines, if TGRAPH_JIT_NAMES asks for it. */
#ifndef TG_CODEGEN_JIT_NAMES_H
#define TG_CODEGEN_JIT_NAMES_H

#include "codegen/codegen.h"

#include <llvm-c/LLJIT.h>

/* Whether it has taken the linker, for the life of the process: neither tool can be told that an
 * address has a new owner. */
bool tg_keep_if_named(LLVMOrcLLJITRef linker);

/* Before any object is added. Gives NULL, or an error for the caller to consume. */
LLVMErrorRef tg_name_for_gdb(LLVMOrcLLJITRef linker);

/* For an object that is linked. Fails with TG_ERR_IO if it cannot write perf's map. */
void tg_name_for_perf(tg_arena *arena, LLVMOrcLLJITRef linker, tg_code object);

#endif
