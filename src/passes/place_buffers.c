/* A walk forward learns what each value would cost to compute in place. A walk back learns how
 * its readers reach it, and stores it if they would repeat that cost or could not hold it. */
#include "passes/passes.h"

#include "ir/build.h"
#include "ir/walk.h"
#include "passes/axis_order.h"
#include "passes/estimate.h"
#include "passes/narrow_weights.h"
#include "passes/schedule/formula.h"

#include <math.h>

/* These bound the code of a stage, the recursion over it, and the depth of its indices. */
enum { MAX_STAGE_OPS = 192, MAX_DEPTH = 96, MAX_RESHAPES = 6 };

/* A value with several readers is computed by each, if it takes no more than this. */
enum { CHEAP_OPS = 6, INDEX_OPS = 64 };
static const double CHEAP_LOADS = 1.5;

typedef struct {
    double ops;    /* written out as a tree */
    double loads;  /* elements from memory, for each element of the value */
    bool reduces;  /* it is a long reduction, or an elementwise function of one */
    bool is_index; /* it is integer arithmetic on positions */
} cost;

typedef struct {
    int ops;
    bool reduces;
} stage;

/* How readers get to a value from the buffers that they compute. */
typedef struct {
    stage *stage;
    int path;      /* equal paths ask for equal indices; 0 before the first reader */
    bool shared;   /* there are several paths */
    double demand; /* how often the most demanding of them asks for an element, on average */
    bool direct;   /* each element of the buffer asks for a different one, and all are asked for */
    bool in_fallback;    /* it is the direct form, for which the stage keeps its reduction */
    bool multiplied;     /* it is the operand of a contraction */
    tg_axis_set reduced; /* the axes along which the loops of a reduction may move */
    int depth, reshapes;
    int64_t ragged_run; /* if not 0: a transpose parts its elements into runs of this many, which
                           are a single vector or no whole ones */
} approach;

typedef struct {
    cost cost;
    tg_layout_wish wish;
    bool read_by_view; /* or by anything else that is not elementwise */
    approach approach;
    bool stored, is_result;
} value;

typedef struct {
    tg_ir *ir;
    const tg_target *target;
    tg_order order;
    value *values;
    int paths;
} placer;

static value *value_of(const placer *p, const tg_node *node)
{
    return &p->values[tg_position(&p->order, node)];
}

static double growth(const placer *p, const tg_node *node, const tg_node *operand)
{
    return tg_likely_elements(p->ir, &node->type->shape) /
           fmax(1, tg_likely_elements(p->ir, &operand->type->shape));
}

/* A matrix that meets a single vector is better converted as it is read than copied first. */
static bool is_converted_once(const placer *p, const tg_node *dot, int operand)
{
    const tg_dot_attrs *axes = &dot->attrs->dot;
    const tg_node *x = dot->in[operand];
    tg_shape depth = tg_ints_pick(&dot->in[0]->type->shape, &axes->lhs_contract);
    return x->op == TG_OP_CAST && growth(p, dot, x) * tg_likely_elements(p->ir, &depth) < 2;
}

static bool repeats_operand(const placer *p, const tg_node *node, int operand)
{
    switch (node->op) {
    case TG_OP_BROADCAST:
    case TG_OP_WINDOW:
        return growth(p, node, node->in[0]) > 1;
    case TG_OP_GATHER:
        return operand == 0;
    case TG_OP_PAD:
        return operand == 1;
    case TG_OP_DOT:
        return !is_converted_once(p, node, operand);
    default:
        return false;
    }
}

static int64_t last_long_length(const tg_node *node)
{
    for (int axis = tg_node_rank(node) - 1; axis >= 0; axis--)
        if (tg_node_length(node, axis) != 1)
            return tg_node_length(node, axis);
    return 1;
}

/* A reshape that joins the innermost axis to another would hide a contraction's columns. */
static bool is_direct(const placer *p, const tg_node *node)
{
    if (node->op == TG_OP_RESHAPE)
        return tg_expr_at_most(p->ir, last_long_length(node), last_long_length(node->in[0]));
    if (node->op == TG_OP_BROADCAST)
        return tg_type_bytes(p->ir, node->type) == tg_type_bytes(p->ir, node->in[0]->type);
    return tg_op_is(node->op, TG_ELEMENTWISE) || node->op == TG_OP_TRANSPOSE ||
           node->op == TG_OP_REFINE;
}

