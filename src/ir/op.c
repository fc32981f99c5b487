#include "ir/op.h"

#include "ir/fields.h"

static const struct {
    const char *text;
    int input_count;
    unsigned traits, dtypes;
    const tg_fields *fields;
} ops[] = {
#define TG_OP(id, text, inputs, traits, dtypes, attributes, ...) \
    {text, inputs, traits, dtypes, &tg_##attributes##_fields},
#include "ir/ops.def"
};

const char *tg_op_text(tg_op op)
{
    return ops[op].text;
}

bool tg_op_is(tg_op op, unsigned traits)
{
    return ops[op].traits & traits;
}

int tg_op_input_count(tg_op op)
{
    return ops[op].input_count;
}

unsigned tg_op_dtypes(tg_op op)
{
    return ops[op].dtypes;
}

const tg_fields *tg_op_fields(tg_op op)
{
    return ops[op].fields;
}
