#include "maker.h"

#include "guarded.h"
#include "ir/fields.h"
#include "ir/transfer.h"
#include "ir/walk.h"

int64_t choose(maker *m, int64_t least, int64_t most)
{
    return next_choice(m->choices, least, most);
}

bool chance(maker *m, int percent)
{
    return choose(m, 0, 99) >= 100 - percent;
}

tg_dim any_length(maker *m)
{
    tg_dim symbol = m->runs->symbols[choose(m, 0, GIVEN_SYMBOLS - 1)];
    tg_dim length = ONE_OF(m, tg_dim, 1, 1, 2, 2, 3, 3, 4, 4, 5, 6, 7, 8, 8, 9, 12, 16, 17, 33);
    if (chance(m, m->is_large ? 50 : 4))
        length = choose(m, 18, 130);
    if (chance(m, 30) && symbol)
        return chance(m, 15) ? tg_expr_mul_add(m->ir, symbol, choose(m, 1, 2), 1) : symbol;
    return chance(m, 1) ? 0 : length;
}

tg_shape any_shape(maker *m, int rank)
{
    tg_shape shape = {};
    while (shape.count < rank)
        tg_ints_push(&shape, any_length(m));
    return shape;
}

/* Half of the time the first that is common. */
tg_dtype any_dtype(maker *m, unsigned families)
{
    tg_dtype dtype = (tg_dtype)choose(m, 0, TG_DTYPE_COUNT - 1);
    if (!chance(m, 50))
        dtype = families & TG_FLOAT ? TG_F32 : TG_I32;
    while (!tg_dtype_is(dtype, families))
        dtype = (tg_dtype)((dtype + 1) % TG_DTYPE_COUNT);
    return dtype;
}

tg_op any_combiner(maker *m, tg_dtype dtype)
{
    tg_op op =
        ONE_OF(m, tg_op, TG_OP_ADD, TG_OP_ADD, TG_OP_ADD, TG_OP_MAXIMUM, TG_OP_MINIMUM, TG_OP_MUL);
    if (tg_dtype_is(dtype, tg_op_dtypes(op)))
        return op;
    return dtype == TG_BOOL ? TG_OP_MAXIMUM : TG_OP_ADD;
}

int any_axis(maker *m, const tg_node *x)
{
    if (!tg_node_rank(x))
        tg_fail(TG_ERR_SHAPE, "a scalar has no axis");
    return (int)choose(m, 0, tg_node_rank(x) - 1);
}

tg_axes some_axes(maker *m, int rank, int percent)
{
    tg_axes axes = {};
    for (int axis = 0; axis < rank; axis++)
        if (chance(m, percent))
            tg_ints_push(&axes, axis);
    return axes;
}

tg_axes any_order(maker *m, int rank)
{
    tg_axes order = tg_ints_span(0, rank);
    for (int i = 0; i < rank; i++) {
        int64_t other = choose(m, i, rank - 1), moved = order.at[i];
        order.at[i] = order.at[other];
        order.at[other] = moved;
    }
    return order;
}

tg_dim value_in_run(void *run, const tg_atom *symbol)
{
    const valuation *known = run;
    int which = 0;
    while (known->symbols[which] != symbol->alone)
        which++;
    return known->values[which];
}

const tg_type *type_in_run(tg_ir *ir, const valuation *run, const tg_type *type)
{
    return tg_transfer_type(&(tg_transfer){ir, ir, value_in_run, (void *)run}, type);
}

static void limit_size(maker *m, const tg_shape *shape, int64_t most)
{
    tg_dim count = tg_expr_product(m->ir, shape);
    for (int run = 0; run < RUNS; run++)
        if (tg_expr_evaluate(m->ir, count, value_in_run, &m->runs[run]) > most)
            tg_fail(TG_ERR_SHAPE, "too large");
}

static void limit_work(maker *m, const tg_node *node)
{
    if (!node->type)
        return;
    tg_shape products = shape_of(node);
    limit_size(m, &products, m->most_elements);
    if (node->op != TG_OP_DOT && node->op != TG_OP_CONV)
        return;
    tg_axes summed =
        node->op == TG_OP_DOT ? node->attrs->dot.rhs_contract : tg_ints_span(1, tg_node_rank(node));
    tg_shape depth = tg_ints_pick(&node->in[1]->type->shape, &summed);
    tg_ints_push(&products, tg_expr_product(m->ir, &depth));
    limit_size(m, &products, m->most_products);
}

