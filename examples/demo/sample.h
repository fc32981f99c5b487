/* What the demo hands to the standalone program: some images, and what the JIT made of them. */
#ifndef DEMO_SAMPLE_H
#define DEMO_SAMPLE_H

#include <stdio.h>

enum { BATCH = 2, COLOURS = 3, SIDE = 16, CLASSES = 5 };

typedef struct {
    float images[BATCH * COLOURS * SIDE * SIDE];
    float probabilities[BATCH * CLASSES];
} sample;

static inline void print_probabilities(const float *probabilities)
{
    for (int i = 0; i < BATCH * CLASSES; i++)
        printf("%.6f%c", probabilities[i], (i + 1) % CLASSES ? ' ' : '\n');
}

#endif
