/* The time of each block of a stream, for networks compiled ahead of time as for an audio plug-in.
 * Writes its objects to the working directory. */
#include "api/streams.h"
#include "support/clock.h"

#include <dlfcn.h>

enum { BLOCK_COUNT = 2000, SAMPLE_RATE = 48000, ROOM = 1 << 22 };

static alignas(64) char workspace[ROOM], state[ROOM];

[[noreturn]] static void fail(const char *cause)
{
    fprintf(stderr, "streaming: %s\n", cause);
    exit(1);
}

static void *load(int model)
{
    tg_graph *g = new_stream_model(model, 0);
    if (tg_write_object(g, "net.o", &(tg_compile_options){.flush_denormals = true}))
        fail(tg_graph_error(g));
    tg_graph_free(g);
    /* NOLINTNEXTLINE(bugprone-command-processor): a fixed command */
    void *library = system("cc -shared -o net.so net.o") ? NULL : dlopen("./net.so", RTLD_NOW);
    if (!library)
        fail("cannot link and load net.o");
    return library;
}

static int ascending(const void *a, const void *b)
{
    double x = *(const double *)a, y = *(const double *)b;
    return (x > y) - (x < y);
}

static void time_blocks(const char *name, void *library, int64_t samples)
{
    static float x[LONGEST_BLOCK], y[LONGEST_BLOCK];
    static double times[BLOCK_COUNT];
    int (*run)(const stream_args *, void *, const tg_threads *) = dlsym(library, "net_run");
    size_t (*workspace_bytes)(const stream_args *, int) = dlsym(library, "net_workspace_bytes");
    stream_args args = {samples, x, y, state};
    if (workspace_bytes(&args, 1) > sizeof workspace)
        fail("the workspace is too small");

    /* A plug-in too would run one block before it plays, to touch its pages. */
    for (int block = -1; block < BLOCK_COUNT; block++) {
        for (int64_t i = 0; i < samples; i++)
            x[i] = (float)random() / (float)RAND_MAX - 0.5F;
        double start = tg_seconds();
        if (run(&args, workspace, NULL))
            fail("a run failed");
        times[block < 0 ? 0 : block] = (tg_seconds() - start) * 1e6;
    }
    qsort(times, BLOCK_COUNT, sizeof *times, ascending);
    printf("%-20s %7d %10.2f %10.2f %10.2f %10.1f\n", name, (int)samples, times[BLOCK_COUNT / 2],
           times[BLOCK_COUNT * 99 / 100], times[BLOCK_COUNT - 1],
           (double)samples * 1e6 / SAMPLE_RATE);
}

int main(void)
{
    static const int64_t lengths[] = {1, 16, 64, 256, LONGEST_BLOCK};
    printf("%-20s %7s %10s %10s %10s %10s\n", "microseconds", "samples", "median", "99%", "worst",
           "at 48 kHz");
    for (int model = 0; model < STREAM_MODEL_COUNT; model++) {
        void *library = load(model);
        void (*reset)(void *) = dlsym(library, "net_reset");
        reset(state);
        for (size_t i = 0; i < sizeof lengths / sizeof *lengths; i++)
            time_blocks(stream_models[model].name, library, lengths[i]);
        dlclose(library);
    }
    return 0;
}