static tg_axes possible_axes(maker *m, const tg_shape *shape, bool is_constant)
{
    tg_dim computed = m->runs->symbols[COMPUTED_SYMBOL];
    tg_axes axes = {};
    for (int axis = 0; axis < shape->count; axis++)
        if (tg_is_number(shape->at[axis]) ||
            (!is_constant && !(computed && tg_expr_uses(m->ir, shape->at[axis], computed))))
            tg_ints_push(&axes, axis);
    return axes;
}

static const tg_type *limited_type(maker *m, tg_dtype dtype, tg_shape shape)
{
    const tg_type *type = tg_ir_type(m->ir, dtype, &shape);
    for (int run = 0; run < RUNS; run++)
        limit_size(m, &type_in_run(m->ir, &m->runs[run], type)->shape, m->most_elements);
    return type;
}

const tg_node *new_placeholder(maker *m, const tg_type *type)
{
    TG_PUSH(&m->ir->arena, m->sources, (data_source){});
    return tg_ir_param(m->ir, m->sources.count - 1, type);
}

const tg_node *input_of(maker *m, tg_dtype dtype, tg_shape shape, data_source source)
{
    tg_axes axes = possible_axes(m, &shape, false);
    const tg_node *input = new_placeholder(m, limited_type(m, dtype, tg_ints_pick(&shape, &axes)));
    m->sources.at[input->attrs->param.index] = source;
    return tg_ir_broadcast(m->ir, input, shape, axes);
}

const tg_node *constant_of(maker *m, tg_dtype dtype, tg_shape shape, data_source source)
{
    tg_axes axes = possible_axes(m, &shape, true);
    const tg_type *type = limited_type(m, dtype, tg_ints_pick(&shape, &axes));
    tg_blob *data = make_data(m->ir, type, source);
    if (data->size > TG_SMALL_BLOB_BYTES) { /* so the node will not copy it */
        void *bytes = guarded_copy(&m->ir->arena, data, GUARD_END, READ_ONLY);
        data = tg_blob_defer(&m->ir->arena, tg_blob_wrap(bytes, data->size, NULL, NULL));
    }
    return tg_ir_broadcast(m->ir, tg_ir_constant(m->ir, type, data), shape, axes);
}

data_source plain_data(maker *m)
{
    return (data_source){DATA_PLAIN, choose(m, 0, 1 << 20)};
}

data_source any_data(maker *m)
{
    data_source source = plain_data(m);
    source.kind = ONE_OF(m, data_kind, DATA_PLAIN, DATA_PLAIN, DATA_PLAIN, DATA_PLAIN, DATA_WHOLE,
                         DATA_WIDE, DATA_SPECIAL, DATA_OUTLIERS, DATA_HOLES, DATA_COUNTS);
    return source;
}

const tg_node *new_input(maker *m, tg_dtype dtype, tg_shape shape)
{
    return input_of(m, dtype, shape, any_data(m));
}

const tg_node *new_leaf(maker *m, tg_dtype dtype, tg_shape shape)
{
    return chance(m, 30) ? constant_of(m, dtype, shape, any_data(m)) : new_input(m, dtype, shape);
}

const tg_node *new_weights(maker *m, tg_dtype dtype, tg_shape shape)
{
    return chance(m, 50) ? constant_of(m, dtype, shape, plain_data(m)) : new_leaf(m, dtype, shape);
}

const tg_node *new_broadcast_leaf(maker *m, tg_dtype dtype, tg_shape shape)
{
    tg_axes repeated = some_axes(m, shape.count, 35), axes = tg_axes_other(&repeated, shape.count);
    return tg_ir_broadcast(m->ir, new_leaf(m, dtype, tg_ints_pick(&shape, &axes)), shape, axes);
}

const tg_node *partner_for(maker *m, const tg_node *x)
{
    TG_EACH (value, m->values)
        if ((*value)->type == x->type && chance(m, *value == x ? 10 : 40))
            return *value;
    return new_broadcast_leaf(m, dtype_of(x), shape_of(x));
}

const tg_node *in_family(maker *m, const tg_node *x, unsigned families)
{
    return tg_dtype_is(dtype_of(x), families) ? x : tg_ir_cast(m->ir, x, any_dtype(m, families));
}

