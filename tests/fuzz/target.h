/* What the libFuzzer targets share. A target may refuse its input, and must do nothing worse. */
#ifndef TG_TESTS_FUZZ_TARGET_H
#define TG_TESTS_FUZZ_TARGET_H

#include "tgraph/formats.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

/* The path of a file in memory, which holds `bytes` until the next call. */
const char *file_holding(const uint8_t *bytes, size_t size);

/* Whether `status` is TG_OK. Aborts if it blames tgraph itself, or comes with no message. */
bool accepted(tg_status status, const char *message);
bool graph_is_sound(const tg_graph *g);

/* Loads an array from a file, and reads every byte of it. */
void load_array(tg_status load(tg_buffer *buffer, const char *path, tg_error *error),
                const uint8_t *bytes, size_t size);

/* Reads every byte, so that the sanitizer sees an array that is shorter than its shape. */
void read_elements(const tg_buffer *array);

/* Prints a loaded model, requires that the text loads, and compiles the model down to loops. */
void print_and_compile(tg_graph *g);

#endif
