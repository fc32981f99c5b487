/* The files that tgraph-run reads its inputs from and writes its outputs to. */
#include "run.h"

#include <ctype.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

/* Leaves room within NAME_MAX for a suffix, and for the draft that becomes the file. */
enum { MAX_STEM = 200 };

tg_buffer read_array(const char *path)
{
    tg_buffer array;
    tg_error error;
    if ((has_suffix(path, ".pb") ? tg_buffer_load_onnx : tg_buffer_load_npy)(&array, path,
                                                                             &error) != TG_OK)
        fail("%s", error.message);
    return array;
}

static void make_folders(const char *path)
{
    char *partial = allocate(strlen(path) + 1, 1);
    for (size_t length = 1; length <= strlen(path); length++) {
        partial[length - 1] = path[length - 1];
        bool whole_name = path[length] == '/' || !path[length];
        if (whole_name && mkdir(partial, 0777) && errno != EEXIST)
            fail("cannot make the folder %s: %s", partial, strerror(errno));
    }
    free(partial);
}

typedef struct {
    char text[NAME_MAX];
} file_stem;

static file_stem safe_stem(const char *name, int copy)
{
    file_stem stem = {};
    size_t length = 0;
    for (const unsigned char *c = (const unsigned char *)name; *c && length < MAX_STEM; c++) {
        bool continues_character = (*c & 0xc0) == 0x80;
        if (!continues_character)
            stem.text[length++] = (char)(isalnum(*c) || strchr("._-", *c) ? *c : '_');
    }
    if (copy > 1)
        snprintf(stem.text + length, sizeof stem.text - length, "_%d", copy);
    return stem;
}

/* By an earlier file, or by an output whose own name it is. */
static bool is_taken(const tg_signature *signature, const file_stem *stems, int index)
{
    for (int other = 0; other < signature->output_count; other++) {
        const char *claim = other < index ? stems[other].text : signature->outputs[other].name;
        if (other != index && strcmp(claim, stems[index].text) == 0)
            return true;
    }
    return false;
}

void write_outputs(const session *run, const char *folder)
{
    make_folders(folder);
    const tg_signature *signature = run->signature;
    file_stem *stems = allocate((size_t)signature->output_count, sizeof *stems);
    for (int i = 0; i < signature->output_count; i++) {
        int copy = 1;
        do
            stems[i] = safe_stem(signature->outputs[i].name, copy++);
        while (is_taken(signature, stems, i));

        char *path = NULL;
        tg_error error;
        if (asprintf(&path, "%s/%s.npy", *folder ? folder : ".", stems[i].text) < 0)
            fail("out of memory");
        if (tg_buffer_save_npy(&run->outputs[i], path, &error) != TG_OK)
            fail("%s", error.message);
        free(path);
    }
    free(stems);
}
