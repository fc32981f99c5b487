/* Reading parts of a file. All that a reader gives comes from one version of the file: once that
 * is written to or cut short, reads fail with TG_ERR_IO. A rename over it does no harm. */
#ifndef TG_SUPPORT_READER_H
#define TG_SUPPORT_READER_H

#include "support/blob.h"

#include <sys/stat.h>

typedef struct {
    tg_arena *arena;
    const char *path;
    size_t size;

    int descriptor;       /* or -1 */
    struct stat status;   /* when it was opened */
    const char *contents; /* of a pipe or a mapped file, else NULL */
    tg_blob *mapping;     /* owns the contents of a mapped file */
    const char *spared;   /* the absolute path, if each read must open the file again */
} tg_reader;

/* Open until the arena is freed. A pipe is read to its end at once. */
tg_reader *tg_reader_open(tg_arena *arena, const char *path);

/* Makes tg_reader_blob share the file's pages. Nothing guards against changes from then on. */
void tg_reader_map(tg_reader *file);

/* For one of possibly very many files that stay open. If the process runs short of descriptors,
 * gives this one up, and then a rename over the file counts as a change too. */
void tg_reader_spare_descriptor(tg_reader *file);

/* The range must lie within `size`. */
void tg_reader_read(const tg_reader *file, size_t offset, void *bytes, size_t size);

/* The same as a blob, which may outlive the reader. `owner` has its one reference. */
tg_blob *tg_reader_blob(tg_arena *owner, const tg_reader *file, size_t offset, size_t size);

/* Fails as a read would, if the file has changed. */
void tg_reader_check(const tg_reader *file);

#endif
