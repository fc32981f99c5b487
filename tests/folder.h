/* For tests that work on files. */
#ifndef TG_TESTS_FOLDER_H
#define TG_TESTS_FOLDER_H

#include "harness.h"

#include <stddef.h>

/* Runs each test in a fresh, empty working directory. */
void use_folder(TCase *tests);

/* Fails the test unless the command succeeds. */
void shell(const char *command);

void write_bytes(const char *path, const void *bytes, size_t size);
void write_text(const char *path, const char *text);

#endif
