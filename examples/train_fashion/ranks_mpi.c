#include "ranks.h"

#include <mpi.h>
#include <stdlib.h>

static ranks world = {0, 1};

/* Outside mpirun, starting MPI would launch a daemon for nothing. */
ranks ranks_begin(void)
{
    const char *size = getenv("OMPI_COMM_WORLD_SIZE");
    if (!size || strtol(size, NULL, 10) < 2)
        return world;
    /* Compiled code makes its calls one at a time, but on any of its threads. */
    int provided;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_SERIALIZED, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &world.own);
    MPI_Comm_size(MPI_COMM_WORLD, &world.count);
    return world;
}

void ranks_average(const float *own, float *means, int64_t count)
{
    for (int64_t i = 0; i < count; i++)
        means[i] = own[i] / (float)world.count;
    if (world.count > 1)
        MPI_Allreduce(MPI_IN_PLACE, means, (int)count, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
}

void ranks_end(int status)
{
    if (world.count == 1)
        return;
    if (status)
        MPI_Abort(MPI_COMM_WORLD, status);
    MPI_Finalize();
}
