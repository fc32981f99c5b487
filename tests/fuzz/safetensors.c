#include "target.h"

#include "tgraph/tensor.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    tg_graph *g = tg_graph_new(NULL);
    const tg_safetensors *file = tg_open_safetensors(g, file_holding(bytes, size), NULL);
    graph_is_sound(g);
    tg_safetensors_metadata(file, "format");
    for (int i = 0; i < tg_safetensors_count(file); i++) {
        tg_tensor *x = tg_safetensors_tensor(file, tg_safetensors_name(file, i));
        if (graph_is_sound(g))
            read_elements(&(tg_buffer){(void *)tg_data(x), tg_dtype_of(x), tg_shape_of(x)});
        tg_graph_clear_error(g);
    }
    tg_graph_free(g);
    return 0;
}
