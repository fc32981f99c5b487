#include "target.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    load_array(tg_buffer_load_npy, bytes, size);
    return 0;
}