static int64_t ragged_run_of(const placer *p, const tg_node *transpose)
{
    const tg_axes *order = &transpose->attrs->transpose.order;
    int64_t run = 1, next = order->count - 1;
    for (int i = tg_ints_find(order, next); i >= 0; i--) {
        tg_dim length = tg_node_length(transpose, i);
        if (!tg_is_number(length) || (order->at[i] != next && length != 1))
            break;
        run *= length;
        next -= order->at[i] == next;
    }
    int64_t lanes =
        p->target->vector_bytes / (int64_t)tg_dtype_size(tg_dtype_part(transpose->type->dtype));
    return run > 1 && (run % lanes || run == lanes) ? run : 0;
}

/* Its tiles would then be narrow, or their vectors straddle the panels of its packed operand. */
static bool has_columns_parted(const placer *p, const tg_node *node, const approach *a)
{
    if (node->op != TG_OP_DOT || !a->ragged_run)
        return false;
    int first = tg_node_rank(node->in[0]) - node->attrs->dot.lhs_contract.count;
    tg_axes columns = tg_ints_span(first, tg_node_rank(node));
    tg_shape shape = tg_ints_pick(&node->type->shape, &columns);
    return tg_expr_product(p->ir, &shape) > a->ragged_run;
}

static bool only_moves(const tg_node *node)
{
    return (tg_op_is(node->op, TG_VIEW) && node->op != TG_OP_CONCAT) || tg_widens_weights(node);
}

static bool is_cheap(const cost *c)
{
    return c->ops <= CHEAP_OPS && c->loads <= CHEAP_LOADS && !c->reduces;
}

/* What an operand costs its reader, who only loads it if it is sure to be stored. */
static cost cost_to_reader(const placer *p, const tg_node *node, int operand)
{
    int position = tg_position(&p->order, node->in[operand]);
    const value *v = &p->values[position];
    bool is_shared =
        (v->stored || (p->order.uses[position] > 1 && v->read_by_view)) && !is_cheap(&v->cost);
    bool is_repeated = repeats_operand(p, node, operand) && !v->cost.is_index;
    cost c = v->cost;
    if (is_shared || is_repeated || (c.reduces && !is_direct(p, node)))
        c = (cost){.loads = 1};
    if (node->op == TG_OP_BROADCAST || node->op == TG_OP_CONCAT)
        c.loads /= fmax(1, growth(p, node, node->in[operand]));
    return c;
}

static cost cost_of(const placer *p, const tg_node *node)
{
    if (tg_is_in_memory(node))
        return (cost){.loads = 1};
    if (tg_is_long_reduction(p->ir, node))
        return (cost){.ops = MAX_STAGE_OPS, .reduces = true};
    cost total = {.is_index = tg_dtype_is(node->type->dtype, TG_BITS)};
    if (node->op == TG_OP_CONCAT)
        total.ops = node->in_count; /* each part is a term of the formula */
    else if (!only_moves(node) && node->in_count)
        total.ops = tg_op_is(node->op, TG_COSTLY) ? CHEAP_OPS + 1 : 1;
    double times = node->op == TG_OP_REDUCE ? TG_SHORT_REDUCTION : 1;
    for (int i = 0; i < node->in_count; i++) {
        cost c = cost_to_reader(p, node, i);
        total.ops = fmin(total.ops + times * c.ops, MAX_STAGE_OPS);
        total.loads = fmin(total.loads + times * c.loads, MAX_STAGE_OPS);
        total.reduces |= c.reduces;
        total.is_index &= c.is_index;
    }
    total.is_index &= total.ops <= INDEX_OPS;
    return total;
}

static void walk_forward(placer *p)
{
    TG_EACH (node, p->order)
        for (int i = 0; i < (*node)->in_count; i++)
            value_of(p, (*node)->in[i])->read_by_view |= !tg_op_is((*node)->op, TG_ELEMENTWISE);

    TG_VEC(const tg_layout_wish *) wishes = {};
    for (int i = 0; i < p->order.count; i++) {
        const tg_node *node = p->order.at[i];
        wishes.count = 0;
        for (int j = 0; j < node->in_count; j++)
            TG_PUSH(&p->ir->arena, wishes, &value_of(p, node->in[j])->wish);
        p->values[i].wish = tg_wish_of(p->ir, node, wishes.at);
        p->values[i].cost = cost_of(p, node);
    }
}

