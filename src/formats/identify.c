#include "formats/identify.h"

#include "support/vec.h"

#include <string.h>

enum { MAGIC_BYTES = 32 }; /* within which each magic string lies */

static const struct {
    size_t offset;
    const char *magic, *description;
} kinds[] = {
    {0, "version https://git-lfs", "a Git LFS pointer (fetch its file with 'git lfs pull')"},
    {0, "PK\x03\x04", "a zip archive, such as a PyTorch checkpoint or a NumPy .npz"},
    {0, "\x80\x02", "a Python pickle, such as a PyTorch checkpoint"},
    {0, "\x80\x03", "a Python pickle"},
    {0, "\x80\x04", "a Python pickle"},
    {0, "\x80\x05", "a Python pickle"},
    {0, "\x93NUMPY", "a NumPy array"},
    {0, "\x1f\x8b", "a gzip archive"},
    {0, "GGUF", "a GGUF file"},
    {0, "<!DOCTYPE", "a web page"},
    {0, "<!doctype", "a web page"},
    {0, "<html", "a web page"},
    {4, "TFL3", "a TensorFlow Lite model"},
    {4, "ORTM", "a model in ONNX Runtime's own format"},
    {8, "{\"", "a safetensors file"},
};

void tg_refuse_file(const void *bytes, size_t size, const char *expected)
{
    if (size == 0)
        tg_fail(TG_ERR_FORMAT, "this is an empty file, not %s", expected);
    for (int i = 0; i < TG_COUNT_OF(kinds); i++) {
        size_t length = strlen(kinds[i].magic);
        if (size >= kinds[i].offset + length &&
            memcmp((const char *)bytes + kinds[i].offset, kinds[i].magic, length) == 0)
            tg_fail(TG_ERR_FORMAT, "this is %s, not %s", kinds[i].description, expected);
    }
    tg_fail(TG_ERR_FORMAT, "this file of %zu bytes is truncated or corrupt, or not %s", size,
            expected);
}

void tg_refuse_reader(const tg_reader *file, const char *expected)
{
    char start[MAGIC_BYTES];
    tg_reader_read(file, 0, start, file->size < sizeof start ? file->size : sizeof start);
    tg_refuse_file(start, file->size, expected);
}
