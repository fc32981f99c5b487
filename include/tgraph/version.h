/* The version of tgraph.
 *
 * Later versions may add calls, enumerators, and fields at the end of a struct, where zero keeps
 * the old behaviour. So set fields by name, or start from zeros. A compiled caller runs with any
 * later library of the same MAJOR.MINOR, which is the version in the shared library's name. */
#ifndef TGRAPH_VERSION_H
#define TGRAPH_VERSION_H

#include "tgraph/base.h"

#define TG_VERSION_MAJOR 0
#define TG_VERSION_MINOR 2
#define TG_VERSION_PATCH 0

/** Whether these headers are of that version or a later one. It works in #if. */
#define TG_VERSION_AT_LEAST(major, minor, patch)                                \
    (TG_VERSION_MAJOR * 1000000 + TG_VERSION_MINOR * 1000 + TG_VERSION_PATCH >= \
     (major) * 1000000 + (minor) * 1000 + (patch))

#ifdef __cplusplus
extern "C" {
#endif

/** The version of the library that is running, as "MAJOR.MINOR.PATCH". */
TG_API const char *tg_version(void);

#ifdef __cplusplus
}
#endif

#endif
