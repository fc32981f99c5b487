#include "ir/interpret/control.h"

typedef struct {
    const tg_node *node;
    const tg_array *out, *in;
    tg_region_evaluator regions;
    tg_array *arguments; /* the carried ones lie in `out` */
    tg_arena trip;
} loop;

static bool is_true(const tg_array *scalar)
{
    return *(const char *)tg_array_first(scalar);
}

static tg_array row_of(const tg_array *x, int64_t row)
{
    tg_axes rest = tg_ints_span(1, x->shape.count);
    return (tg_array){x->dtype, tg_ints_pick(&x->shape, &rest), tg_ints_pick(&x->strides, &rest),
                      x->blob, x->offset + row * x->strides.at[0]};
}

static tg_array *evaluate(loop *l, const tg_region *region)
{
    return l->regions.evaluate(l->regions.data, &l->trip, region, l->arguments);
}

/* By way of copies, since the next values may be views of the present ones. */
static void carry(loop *l, const tg_array *next, int count)
{
    tg_array *copies = TG_NEW(&l->trip, tg_array, count);
    for (int i = 0; i < count; i++) {
        copies[i] = tg_array_new(&l->trip, next[i].dtype, &next[i].shape);
        tg_array_copy(&copies[i], &next[i]);
    }
    for (int i = 0; i < count; i++) {
        tg_array_copy(&l->out[i], &copies[i]);
        l->arguments[i] = l->out[i];
    }
    tg_arena_free(&l->trip);
}

static void run_while(loop *l)
{
    const tg_loop_attrs *attrs = &l->node->attrs->loop;
    carry(l, l->in, attrs->body->results.count);
    while (is_true(evaluate(l, attrs->condition)))
        carry(l, evaluate(l, attrs->body), attrs->body->results.count);
}

static void run_scan(loop *l, int64_t steps)
{
    const tg_scan_attrs *scan = &l->node->attrs->scan;
    carry(l, l->in, scan->carried);
    for (int64_t step = 0; step < steps; step++) {
        int64_t row = scan->reverse ? steps - 1 - step : step;
        for (int i = scan->carried; i < scan->carried + scan->sliced; i++)
            l->arguments[i] = row_of(&l->in[i], row);
        const tg_array *results = evaluate(l, scan->body);
        for (int i = scan->carried; i < scan->body->results.count; i++) {
            tg_array place = row_of(&l->out[i], row);
            tg_array_copy(&place, &results[i]);
        }
        carry(l, results, scan->carried);
    }
}

static void run_cond(loop *l)
{
    const tg_cond_attrs *cond = &l->node->attrs->cond;
    const tg_region *branch = is_true(l->arguments++) ? cond->if_true : cond->if_false;
    const tg_array *results = evaluate(l, branch);
    for (int i = 0; i < branch->results.count; i++)
        tg_array_copy(&l->out[i], &results[i]);
}

static void end_trip(void *data)
{
    tg_arena_free(&((loop *)data)->trip);
}

void tg_compute_control(tg_arena *arena, const tg_node *node, const tg_array *out,
                        const tg_array *in, int64_t steps, tg_region_evaluator regions)
{
    loop *l = TG_NEW(arena, loop, 1);
    *l = (loop){node, out, in, regions,
                tg_arena_copy(arena, in, (size_t)node->in_count * sizeof *in)};
    tg_arena_defer(arena, end_trip, l);
    if (node->op == TG_OP_COND)
        run_cond(l);
    else if (node->op == TG_OP_WHILE)
        run_while(l);
    else
        run_scan(l, steps);
}
