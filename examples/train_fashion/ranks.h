/* The processes that train together: those of mpirun in ranks_mpi.c, one in ranks_alone.c. */
#ifndef RANKS_H
#define RANKS_H

#include <stdint.h>

typedef struct {
    int own, count;
} ranks;

ranks ranks_begin(void);

/* Every rank calls this with the same count, and gets the same means. */
void ranks_average(const float *own, float *means, int64_t count);

/* A failure ends the other ranks too, which would otherwise wait for this one. */
void ranks_end(int status);

#endif
