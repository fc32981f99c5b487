/* Prints the five likeliest classes of a picture, by a model compiled ahead of time that runs on
 * OpenMP's threads. */
#include "classifier.h"

#include <math.h>
#include <omp.h>
#include <stb_image.h>
#include <stb_image_resize.h>
#include <stdio.h>
#include <stdlib.h>

enum { SIDE = 224, CHANNELS = 3, CLASSES = 1000, SHOWN = 5 };

static float pixels[CHANNELS][SIDE][SIDE], scores[CLASSES];

static int fail(const char *subject, const char *cause)
{
    fprintf(stderr, "classify: %s: %s\n", subject, cause);
    return 1;
}

/* As such models are trained: the middle seven eighths, standardized by ImageNet's statistics. */
static bool prepare(const unsigned char *picture, int width, int height)
{
    static const float mean[] = {0.485F, 0.456F, 0.406F}, deviation[] = {0.229F, 0.224F, 0.225F};
    static unsigned char small[SIDE][SIDE][CHANNELS];
    int shorter = width < height ? width : height, crop = shorter - shorter / 8;
    size_t corner = (size_t)((height - crop) / 2) * (size_t)width + (size_t)((width - crop) / 2);
    if (!stbir_resize_uint8(picture + corner * CHANNELS, crop, crop, width * CHANNELS,
                            &small[0][0][0], SIDE, SIDE, 0, CHANNELS))
        return false;
    for (int c = 0; c < CHANNELS; c++)
        for (int y = 0; y < SIDE; y++)
            for (int x = 0; x < SIDE; x++)
                pixels[c][y][x] = ((float)small[y][x][c] / 255 - mean[c]) / deviation[c];
    return true;
}

static void parallel_for(void *pool, int tasks, void (*task)(void *data, int index), void *data)
{
    (void)pool;
#pragma omp parallel for
    for (int i = 0; i < tasks; i++)
        task(data, i);
}

static int higher_score_first(const void *a, const void *b)
{
    float x = scores[*(const int *)a], y = scores[*(const int *)b];
    return (x < y) - (x > y);
}

static void print_likeliest(void)
{
    int classes[CLASSES];
    for (int i = 0; i < CLASSES; i++)
        classes[i] = i;
    qsort(classes, CLASSES, sizeof *classes, higher_score_first);

    float best = scores[classes[0]], total = 0;
    for (int i = 0; i < CLASSES; i++)
        total += expf(scores[i] - best);
    for (int i = 0; i < SHOWN; i++)
        printf("class %3d  %5.1f%%\n", classes[i], 100 * expf(scores[classes[i]] - best) / total);
}

int main(int argc, char **argv)
{
    if (argc != 2) {
        fputs("usage: classify PICTURE\n", stderr);
        return 2;
    }
    int width, height;
    unsigned char *picture = stbi_load(argv[1], &width, &height, NULL, CHANNELS);
    if (!picture)
        return fail(argv[1], stbi_failure_reason());
    bool is_prepared = prepare(picture, width, height);
    stbi_image_free(picture);
    if (!is_prepared)
        return fail(argv[1], "cannot resize it");

    /* By position, since each model has its own names for the two. */
    classifier_args args = {&pixels[0][0][0], scores};
    tg_threads threads = {parallel_for, NULL, omp_get_max_threads()};
    void *workspace = aligned_alloc(64, classifier_workspace_bytes(&args, threads.count));
    int code = classifier_run(&args, workspace, &threads);
    free(workspace);
    if (code)
        return fail("the model", classifier_error(code));
    print_likeliest();
    return 0;
}
