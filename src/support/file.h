/* Reading and writing whole files. Both fail with TG_ERR_IO. */
#ifndef TG_SUPPORT_FILE_H
#define TG_SUPPORT_FILE_H

#include "support/vec.h"

typedef struct {
    const void *at;
    size_t size;
} tg_bytes;

/* Bytes that follow one another in a file, though not in memory. */
typedef TG_VEC(tg_bytes) tg_pieces;

int64_t tg_pieces_size(tg_pieces pieces);

/* Appends zeros up to a multiple of `alignment`, given the `size` so far, and gives the new size.
 */
int64_t tg_pieces_align(tg_arena *arena, tg_pieces *pieces, int64_t size, int64_t alignment);

/* Fails with "cannot VERB PATH" and the meaning of the errno `cause`. */
[[noreturn]] void tg_fail_to(const char *verb, const char *path, int cause);

/* A copy of the contents, by a tg_reader, valid until the arena is freed. */
tg_bytes tg_file_read(tg_arena *arena, const char *path);

/* Closes the int that it points at, unless that is -1, which it then becomes. For tg_arena_defer.
 */
void tg_close_descriptor(void *descriptor);

/* Replaces the file with `parts`, one after another. A failure or a power cut leaves the old file
 * or the new, whole, and on return the new one is on the disk. The file keeps its permissions, a
 * symbolic link is followed, and a device or pipe is written to in place. */
void tg_file_write(tg_arena *arena, const char *path, const tg_bytes *parts, int part_count);

typedef struct {
    const char *path;
    tg_pieces contents;
} tg_file;

/* The same for files that belong together: none is replaced until all have been written. */
void tg_files_write(const tg_file *files, int count);

#endif
