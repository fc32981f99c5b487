/* Copying elements between layouts of memory. Strides count elements, and may have any sign. */
#ifndef TG_API_DATA_STRIDED_H
#define TG_API_DATA_STRIDED_H

#include "ir/type.h"

/* For a shape of plain numbers. */
tg_ints tg_column_major_strides(const tg_shape *shape);

void tg_copy_strided(const tg_type *type, void *to, const tg_ints *to_strides, const void *from,
                     const tg_ints *from_strides);

#endif
