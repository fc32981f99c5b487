#include "api/data/strided.h"

#include <string.h>

tg_ints tg_column_major_strides(const tg_shape *shape)
{
    tg_ints strides = tg_ints_filled(shape->count, 1);
    for (int i = 1; i < shape->count; i++)
        strides.at[i] = strides.at[i - 1] * shape->at[i - 1];
    return strides;
}

void tg_copy_strided(const tg_type *type, void *to, const tg_ints *to_strides, const void *from,
                     const tg_ints *from_strides)
{
    if (tg_ints_find(&type->shape, 0) >= 0)
        return;

    /* The last axes that are dense on both sides move as one run. */
    const int64_t *lengths = type->shape.at;
    int64_t size = (int64_t)tg_dtype_size(type->dtype), run = 1;
    int outer = type->shape.count;
    while (outer && to_strides->at[outer - 1] == run && from_strides->at[outer - 1] == run)
        run *= lengths[--outer];

    int64_t position[TG_MAX_RANK] = {}, written = 0, read = 0;
    for (;;) {
        memcpy((char *)to + written * size, (const char *)from + read * size, (size_t)(run * size));
        int axis = outer - 1;
        for (; axis >= 0 && position[axis] == lengths[axis] - 1; axis--) {
            written -= position[axis] * to_strides->at[axis];
            read -= position[axis] * from_strides->at[axis];
            position[axis] = 0;
        }
        if (axis < 0)
            return;
        position[axis]++;
        written += to_strides->at[axis];
        read += from_strides->at[axis];
    }
}
