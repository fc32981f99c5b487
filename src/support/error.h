/* Inside the library a failure unwinds to the nearest tg_try, so no caller checks results.
 * Whatever must be released on the way belongs to an arena. */
#ifndef TG_SUPPORT_ERROR_H
#define TG_SUPPORT_ERROR_H

#include "tgraph/base.h"

#define TG_PRINTF(format_at, first_at) __attribute__((format(printf, format_at, first_at)))

/* Runs `body` in the C locale and the default floating-point mode, whatever the host has chosen.
 * If it fails, fills `error` (which may be NULL) and returns the status. */
tg_status tg_try(tg_error *error, void (*body)(void *data), void *data);

/* The same, but leaves the locale and the mode alone. */
tg_status tg_try_as_caller(tg_error *error, void (*body)(void *data), void *data);

/* Unwinds to this thread's innermost tg_try. */
[[noreturn]] void tg_fail(tg_status status, const char *format, ...) TG_PRINTF(2, 3);

/* Fills `error` (which may be NULL) without unwinding, and returns `status`. */
tg_status tg_set_error(tg_error *error, tg_status status, const char *format, ...) TG_PRINTF(3, 4);

#endif
