/* Telling one build of a program or library from another. */
#ifndef TG_SUPPORT_BUILD_ID_H
#define TG_SUPPORT_BUILD_ID_H

#include "support/file.h"

/* The linker's hash of the loaded file that holds `address`. Empty if it has none. */
tg_bytes tg_build_id(const void *address);

#endif
