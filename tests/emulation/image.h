/* The file through which a test hands a run to the runner, and takes back its results. */
#ifndef TG_TESTS_EMULATION_IMAGE_H
#define TG_TESTS_EMULATION_IMAGE_H

#include <stdint.h>

enum { MOST_IMAGE_BYTES = 1 << 30 };

typedef struct {
    char error[256]; /* empty after a run that succeeded */
    int64_t dimension_count, word_count;
    uint64_t words[]; /* the object's arguments, with offsets into the file for pointers */
} image;

#endif