static approach new_stage(placer *p)
{
    return (approach){TG_NEW(&p->ir->arena, stage, 1), ++p->paths, .demand = 1, .direct = true};
}

static void add_reader(approach *all, approach one)
{
    if (!all->path) {
        *all = one;
        return;
    }
    all->shared |= one.shared || one.path != all->path;
    all->demand = fmax(all->demand, one.demand);
    all->direct &= one.direct;
    all->in_fallback &= one.in_fallback;
    all->multiplied |= one.multiplied;
    all->reduced |= one.reduced;
    all->depth = all->depth > one.depth ? all->depth : one.depth;
    all->reshapes = all->reshapes > one.reshapes ? all->reshapes : one.reshapes;
}

static bool needs_buffer(const placer *p, const tg_node *node, const value *v)
{
    const approach *a = &v->approach;
    if (!node->in_count || tg_is_in_memory(node))
        return false;
    if (a->depth > MAX_DEPTH || a->reshapes > MAX_RESHAPES ||
        (node->op == TG_OP_PAD && a->multiplied) || has_columns_parted(p, node, a))
        return true;
    /* Only the loops outside a reduction are cut where the parts meet. */
    if (node->op == TG_OP_CONCAT && a->reduced >> node->attrs->concat.axis & 1)
        return true;
    if (only_moves(node) || (v->cost.is_index && !a->multiplied))
        return false;
    if (a->stage->ops >= MAX_STAGE_OPS || (a->shared && !is_cheap(&v->cost)))
        return true;
    bool takes_reduction =
        node->op == TG_OP_FALLBACK || (tg_is_long_reduction(p->ir, node) && !a->in_fallback);
    if (v->cost.reduces && (!a->direct || (takes_reduction && a->stage->reduces)))
        return true;
    /* A lone value is lifted out of the loops that repeat it. */
    return a->demand > 1 && tg_expr_product(p->ir, &node->type->shape) != 1;
}

static double demand_through(const placer *p, const tg_node *node, int operand, double demand)
{
    if (node->op == TG_OP_BROADCAST || node->op == TG_OP_SLICE)
        return demand * growth(p, node, node->in[0]);
    return repeats_operand(p, node, operand) ? INFINITY : demand;
}

static tg_axis_set reduced_axes_of_operand(const placer *p, const tg_node *node,
                                           tg_axis_set reduced)
{
    if (node->op == TG_OP_REDUCE && tg_is_long_reduction(p->ir, node))
        return tg_axis_set_of(&node->attrs->reduce.axes);
    if (!reduced || tg_op_is(node->op, TG_ELEMENTWISE) || node->op == TG_OP_PAD ||
        node->op == TG_OP_SLICE || node->op == TG_OP_CONCAT)
        return reduced;
    if (node->op == TG_OP_WINDOW)
        return reduced | tg_axis_set_of(&node->attrs->window.axes);
    return UINT32_MAX;
}

static void pass_on(placer *p, const tg_node *node, approach a)
{
    if (tg_is_in_memory(node)) {
        for (int i = 0; i < node->in_count; i++)
            add_reader(&value_of(p, node->in[i])->approach, new_stage(p));
        return;
    }
    bool is_elementwise = tg_op_is(node->op, TG_ELEMENTWISE);
    a.stage->ops += !only_moves(node) && node->in_count;
    a.stage->reduces |= tg_is_long_reduction(p->ir, node) || node->op == TG_OP_FALLBACK;
    a.direct = a.direct && !a.shared && is_direct(p, node);
    a.multiplied |= node->op == TG_OP_DOT;
    a.reduced = reduced_axes_of_operand(p, node, a.reduced);
    a.reshapes += node->op == TG_OP_RESHAPE;
    a.depth++;
    if (node->op == TG_OP_TRANSPOSE && ragged_run_of(p, node))
        a.ragged_run = ragged_run_of(p, node);

    int slab_path = ++p->paths; /* parts of length 1 are all asked for the same index */
    for (int i = 0; i < node->in_count; i++) {
        approach next = a;
        next.demand = demand_through(p, node, i, a.demand);
        next.in_fallback = node->op == TG_OP_FALLBACK ? i == 1 : a.in_fallback && only_moves(node);
        if (node->op == TG_OP_CONCAT && tg_node_length(node->in[i], node->attrs->concat.axis) == 1)
            next.path = slab_path;
        else if (!is_elementwise)
            next.path = ++p->paths;
        add_reader(&value_of(p, node->in[i])->approach, next);
    }
}

