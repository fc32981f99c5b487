#include "passes/raise/masks.h"

#include "ir/element.h"
#include "ir/interpret.h"

#include <math.h>

typedef struct {
    tg_ir *ir;
    const tg_node *source;
    int64_t queries, keys; /* both 0 unless the source ends in a whole matrix of the mask */
    tg_mask_pattern pattern;
} inspection;

/* Whether just the keys that lie more than `lead` after their query are hidden. */
static bool hides_after(inspection *job, const tg_blob *mask, int64_t lead)
{
    tg_dtype dtype = job->source->type->dtype;
    int64_t count = (int64_t)(mask->size / tg_dtype_size(dtype));
    int64_t keys = job->keys ? job->keys : count;
    job->pattern.is_infinite = true;
    for (int64_t start = 0; start < count; start += keys) {
        int64_t query = job->queries ? start / keys % job->queries : 0;
        for (int64_t key = 0; key < keys; key++) {
            double value = tg_element_get(dtype, mask->bytes, start + key);
            value = dtype == TG_BOOL && value != 0 ? -INFINITY : value;
            if (key - query > lead ? !tg_hides_key(value) : value != 0)
                return false;
            job->pattern.is_infinite &= value == 0 || isinf(value);
        }
    }
    return true;
}

static void inspect(tg_arena *scratch, void *data)
{
    inspection *job = data;
    const tg_blob *mask =
        tg_evaluate(job->ir, scratch, (tg_nodes){&job->source, 1}, (tg_bindings){})[0];
    tg_mask_pattern *pattern = &job->pattern;
    if (hides_after(job, mask, INT64_MAX))
        pattern->causal = TG_CAUSAL_NONE;
    else if (job->keys && hides_after(job, mask, 0))
        pattern->causal = TG_CAUSAL_TOP_LEFT;
    else if (job->keys > job->queries && hides_after(job, mask, job->keys - job->queries))
        pattern->causal = TG_CAUSAL_BOTTOM_RIGHT;
    else
        return;
    pattern->is_known = true;
}

static bool keeps_last_axes(const tg_node *broadcast)
{
    const tg_axes *axes = &broadcast->attrs->broadcast.axes;
    int rank = tg_node_rank(broadcast);
    for (int i = 1; i <= 2; i++)
        if (axes->count < 2 || axes->at[axes->count - i] != rank - i ||
            tg_node_length(broadcast->in[0], axes->count - i) !=
                tg_node_length(broadcast, rank - i))
            return false;
    return true;
}

static tg_mask_pattern learn_pattern(tg_raiser *r, const tg_node *mask)
{
    enum { MOST_ELEMENTS = 1 << 26 };
    inspection job = {r->ir, mask};
    bool is_whole = true;
    for (; job.source->op == TG_OP_BROADCAST; job.source = job.source->in[0])
        is_whole = is_whole && keeps_last_axes(job.source);
    const tg_constness *facts = tg_constness_of(&r->constants, job.source);
    if (!facts->is_constant || facts->peak > MOST_ELEMENTS)
        return job.pattern;
    if (is_whole) {
        job.queries = tg_node_length(mask, tg_node_rank(mask) - 2);
        job.keys = tg_node_length(mask, tg_node_rank(mask) - 1);
    }
    tg_error error;
    if (tg_try_in_arena(&error, inspect, &job))
        tg_fail(error.status, "while evaluating a mask: %s", error.message);
    return job.pattern;
}

tg_mask_pattern tg_mask_pattern_of(tg_raiser *r, const tg_node *mask)
{
    const tg_mask_pattern *known = tg_map_get(&r->masks, mask);
    if (known)
        return *known;
    tg_mask_pattern pattern = learn_pattern(r, mask);
    tg_map_put(&r->ir->arena, &r->masks, mask,
               tg_arena_copy(&r->ir->arena, &pattern, sizeof pattern));
    return pattern;
}
