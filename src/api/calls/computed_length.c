/* Lengths that come from the data. */
#include "api/check.h"
#include "api/extract.h"
#include "api/handle.h"
#include "api/record.h"
#include "ir/build.h"
#include "support/numbers.h"
#include "tgraph/tensor.h"

#include <inttypes.h>
#include <string.h>

static const tg_node *build_integer(tg_ir *ir, const tg_node **in, const tg_call *call)
{
    (void)call;
    tg_check_family(in[0]->type->dtype, TG_INTEGER);
    if (tg_expr_product(ir, &in[0]->type->shape) != 1)
        tg_fail(TG_ERR_SHAPE, "a length must be one element");
    return tg_ir_cast(ir, tg_ir_reshape(ir, in[0], TG_SCALAR_SHAPE), TG_I64);
}

typedef struct {
    tg_graph *g;
    tg_tensor *integer;
    const char *name;
    tg_dim bound, length;
    tg_ir scratch;
} request;

static void extract_alone(void *data)
{
    request *r = data;
    tg_values roots = {&r->integer->value, 1};
    tg_history history = {};
    tg_history_walk(&history, &r->scratch.arena, &r->g->values, roots);
    tg_extract_history(&r->scratch, r->g, &history, roots);

    /* A graph with inputs is meant for a program, whose every run draws its own length. Lazy
     * tensors need theirs now, and then the key must stay the one that gave it. */
    TG_EACH (value, history.order) {
        if ((*value)->is_fresh_key && r->g->inputs.list.count)
            tg_fail(TG_ERR_ARG, "it depends on a key that each run draws");
        (*value)->is_fresh_key = false;
    }
}

static void read_now(request *r, int64_t most)
{
    const int64_t *length = tg_data(r->integer);
    if (!length)
        return;
    if (*length < 0 || *length > most || !tg_is_number(*length))
        tg_fail(TG_ERR_RANGE, "%s is %" PRId64 ", outside 0..%" PRId64, r->name, *length, most);
    r->length = *length;
}

static void compute(void *data)
{
    request *r = data;
    tg_graph *g = r->g;
    tg_check_name(r->name);
    tg_check_dim(&g->ir, r->bound);
    int64_t most = r->bound == TG_NO_BOUND ? TG_DIM_LIMIT : tg_expr_range(&g->ir, r->bound).max;
    if (most < 0)
        tg_fail(TG_ERR_ARG, "the bound %s is negative", tg_expr_text(&g->ir, r->bound));
    tg_status alone = tg_try(NULL, extract_alone, r);
    if (alone == TG_OK || alone == TG_ERR_RANGE) {
        read_now(r, most);
        return;
    }
    if (g->body_depth)
        tg_fail(TG_ERR_UNSUPPORTED, "%s would be computed inside a branch or loop", r->name);
    if (tg_map_find(&g->symbols, r->name, strlen(r->name)))
        tg_fail(TG_ERR_ARG, "there is already a dimension \"%s\"", r->name);

    /* A range of one value would make it a number. */
    tg_dim symbol = tg_declare_symbol(g, r->name, (tg_range){0, tg_greater(most, 1)});
    tg_tensor *length = TG_RECORD("computed_length", tg_build_op, TG_OPERANDS(r->integer),
                                  .op = TG_OP_LENGTH, .args = &(tg_length_attrs){symbol, r->bound});
    if (!length)
        return;
    TG_PUSH(&g->arena, g->lengths, length->value);
    tg_value_retain(length->value);
    tg_release(length);
    r->length = symbol;
}

tg_dim tg_computed_length(tg_tensor *x, const char *name, tg_dim bound)
{
    request r = {tg_graph_of(x), TG_RECORD("computed_length", build_integer, TG_OPERANDS(x)), name,
                 bound};
    tg_graph_try(r.g, "computed_length", compute, &r);
    tg_ir_free(&r.scratch);
    tg_release(r.integer);
    return r.length;
}
