/* Time, for measuring how long something took. */
#ifndef TG_SUPPORT_CLOCK_H
#define TG_SUPPORT_CLOCK_H

#include <time.h>

static inline double tg_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

#endif
