#include "passes/bulges.h"

#include "passes/estimate.h"
#include "passes/schedule/stage.h"

#include <math.h>

/* A bulge's first buffer is more than a shared cache holds, and these multiples of each of its
 * operands and of the last buffer. */
static const double LARGE_BYTES = 8 << 20, SWELLING = 4, SHRINKING = 8;

/* A symbol is taken to be this, if it can be. */
static const double LONG = 1 << 14;

typedef struct {
    TG_VEC(int) readers; /* the positions of buffers */
    bool escapes;        /* something else reads it too */
    bool is_taken;
} usage;

typedef struct {
    tg_ir *ir;
    const tg_order *order;
    usage *usages;
} finder;

static double bytes_when_long(const tg_ir *ir, const tg_node *node)
{
    return (double)tg_dtype_size(node->type->dtype) * tg_elements_at(ir, &node->type->shape, LONG);
}

static bool swells(const tg_ir *ir, const tg_node *buffer, tg_nodes operands)
{
    double bytes = bytes_when_long(ir, buffer);
    TG_EACH (operand, operands)
        if (bytes < SWELLING * bytes_when_long(ir, *operand))
            return false;
    return bytes > LARGE_BYTES;
}

/* Keeps the positions sorted. False if a kernel has no room for another. */
static bool include(tg_ints *members, int position)
{
    if (tg_ints_find(members, position) >= 0)
        return true;
    if (members->count == TG_MAX_STAGES)
        return false;
    int i = members->count++;
    for (; members->at[i - 1] > position; i--)
        members->at[i] = members->at[i - 1];
    members->at[i] = position;
    return true;
}

/* Follows the readers of `first` until they all meet in a small buffer. Empty if they do not. */
static tg_ints bulge_from(const finder *f, int first)
{
    double small = bytes_when_long(f->ir, f->order->at[first]) / SHRINKING;
    tg_ints members = TG_INTS(first);
    for (int i = 0; !f->usages[members.at[i]].is_taken; i++) {
        const usage *used = &f->usages[members.at[i]];
        double bytes = bytes_when_long(f->ir, f->order->at[members.at[i]]);
        if (bytes > 0 && bytes <= small && i == members.count - 1)
            return members;
        if (bytes == 0 || used->escapes || !used->readers.count)
            break;
        TG_EACH (reader, used->readers)
            if (!include(&members, *reader))
                return TG_NO_INTS;
    }
    return TG_NO_INTS;
}

static void find_usages(const finder *f, const tg_nodes *operands, tg_nodes results)
{
    TG_EACH (result, results)
        f->usages[tg_position(f->order, *result)].escapes = true;
    for (int position = 0; position < f->order->count; position++) {
        const tg_node *node = f->order->at[position];
        for (int i = 0; i < node->in_count && tg_op_is(node->op, TG_OPAQUE); i++)
            f->usages[tg_position(f->order, node->in[i])].escapes = true;
        TG_EACH (operand, operands[position])
            TG_PUSH(&f->ir->arena, f->usages[tg_position(f->order, *operand)].readers, position);
    }
}

const tg_nodes *tg_find_bulges(tg_ir *ir, const tg_order *order, const tg_nodes *operands,
                               tg_nodes results)
{
    finder f = {ir, order, TG_NEW(&ir->arena, usage, order->count)};
    find_usages(&f, operands, results);
    tg_nodes *bulges = TG_NEW(&ir->arena, tg_nodes, order->count);
    for (int first = 0; first < order->count; first++) {
        if (order->at[first]->op != TG_OP_BUFFER || !swells(ir, order->at[first], operands[first]))
            continue;
        tg_ints members = bulge_from(&f, first);
        for (int i = members.count - 1; i >= 0; i--) {
            f.usages[members.at[i]].is_taken = true;
            TG_PUSH(&ir->arena, bulges[members.at[members.count - 1]], order->at[members.at[i]]);
        }
    }
    return bulges;
}
