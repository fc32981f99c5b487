/* Fashion-MNIST, by Han Xiao, Kashif Rasul and Roland Vollgraf of Zalando Research (MIT licence).
 */
#ifndef DATASET_H
#define DATASET_H

#include <stdbool.h>
#include <stdint.h>

enum { SIDE = 28, PIXELS = SIDE * SIDE, CLASSES = 10 };

typedef struct {
    int count;
    uint8_t *pixels, *labels;
} dataset;

/* Reads the IDX files that start with `part`, "train" or "t10k", gzipped or not. On failure it says
 * why on standard error. Either way, release the result with dataset_free. */
bool dataset_read(dataset *data, const char *folder, const char *part);

void dataset_free(dataset *data);

#endif
