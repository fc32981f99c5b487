/* Reading and writing whole files. Both fail with TG_ERR_IO. */
#ifndef TG_SUPPORT_FILE_H
#define TG_SUPPORT_FILE_H

#include "support/arena.h"

typedef struct {
    const void *at;
    size_t size;
} tg_bytes;

/* The contents, valid until the arena is freed. A regular file is mapped, and a pipe is read. */
tg_bytes tg_file_read(tg_arena *arena, const char *path);

/* Replaces the file with `parts`, one after another. A failure leaves the old file as it was.
 * A symbolic link is followed, and a device or pipe is written to in place. */
void tg_file_write(tg_arena *arena, const char *path, const tg_bytes *parts, int part_count);

#endif
