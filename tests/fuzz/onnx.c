#include "target.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    tg_graph *g = tg_graph_new(&(tg_graph_options){.threads = 1});
    tg_load_onnx(g, bytes, size, NULL);
    if (graph_is_sound(g))
        print_and_compile(g);
    else
        load_array(tg_buffer_load_onnx, bytes, size);
    tg_graph_free(g);
    return 0;
}
