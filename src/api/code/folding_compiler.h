/* The compiler that the fold pass uses on large constants. Its code runs on this machine. */
#ifndef TG_API_CODE_FOLDING_COMPILER_H
#define TG_API_CODE_FOLDING_COMPILER_H

#include "passes/folding.h"

extern const tg_compiler tg_folding_compiler;

#endif
