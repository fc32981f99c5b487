/* The functions that an object file shows to its user. docs/aot.md describes them. */
#ifndef TG_PASSES_DRIVER_EXPORTS_H
#define TG_PASSES_DRIVER_EXPORTS_H

#include "passes/driver/driver.h"

/* Adds PREFIX_run, PREFIX_workspace_bytes and PREFIX_error to the driver's unit. */
void tg_add_exports(tg_ir *ir, const tg_module *module, tg_driver *driver, const char *prefix);

/* The most that PREFIX_workspace_bytes gives for one thread, or TG_DIM_LIMIT if that is unbounded.
 */
int64_t tg_most_workspace_bytes(tg_ir *ir, const tg_driver *driver);

#endif
