/* A tensor as text for people: its type, then its elements in nested brackets and even columns. */
#include "api/handle.h"
#include "api/realize.h"
#include "ir/element.h"
#include "support/numbers.h"
#include "support/text.h"
#include "tgraph/tensor.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

/* Past MOST_SHOWN_WHOLE elements, each long axis shows EDGE at either end. */
enum { MOST_SHOWN_WHOLE = 1000, EDGE = 3, LONGEST_ELEMENT = 64 };

typedef struct {
    tg_tensor *tensor;
    const tg_value *value;
    tg_text text;
    bool abridges;
    int width;
} printer;

/* The sign of a NaN means nothing, and differs between machines. */
static double plain(double real)
{
    return isnan(real) ? NAN : real;
}

static int spell(char text[LONGEST_ELEMENT], const tg_value *value, int64_t position)
{
    tg_dtype dtype = value->type->dtype;
    if (dtype == TG_I64)
        return snprintf(text, LONGEST_ELEMENT, "%" PRId64,
                        ((const int64_t *)value->bytes)[position]);
    if (dtype == TG_U64)
        return snprintf(text, LONGEST_ELEMENT, "%" PRIu64,
                        ((const uint64_t *)value->bytes)[position]);

    double real = plain(tg_element_get(dtype, value->bytes, position));
    if (dtype == TG_BOOL)
        return snprintf(text, LONGEST_ELEMENT, "%s", real != 0 ? "true" : "false");
    if (!tg_dtype_is(dtype, TG_COMPLEX))
        return snprintf(text, LONGEST_ELEMENT, tg_dtype_is(dtype, TG_FLOAT) ? "%g" : "%.0f", real);
    double imaginary =
        tg_element_get(dtype == TG_C64 ? TG_F32 : TG_F64, value->bytes, 2 * position + 1);
    return snprintf(text, LONGEST_ELEMENT, "%g%+gi", real, plain(imaginary));
}

static void add_separator(printer *p, int axis)
{
    int inner_axes = p->value->type->shape.count - 1 - axis;
    if (inner_axes)
        tg_text_add(&p->text, ",\n%s%*s", inner_axes > 1 ? "\n" : "", axis + 1, "");
    else
        tg_text_add(&p->text, ", ");
}

/* `block` numbers the blocks that span the axes from `axis` on. */
static void add_block(printer *p, int axis, int64_t block)
{
    const tg_shape *shape = &p->value->type->shape;
    if (axis == shape->count) {
        char element[LONGEST_ELEMENT];
        p->width = (int)tg_greater(p->width, spell(element, p->value, block));
        tg_text_add(&p->text, "%*s", p->width, element);
        return;
    }

    int64_t length = shape->at[axis];
    tg_text_add(&p->text, "[");
    for (int64_t i = 0; i < length; i++) {
        if (i)
            add_separator(p, axis);
        if (p->abridges && i == EDGE && length > 2 * EDGE) {
            tg_text_add(&p->text, "...");
            i = length - EDGE - 1;
        } else {
            add_block(p, axis + 1, block * length + i);
        }
    }
    tg_text_add(&p->text, "]");
}

static void print(void *data)
{
    printer *p = data;
    const tg_type *type = p->value->type;
    size_t count = tg_value_size(p->value) / tg_dtype_size(type->dtype);
    p->abridges = count > MOST_SHOWN_WHOLE;

    /* A first round finds the width of the columns. */
    tg_arena *arena = &p->tensor->graph->printed;
    p->text = (tg_text){arena};
    if (count)
        add_block(p, 0, 0);

    p->text = (tg_text){arena};
    tg_text_add(&p->text, "%s[", tg_dtype_name(type->dtype));
    for (int axis = 0; axis < type->shape.count; axis++)
        tg_text_add(&p->text, "%s%" PRId64, axis ? "," : "", type->shape.at[axis]);
    tg_text_add(&p->text, "]%s", count && type->shape.count > 1 ? "\n" : " ");
    if (count)
        add_block(p, 0, 0);
    else
        tg_text_add(&p->text, "[]");
}

const char *tg_to_string(tg_tensor *x)
{
    if (tg_realize_for("to_string", &x, 1))
        return NULL;
    tg_arena_free(&x->graph->printed);
    printer p = {x, x->value};
    return tg_graph_try(x->graph, "to_string", print, &p) ? NULL : tg_text_string(&p.text);
}