const tg_node *with_rank(maker *m, const tg_node *x, int least, int most)
{
    tg_shape shape = shape_of(x);
    for (; shape.count > most; shape.count--)
        shape.at[shape.count - 2] =
            tg_expr_mul(m->ir, shape.at[shape.count - 2], shape.at[shape.count - 1]);
    if (shape.count >= least)
        return tg_ir_reshape(m->ir, x, shape);

    tg_shape added = {};
    while (added.count + shape.count < least)
        tg_ints_push(&added, choose(m, 1, 3));
    shape = tg_ints_join(&added, &shape);
    if (!chance(m, 40))
        return new_input(m, dtype_of(x), shape);
    return tg_ir_broadcast(m->ir, x, shape, tg_ints_span(added.count, least));
}

void find_params(tg_ir *ir, tg_nodes *params, tg_nodes results)
{
    tg_order known = tg_order_of(ir, *params), order = tg_order_of(ir, results);
    TG_EACH (node, order)
        if ((*node)->op == TG_OP_PARAM && tg_position(&known, *node) < 0)
            TG_PUSH(&ir->arena, *params, *node);
}

const tg_region *close_over(tg_ir *ir, tg_nodes params, tg_nodes results)
{
    tg_map copies = {};
    tg_region region = {};
    TG_EACH (param, params) {
        const tg_node *renumbered = tg_ir_param(ir, region.params.count, (*param)->type);
        TG_PUSH(&ir->arena, region.params, renumbered);
        tg_map_put(&ir->arena, &copies, *param, renumbered);
    }
    tg_order order = tg_order_of(ir, results);
    TG_EACH (node, order) {
        const tg_node **in = TG_NEW(&ir->arena, const tg_node *, (*node)->in_count);
        for (int i = 0; i < (*node)->in_count; i++)
            in[i] = tg_map_get(&copies, (*node)->in[i]);
        if ((*node)->op != TG_OP_PARAM)
            tg_map_put(&ir->arena, &copies, *node, tg_ir_with_inputs(ir, *node, in));
    }
    TG_EACH (result, results)
        TG_PUSH(&ir->arena, region.results, tg_map_get(&copies, *result));
    return tg_ir_region(ir, region.params, region.results);
}

typedef struct {
    maker *m;
    step *make;
    const tg_node *value;
} attempt;

static void make_and_check(void *data)
{
    attempt *a = data;
    maker *m = a->m;
    a->value = a->make(m, a->value);
    tg_nodes roots = {}, params = {};
    TG_PUSH(&m->ir->arena, roots, a->value);
    TG_EACH (output, m->outputs)
        TG_PUSH(&m->ir->arena, roots, *output);
    tg_order order = tg_order_of(m->ir, roots);
    TG_EACH (node, order)
        limit_work(m, *node);

    /* The first run must meet every requirement. The other may show that a broken one is caught. */
    find_params(m->ir, &params, roots);
    tg_transfer_region(&(tg_transfer){m->ir, m->ir, value_in_run, m->runs},
                       close_over(m->ir, params, roots));
}

static int total_weight(const weighted_step *steps)
{
    int total = 0;
    for (; steps->weight; steps++)
        total += steps->weight;
    return total;
}

const tg_node *grow_by(maker *m, const weighted_step *steps, const tg_node *x)
{
    for (int64_t rest = choose(m, 0, total_weight(steps) - 1); rest >= steps->weight; steps++)
        rest -= steps->weight;
    maker before = *m;
    attempt a = {m, steps->make, x};
    tg_error error;
    if (!tg_try(&error, make_and_check, &a)) {
        TG_PUSH(&m->ir->arena, m->values, a.value);
        return a.value;
    }
    if (error.status == TG_ERR_INTERNAL || error.status == TG_ERR_MEMORY)
        tg_fail(error.status, "%s", error.message);
    *m = before;
    return x;
}

const tg_node *grow(maker *m, const tg_node *x)
{
    enum { ATTEMPTS = 3 };
    const tg_node *y = x;
    for (int i = 0; i < ATTEMPTS && y == x; i++)
        y = grow_by(m,
                    ONE_OF(m, const weighted_step *, elementwise_steps, elementwise_steps,
                           elementwise_steps, elementwise_steps, elementwise_steps, view_steps,
                           view_steps, view_steps, view_steps, sum_steps, sum_steps, sum_steps,
                           indexing_steps, indexing_steps, layer_steps, image_steps, spelled_steps,
                           control_steps),
                    x);
    return y;
}
