#include "ranks.h"

#include <string.h>

ranks ranks_begin(void)
{
    return (ranks){0, 1};
}

void ranks_average(const float *own, float *means, int64_t count)
{
    memcpy(means, own, (size_t)count * sizeof *own);
}

void ranks_end(int status)
{
    (void)status;
}