static void walk_back(placer *p, tg_nodes results)
{
    for (int i = 0; i < p->order.count; i++)
        p->values[i].approach = (approach){};
    TG_EACH (result, results)
        add_reader(&value_of(p, *result)->approach, new_stage(p));
    for (int i = p->order.count - 1; i >= 0; i--) {
        value *v = &p->values[i];
        v->stored = needs_buffer(p, p->order.at[i], v);
        pass_on(p, p->order.at[i], v->stored ? new_stage(p) : v->approach);
    }
}

/* A value that is stored with its axes in another order is read through a transpose, which one of
 * its reader's may undo. */
static const tg_node *without_idle_transposes(const tg_node *x)
{
    if (x->op != TG_OP_TRANSPOSE || x->in[0]->op != TG_OP_TRANSPOSE)
        return x;
    tg_axes inverse = tg_axes_inverse(&x->attrs->transpose.order);
    return tg_ints_equal(&inverse, &x->in[0]->attrs->transpose.order) ? x->in[0]->in[0] : x;
}

/* Whether a copy would hold the same bytes as a buffer that is there already. */
static bool lies_in_memory(const tg_node *x)
{
    x = without_idle_transposes(x);
    return x->op == TG_OP_BUFFER || x->op == TG_OP_PARAM;
}

static const tg_node *with_operands_in_memory(tg_ir *ir, const tg_node *node)
{
    const tg_node **in = TG_NEW(&ir->arena, const tg_node *, node->in_count);
    for (int i = 0; i < node->in_count; i++) {
        const tg_node *operand = without_idle_transposes(node->in[i]);
        bool is_ready = tg_is_in_memory(operand) || operand->op == TG_OP_CONSTANT;
        in[i] = is_ready ? operand : tg_ir_stored(ir, operand);
    }
    return tg_ir_with_inputs(ir, node, in);
}

static const tg_node *insert_buffer(void *data, const tg_node *original, const tg_node *rebuilt)
{
    const placer *p = data;
    if (tg_op_is(rebuilt->op, TG_OPAQUE))
        return with_operands_in_memory(p->ir, rebuilt);
    if (rebuilt->op == TG_OP_BUFFER && lies_in_memory(rebuilt->in[0]))
        return without_idle_transposes(rebuilt->in[0]);
    int position = tg_position(&p->order, original);
    if (position < 0 || !p->values[position].stored)
        return rebuilt;
    /* A cache that grows by a row would otherwise be copied twice. */
    if (original->op == TG_OP_CONCAT && p->values[position].is_result)
        return tg_ir_stored(p->ir, rebuilt);
    tg_axes order = tg_wished_order(original, &p->values[position].wish);
    const tg_node *buffer = tg_ir_stored(p->ir, tg_ir_transpose(p->ir, rebuilt, order));
    return tg_ir_transpose(p->ir, buffer, tg_axes_inverse(&order));
}

static const tg_region *with_a_buffer_for_each_result(tg_ir *ir, const tg_region *body)
{
    tg_nodes results = {};
    tg_map latest_copies = {};
    TG_EACH (result, body->results) {
        const tg_node *copy = tg_map_get(&latest_copies, *result);
        copy = copy ? tg_ir_stored(ir, copy) : *result;
        while (!tg_is_in_memory(copy) || tg_op_is(copy->op, TG_LEAF) ||
               tg_map_get(&latest_copies, copy))
            copy = tg_ir_stored(ir, copy);
        tg_map_put(&ir->arena, &latest_copies, *result, copy);
        tg_map_put(&ir->arena, &latest_copies, copy, copy);
        TG_PUSH(&ir->arena, results, copy);
    }
    return tg_ir_region(ir, body->params, results);
}

const tg_region *tg_place_buffers(tg_ir *ir, const tg_target *target, const tg_region *body)
{
    placer p = {ir, target, tg_order_of(ir, body->results)};
    p.values = TG_NEW(&ir->arena, value, p.order.count);
    TG_EACH (result, body->results)
        value_of(&p, *result)->is_result = true;
    /* Knowing what the first round stores, the second finds more values cheap to compute again. */
    for (int round = 0; round < 2; round++) {
        walk_forward(&p);
        walk_back(&p, body->results);
    }
    return with_a_buffer_for_each_result(ir, tg_rewrite(ir, body, insert_buffer, &p));
}
