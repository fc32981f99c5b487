/* usage: PROGRAM MODEL THREADS SECONDS OUTPUT_BYTES OUTPUT INPUT...
 * Runs a contender on raw files, once and then for SECONDS, and prints its figures as JSON. */
#include "contender.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>

enum { MODEL = 1, THREADS, SECONDS, OUTPUT_BYTES, OUTPUT, FIRST_INPUT };
enum { MOST_SAMPLES = 1 << 20 };

void fail(const char *cause)
{
    fprintf(stderr, "%s\n", cause);
    exit(1);
}

void *allocate(size_t size)
{
    void *memory;
    if (posix_memalign(&memory, 64, size))
        fail("out of memory");
    return memory;
}

static double now_ms(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec * 1e3 + (double)time.tv_nsec * 1e-6;
}

static tensor read_tensor(const char *path)
{
    struct stat status;
    FILE *file = fopen(path, "r");
    if (!file || stat(path, &status))
        fail(path);
    tensor x = {allocate((size_t)status.st_size), (size_t)status.st_size};
    if (fread(x.data, x.size, 1, file) != 1 || fclose(file))
        fail(path);
    return x;
}

/* getrusage would also count the process that started this one. */
static long peak_kib(void)
{
    static const char label[] = "VmHWM:";
    FILE *status = fopen("/proc/self/status", "r");
    char text[4096] = "";
    if (!status)
        fail("cannot read the peak memory");
    size_t length = fread(text, 1, sizeof text - 1, status);
    const char *line = strstr(text, label);
    if (fclose(status) || !length || !line)
        fail("cannot read the peak memory");
    return strtol(line + strlen(label), NULL, 10);
}

static int ascending(const void *a, const void *b)
{
    double x = *(const double *)a, y = *(const double *)b;
    return (x > y) - (x < y);
}

static double median_ms(double seconds)
{
    static double samples[MOST_SAMPLES];
    size_t count = 0;
    for (double end = now_ms() + seconds * 1e3;
         count < 5 || (count < MOST_SAMPLES && now_ms() < end); count++) {
        double start = now_ms();
        run();
        samples[count] = now_ms() - start;
    }
    qsort(samples, count, sizeof *samples, ascending);
    return samples[count / 2];
}

int main(int argc, char **argv)
{
    if (argc < FIRST_INPUT)
        fail("usage: PROGRAM MODEL THREADS SECONDS OUTPUT_BYTES OUTPUT INPUT...");
    int input_count = argc - FIRST_INPUT;
    tensor *tensors = allocate((size_t)(input_count + 1) * sizeof *tensors);
    for (int i = 0; i < input_count; i++)
        tensors[i] = read_tensor(argv[FIRST_INPUT + i]);
    tensor *output = &tensors[input_count];
    output->size = strtoul(argv[OUTPUT_BYTES], NULL, 10);
    output->data = allocate(output->size);

    prepare(argv[MODEL], tensors, input_count + 1, (int)strtol(argv[THREADS], NULL, 10));
    run();
    double first_result_at = now_ms(), seconds = strtod(argv[SECONDS], NULL);
    long peak = peak_kib();

    FILE *file = fopen(argv[OUTPUT], "w");
    if (!file || fwrite(output->data, output->size, 1, file) != 1 || fclose(file))
        fail(argv[OUTPUT]);
    printf("{\"first_result_at_ms\": %f, \"peak_kib\": %ld, \"median_ms\": %g}\n", first_result_at,
           peak, seconds > 0 ? median_ms(seconds) : 0);
    return 0;
}
