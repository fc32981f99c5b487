#include "target.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    tg_graph *g = tg_graph_new(&(tg_graph_options){.threads = 1});
    tg_load_text(g, (const char *)bytes, size);
    if (graph_is_sound(g))
        print_and_compile(g);
    tg_graph_free(g);
    return 0;
}
