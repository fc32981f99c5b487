#include "support/error.h"

#include <assert.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>

typedef struct handler {
    jmp_buf resume;
    tg_error *error;
    volatile tg_status status;
    struct handler *outer;
} handler;

static _Thread_local handler *innermost;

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

tg_status tg_try(tg_error *error, void (*body)(void *data), void *data)
{
    handler here;
    here.error = error;
    here.status = TG_OK;
    here.outer = innermost;
    innermost = &here;
    if (!setjmp(here.resume))
        body(data);
    innermost = here.outer;
    return here.status;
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
