#include "reference.h"

#include "ir/element.h"
#include "ir/interpret.h"
#include "passes/passes.h"
#include "rounding.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

/* A few samples settle nearly every element. The rest are for results that rounding seldom flips.
 */
enum { MOST_SAMPLES = 200 };

static void interpret(void *data)
{
    reference *right = data;
    right->outputs =
        tg_interpret(right->ir, &right->ir->arena, &right->lowered, right->inputs, right->symbols);
}

reference reference_of(tg_ir *ir, const tg_module *module, tg_blob *const *inputs,
                       const int64_t *symbols)
{
    reference right = {ir, *module, inputs, symbols};
    right.lowered.body = tg_lower_modules(ir, NULL, module->body);
    tg_try(&right.error, interpret, &right);
    return right;
}

/* An element, or a part of a complex one, that differs from the interpreter's. */
typedef struct {
    int output;
    tg_dtype dtype;
    int64_t position;
} doubt;

typedef struct {
    const reference *right;
    void *const *outputs;
    tg_module disturbed;
    TG_VEC(doubt) doubts;
} inquiry;

static double value_at(const doubt *d, const void *elements)
{
    return tg_element_get(d->dtype, elements, d->position);
}

static bool is_same(const doubt *d, const char *a, const char *b)
{
    size_t size = tg_dtype_size(d->dtype), offset = (size_t)d->position * size;
    return !memcmp(a + offset, b + offset, size) ||
           (isnan(value_at(d, a)) && isnan(value_at(d, b)));
}

static bool is_explained(const doubt *d, const void *got, const void *want, const void *sample)
{
    if (is_same(d, sample, want))
        return false;
    /* An integer that rounding can change may have wrapped since, and be anything. */
    if (is_same(d, sample, got) || !tg_dtype_is(d->dtype, TG_FLOAT))
        return true;
    double moved = fabs(value_at(d, sample) - value_at(d, want));
    return !isfinite(moved) || fabs(value_at(d, got) - value_at(d, want)) <= 2 * moved;
}

static void take_sample(tg_arena *arena, void *data)
{
    inquiry *q = data;
    const reference *right = q->right;
    tg_blob **sample = tg_interpret(right->ir, arena, &q->disturbed, right->inputs, right->symbols);
    int kept = 0;
    TG_EACH (d, q->doubts)
        if (!is_explained(d, q->outputs[d->output], right->outputs[d->output]->bytes,
                          sample[d->output]->bytes))
            q->doubts.at[kept++] = *d;
    q->doubts.count = kept;
}

void check_outputs(const reference *right, void *const *outputs)
{
    inquiry q = {right, outputs, right->lowered};
    tg_nodes results = right->lowered.body->results;
    for (int i = 0; i < results.count; i++) {
        const tg_blob *want = right->outputs[i];
        doubt d = {i, tg_dtype_part(results.at[i]->type->dtype)};
        for (; d.position < (int64_t)(want->size / tg_dtype_size(d.dtype)); d.position++)
            if (!is_same(&d, outputs[i], want->bytes))
                TG_PUSH(&right->ir->arena, q.doubts, d);
    }
    if (q.doubts.count)
        q.disturbed.body = with_random_rounding(right->ir, right->lowered.body);
    /* A sample fails if it has moved an index out of range, and then explains nothing. */
    for (int sample = 0; sample < MOST_SAMPLES && q.doubts.count; sample++) {
        begin_rounding_sample(sample);
        tg_try_in_arena(NULL, take_sample, &q);
    }
    const doubt *d = q.doubts.at;
    if (q.doubts.count)
        tg_fail(TG_ERR_INTERNAL, "output %d has %.17g at %" PRId64 ", not %.17g; %d are wrong",
                d->output, value_at(d, outputs[d->output]), d->position,
                value_at(d, right->outputs[d->output]->bytes), q.doubts.count);
}
