#include "tgraph/dim.h"

#include "api/check.h"
#include "api/graph.h"
#include "support/numbers.h"

#include <inttypes.h>
#include <string.h>

typedef struct {
    tg_range range;
    tg_dim dim;
} symbol;

static const symbol *find_symbol(const tg_graph *g, const char *name)
{
    return g && name ? tg_map_find(&g->symbols, name, strlen(name)) : NULL;
}

tg_dim tg_declare_symbol(tg_graph *g, const char *name, tg_range range)
{
    tg_check_name(name);
    if (range.min < 0 || range.min > range.max || range.min >= TG_DIM_LIMIT)
        tg_fail(TG_ERR_ARG, "\"%s\" cannot be a length from %" PRId64 " to %" PRId64, name,
                range.min, range.max);
    range.max = tg_lesser(range.max, TG_DIM_LIMIT);

    const symbol *known = find_symbol(g, name);
    if (known && (known->range.min != range.min || known->range.max != range.max))
        tg_fail(TG_ERR_ARG, "\"%s\" already has other bounds", name);
    if (known)
        return known->dim;

    symbol *added = TG_NEW(&g->arena, symbol, 1);
    *added = (symbol){range, tg_expr_symbol(&g->ir, name, range)};
    tg_map_set(&g->arena, &g->symbols, name, strlen(name), added);
    return added->dim;
}

typedef struct {
    tg_graph *graph;
    const char *name;
    symbol wanted;
} declaration;

static void declare(void *data)
{
    declaration *call = data;
    call->wanted.dim = tg_declare_symbol(call->graph, call->name, call->wanted.range);
}

tg_dim tg_bounded_symbol(tg_graph *g, const char *name, int64_t min, int64_t max)
{
    declaration call = {g, name, {.range = {min, max}}};
    tg_graph_try(g, "symbol", declare, &call);
    return call.wanted.dim;
}

tg_dim tg_symbol(tg_graph *g, const char *name)
{
    const symbol *known = find_symbol(g, name);
    tg_range range = known ? known->range : (tg_range){0, TG_DIM_LIMIT};
    return tg_bounded_symbol(g, name, range.min, range.max);
}

typedef tg_dim operation(tg_ir *ir, tg_dim a, tg_dim b);

typedef struct {
    tg_graph *graph;
    operation *operate;
    tg_dim a, b, result;
} calculation;

static void run_calculation(void *data)
{
    calculation *call = data;
    tg_ir *ir = &call->graph->ir;
    tg_check_dim(ir, call->a);
    tg_check_dim(ir, call->b);
    call->result = call->operate(ir, call->a, call->b);
}

static tg_dim calculate(tg_graph *g, const char *name, operation *operate, tg_dim a, tg_dim b)
{
    calculation call = {g, operate, a, b};
    tg_graph_try(g, name, run_calculation, &call);
    return call.result;
}

static tg_dim as_divisor(tg_ir *ir, tg_dim unused, tg_dim divisor)
{
    (void)unused;
    tg_range range = tg_expr_range(ir, divisor);
    if (range.min < 0 || range.max < 1)
        tg_fail(TG_ERR_ARG, "the divisor %s is not known to be positive",
                tg_expr_text(ir, divisor));
    return divisor;
}

static tg_dim divide(tg_graph *g, const char *name, operation *operate, tg_dim a, tg_dim b)
{
    return calculate(g, name, operate, a, calculate(g, name, as_divisor, a, b));
}

#define DEFINE(name, how)                                  \
    tg_dim tg_dim_##name(tg_graph *g, tg_dim a, tg_dim b)  \
    {                                                      \
        return how(g, "dim_" #name, tg_expr_##name, a, b); \
    }

DEFINE(add, calculate)
DEFINE(sub, calculate)
DEFINE(mul, calculate)
DEFINE(min, calculate)
DEFINE(max, calculate)
DEFINE(div, divide)
DEFINE(ceil_div, divide)
DEFINE(mod, divide)

bool tg_dim_is_number(tg_dim dim)
{
    return tg_is_number(dim);
}

static tg_dim bound(tg_ir *ir, tg_dim dim, tg_dim is_upper)
{
    tg_range range = tg_expr_range(ir, dim);
    return is_upper ? range.max : range.min;
}

int64_t tg_dim_lower_bound(tg_graph *g, tg_dim dim)
{
    return calculate(g, "dim_lower_bound", bound, dim, false);
}

int64_t tg_dim_upper_bound(tg_graph *g, tg_dim dim)
{
    return calculate(g, "dim_upper_bound", bound, dim, true);
}

typedef struct {
    tg_graph *graph;
    tg_dim dim;
    const char *text;
} spelling;

static void spell(void *data)
{
    spelling *call = data;
    tg_graph *g = call->graph;
    tg_check_dim(&g->ir, call->dim);
    call->text = tg_map_find(&g->dim_texts, &call->dim, sizeof call->dim);
    if (!call->text) {
        call->text = tg_format(&g->arena, "%s", tg_expr_text(&g->ir, call->dim));
        tg_map_set(&g->arena, &g->dim_texts, &call->dim, sizeof call->dim, call->text);
    }
}

const char *tg_dim_text(tg_graph *g, tg_dim dim)
{
    spelling call = {g, dim};
    return tg_graph_try(g, "dim_text", spell, &call) ? NULL : call.text;
}
