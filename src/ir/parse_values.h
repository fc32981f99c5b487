/* The parts of the text form below statements: lengths, types and the data of constants. */
#ifndef TG_IR_PARSE_VALUES_H
#define TG_IR_PARSE_VALUES_H

#include "ir/scanner.h"
#include "support/blob.h"

/* Regions and parentheses together. */
typedef struct {
    tg_scanner scanner;
    tg_ir *ir;
    tg_map dims; /* from a name to its tg_dim */
    int depth;
} tg_reader;

/* Goes one level deeper, or fails past the limit. The caller decrements `depth` afterwards. */
void tg_read_deeper(tg_reader *r);

int64_t tg_read_integer(tg_reader *r);
tg_dim tg_read_dim(tg_reader *r);
tg_ints tg_read_dims(tg_reader *r);
const tg_type *tg_read_type(tg_reader *r);

/* The blob belongs to the context. */
tg_blob *tg_read_data(tg_reader *r, const tg_type *type);

#endif
