#include "support/error.h"

#include <assert.h>
#include <fenv.h>
#include <locale.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>

typedef struct handler {
    jmp_buf resume;
    tg_error *error;
    volatile tg_status status;
    bool has_defaults; /* for the locale and the floating-point mode */
    struct handler *outer;
} handler;

static thread_local handler *innermost;

static TG_PRINTF(3, 0) void fill(tg_error *error, tg_status status, const char *format,
                                 va_list args)
{
    if (!error)
        return;
    /* Formatted aside, because an argument may be the message that this one replaces. */
    tg_error filled = {.status = status};
    vsnprintf(filled.message, sizeof filled.message, format, args);
    *error = filled;
}

static tg_status catch_failure(tg_error *error, void (*body)(void *data), void *data,
                               bool has_defaults)
{
    handler here;
    here.error = error;
    here.status = TG_OK;
    here.has_defaults = has_defaults;
    here.outer = innermost;
    innermost = &here;
    if (!setjmp(here.resume))
        body(data);
    innermost = here.outer;
    return here.status;
}

tg_status tg_try_as_caller(tg_error *error, void (*body)(void *data), void *data)
{
    return catch_failure(error, body, data, false);
}

tg_status tg_try(tg_error *error, void (*body)(void *data), void *data)
{
    if (innermost && innermost->has_defaults)
        return catch_failure(error, body, data, true);

    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0); /* a static one, so this is quick */
    if (!plain)
        return tg_set_error(error, TG_ERR_MEMORY, "out of memory");
    locale_t callers_locale = uselocale(plain);
    femode_t callers_mode;
    fegetmode(&callers_mode);
    fesetmode(FE_DFL_MODE);

    tg_status status = catch_failure(error, body, data, true);
    fesetmode(&callers_mode);
    freelocale(uselocale(callers_locale));
    return status;
}

void tg_fail(tg_status status, const char *format, ...)
{
    assert(innermost && status != TG_OK);
    va_list args;
    va_start(args, format);
    fill(innermost->error, status, format, args);
    va_end(args);
    innermost->status = status;
    longjmp(innermost->resume, 1);
}

tg_status tg_set_error(tg_error *error, tg_status status, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    fill(error, status, format, args);
    va_end(args);
    return status;
}
