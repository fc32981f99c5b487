#include "dataset.h"

#include <arpa/inet.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <zlib.h>

enum { UNSIGNED_BYTES = 0x800, MOST_ITEMS = 1 << 20 };

/* An IDX file starts with big-endian words: its kind plus its rank, then its lengths. */
static const char *read_items(gzFile file, unsigned rank, int *count, uint8_t **bytes)
{
    uint32_t words[4];
    if (gzfread(words, sizeof *words, 1 + rank, file) != 1 + rank ||
        ntohl(words[0]) != UNSIGNED_BYTES + rank)
        return "is not an IDX file of the right kind";
    if (rank == 3 && (ntohl(words[2]) != SIDE || ntohl(words[3]) != SIDE))
        return "does not hold images of 28 by 28";
    size_t items = ntohl(words[1]), item_size = rank == 3 ? PIXELS : 1;
    if (items < 1 || items > MOST_ITEMS)
        return "must hold from 1 to 1048576 items";
    *count = (int)items;
    *bytes = calloc(items, item_size);
    if (!*bytes)
        return "does not fit in memory";
    return gzfread(*bytes, item_size, items, file) == items ? NULL : "is cut short or damaged";
}

static bool read_file(const char *folder, const char *part, unsigned rank, int *count,
                      uint8_t **bytes)
{
    char path[PATH_MAX];
    gzFile file = NULL;
    for (int zipped = 0; zipped <= 1 && !file; zipped++) {
        snprintf(path, sizeof path, "%s/%s-%s-idx%u-ubyte%s", folder, part,
                 rank == 3 ? "images" : "labels", rank, zipped ? ".gz" : "");
        file = gzopen(path, "rb");
    }
    const char *fault = file ? read_items(file, rank, count, bytes)
                             : "cannot be opened; install dataset-fashion-mnist, or name a folder";
    if (fault)
        fprintf(stderr, "train_fashion: %s %s\n", path, fault);
    gzclose(file);
    return !fault;
}

bool dataset_read(dataset *data, const char *folder, const char *part)
{
    int label_count;
    if (!read_file(folder, part, 3, &data->count, &data->pixels) ||
        !read_file(folder, part, 1, &label_count, &data->labels))
        return false;
    if (label_count != data->count)
        fprintf(stderr, "train_fashion: the part %s has %d images but %d labels\n", part,
                data->count, label_count);
    return label_count == data->count;
}

void dataset_free(dataset *data)
{
    free(data->pixels);
    free(data->labels);
}
