/* All that running a module needs of its compilation, as words that hold no address. Fresh code and
 * code from the disk cache are both loaded from this form. */
#ifndef TG_API_CODE_IMAGE_H
#define TG_API_CODE_IMAGE_H

#include "api/code/executable.h"
#include "ir/fingerprint.h"

/* Appends what an image depends on beside its module: this library, LLVM and the target. Gives
 * false if this build of the library cannot be told from others. */
bool tg_put_image_origin(tg_words *key, const tg_target *target);

/* Generates the code of a driver. The result lives as long as `arena`. */
tg_bytes tg_image_of(tg_arena *arena, const tg_ir *ir, const tg_target *target,
                     const tg_driver *driver, const tg_externals *externals);

/* Fills in the code, sizes and messages of `executable`, which live as long as `ir`. */
void tg_load_image(tg_executable *executable, tg_ir *ir, tg_arena *scratch, tg_bytes image,
                   const tg_externals *externals);

#endif
