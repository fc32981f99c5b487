#include "target.h"

#include "tgraph/dump.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

[[noreturn]] static void report(const char *finding, const char *detail)
{
    fprintf(stderr, "finding: %s: %s\n", finding, detail);
    abort();
}

const char *file_holding(const uint8_t *bytes, size_t size)
{
    static int descriptor;
    static char path[sizeof "/proc/self/fd/2147483647"];
    if (!*path) {
        descriptor = memfd_create("input", 0);
        snprintf(path, sizeof path, "/proc/self/fd/%d", descriptor);
    }
    if (ftruncate(descriptor, (off_t)size) || pwrite(descriptor, bytes, size, 0) != (ssize_t)size)
        report("cannot write", path);
    return path;
}

bool accepted(tg_status status, const char *message)
{
    if (status == TG_ERR_INTERNAL || (status != TG_OK && !*message))
        report("an error that names no fault of the input", message);
    return status == TG_OK;
}

bool graph_is_sound(const tg_graph *g)
{
    return accepted(tg_graph_status(g), tg_graph_error(g));
}

void read_elements(const tg_buffer *array)
{
    size_t size = tg_buffer_bytes(array);
    const volatile uint8_t *bytes = array->data;
    for (size_t i = 0; i < size; i++)
        if (bytes[i] > 1 && array->dtype == TG_BOOL)
            report("a bool", "it is neither 0 nor 1");
}

void load_array(tg_status load(tg_buffer *buffer, const char *path, tg_error *error),
                const uint8_t *bytes, size_t size)
{
    tg_buffer array;
    tg_error error;
    if (!accepted(load(&array, file_holding(bytes, size), &error), error.message))
        return;
    read_elements(&array);
    free(array.data);
}

static void reload(const char *text)
{
    tg_graph *g = tg_graph_new(NULL);
    if (tg_load_text(g, text, strlen(text)) == TG_ERR_FORMAT)
        report("printed text does not load", tg_graph_error(g));
    graph_is_sound(g);
    tg_graph_free(g);
}

void print_and_compile(tg_graph *g)
{
    char *text = tg_dump(g, TG_DUMP_IR, "input", NULL);
    if (graph_is_sound(g) && !strstr(text, "data=...")) /* a dump leaves out large constants */
        reload(text);
    free(text);
    free(tg_dump(g, TG_DUMP_IR, "schedule", NULL));
    graph_is_sound(g);
}
