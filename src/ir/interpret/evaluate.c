/* Walks a graph, keeping each value for as long as it has users. */
#include "ir/interpret.h"
#include "support/entropy.h"

#include "ir/build.h"
#include "ir/interpret/compute.h"
#include "ir/interpret/control.h"
#include "ir/walk.h"
#include "support/limits.h"

#include <assert.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

/* One array, or those of a tuple. It holds a reference to the blob of each. */
typedef struct {
    tg_array *at;
    int count;
} value;

/* What all the regions of one evaluation share. */
typedef struct {
    tg_ir *ir;
    tg_bindings bindings;
    const tg_module *module;  /* if there is one */
    int64_t *symbol_values;   /* those of the bindings, which then get its computed lengths */
    tg_map orders;            /* by nested region, which a loop evaluates many times */
    double steps, most_steps; /* counted only if there is a most */
} session;

/* The evaluation of one region. */
typedef struct {
    tg_ir *ir;
    session *session;
    const tg_array *arguments; /* NULL at the top, where the bindings hold them */
    tg_order order;
    value *values;    /* by position */
    tg_arena scratch; /* for one node */
} frame;

static tg_array *evaluate_roots(session *s, tg_arena *arena, tg_nodes roots, tg_order order,
                                const tg_array *arguments);

static tg_dim value_of_symbol(void *data, const tg_atom *symbol)
{
    const tg_bindings *bindings = data;
    for (int i = 0; i < bindings->symbol_count; i++)
        if (bindings->symbols[i] == symbol->alone)
            return bindings->symbol_values[i];
    tg_fail(TG_ERR_ARG, "dimension %s has no value", symbol->name);
}

static int64_t number(frame *f, tg_dim length)
{
    return tg_expr_evaluate(f->ir, length, value_of_symbol, &f->session->bindings);
}

static tg_ints numbers(frame *f, tg_ints lengths)
{
    TG_EACH (length, lengths)
        *length = number(f, *length);
    return lengths;
}

static value *value_of(const frame *f, const tg_node *node)
{
    return &f->values[tg_position(&f->order, node)];
}

static tg_array argument(frame *f, const tg_param_attrs *param, const tg_shape *shape)
{
    if (f->arguments)
        return f->arguments[param->index];

    tg_blob *blob = f->session->bindings.arguments[param->index];
    int64_t bytes = tg_array_bytes(param->type->dtype, shape);
    if ((int64_t)blob->size != bytes)
        tg_fail(TG_ERR_SHAPE, "input %d, %s, needs %" PRId64 " bytes but has %zu", param->index,
                tg_type_text(f->ir, param->type), bytes, blob->size);
    return tg_array_over(blob, param->type->dtype, shape);
}

/* Checks the bounds and requirements that can be known once `stage` lengths are computed. */
static void check_symbols(session *s, int stage)
{
    const tg_module *module = s->module;
    int end = tg_given_symbol_count(module) + stage;
    for (int i = stage ? end - 1 : 0; i < end; i++) {
        const tg_atom *symbol = tg_expr_atom(s->ir, module->symbols.at[i]);
        int64_t length = s->symbol_values[i];
        if (length < symbol->range.min || length > symbol->range.max || !tg_is_number(length))
            tg_fail(stage ? TG_ERR_RANGE : TG_ERR_SHAPE,
                    "dimension %s is %" PRId64 ", outside %" PRId64 "..%" PRId64, symbol->name,
                    length, symbol->range.min, symbol->range.max);
    }
    TG_EACH (requirement, module->requirements)
        if (tg_lengths_needed(s->ir, module->body, requirement->at_least_zero) == stage &&
            tg_expr_evaluate(s->ir, requirement->at_least_zero, value_of_symbol, &s->bindings) < 0)
            tg_fail(stage ? TG_ERR_RANGE : TG_ERR_SHAPE, "%s", requirement->message);
}

static void bind_length(session *s, tg_dim symbol, const tg_array *length)
{
    int number = tg_symbol_number(s->module, symbol);
    s->symbol_values[number] = *(const int64_t *)tg_array_first(length);
    check_symbols(s, number + 1 - tg_given_symbol_count(s->module));
}

static tg_array constant(const tg_node *node)
{
    return tg_array_over(node->attrs->constant.data, node->type->dtype, &node->type->shape);
}

/* The ops that make new elements. */
static void compute(frame *f, const tg_node *node, const tg_array *out, const tg_array *in)
{
    const tg_attrs *attrs = node->attrs;
    switch (node->op) {
    case TG_OP_SIZE:
        *(int64_t *)out->blob->bytes = number(f, attrs->size.value);
        break;
    case TG_OP_IOTA:
        tg_compute_iota(&f->scratch, out, attrs->iota.axis);
        break;
    case TG_OP_PAD: {
        tg_ints before = numbers(f, attrs->pad.before);
        tg_compute_pad(out, &in[0], &in[1], &before);
        break;
    }
    case TG_OP_CONCAT:
        tg_compute_concat(out, in, node->in_count, attrs->concat.axis);
        break;
    case TG_OP_GATHER:
        tg_compute_gather(&f->scratch, out, in, &attrs->gather.follows);
        break;
    case TG_OP_SCATTER:
        tg_compute_scatter(&f->scratch, out, in, &attrs->scatter);
        break;
    case TG_OP_ARGSORT:
        tg_compute_argsort(&f->scratch, out, in, &attrs->argsort);
        break;
    case TG_OP_CUMULATIVE: {
        tg_array identity = constant(tg_ir_identity(f->ir, attrs->cumulative.combine, out->dtype));
        tg_compute_cumulative(&f->scratch, out, in, &identity, &attrs->cumulative);
        break;
    }
    case TG_OP_APPLY_C:
        tg_compute_apply_c(&f->scratch, out, in, node->in_count, &attrs->apply_c.function);
        break;
    case TG_OP_REDUCE: {
        tg_array identity = constant(tg_ir_identity(f->ir, attrs->reduce.combine, out->dtype));
        tg_compute_reduce(&f->scratch, out, in, &identity, &attrs->reduce);
        break;
    }
    case TG_OP_DOT: {
        tg_dot_attrs dot = attrs->dot;
        dot.diagonal = numbers(f, dot.diagonal);
        tg_compute_dot(&f->scratch, out, &in[0], &in[1], &dot);
        break;
    }
    case TG_OP_CONV: {
        tg_conv_attrs conv = attrs->conv;
        conv.before = numbers(f, conv.before);
        conv.after = numbers(f, conv.after);
        tg_compute_conv(&f->scratch, out, &in[0], &in[1], &conv);
        break;
    }
    case TG_OP_FRESH_KEY:
        *(uint64_t *)tg_array_first(out) = tg_entropy();
        break;
    default:
        assert(tg_op_is(node->op, TG_ELEMENTWISE));
        tg_compute_elementwise(node->op, out, in, node->in_count);
    }
}

static tg_array evaluate_tensor(frame *f, const tg_node *node, const tg_array *in)
{
    const tg_attrs *attrs = node->attrs;
    tg_shape shape = numbers(f, node->type->shape);
    int64_t bytes = tg_array_bytes(node->type->dtype, &shape);
    switch (node->op) {
    case TG_OP_PARAM:
        return argument(f, &attrs->param, &shape);
    case TG_OP_CONSTANT:
        return constant(node);
    case TG_OP_RESULT:
        return value_of(f, node->in[0])->at[attrs->result.index];
    case TG_OP_BUFFER:
    case TG_OP_REFINE:
        return *in;
    case TG_OP_CHECK:
        if (!*(const char *)tg_array_first(&in[1]))
            tg_fail(TG_ERR_RANGE, "a checked condition on the data does not hold");
        return *in;
    case TG_OP_LENGTH:
        bind_length(f->session, attrs->length.symbol, in);
        return *in;
    case TG_OP_UPDATE_SLICE: {
        tg_array out = tg_array_new(&f->scratch, node->type->dtype, &shape);
        tg_compute_update_slice(&out, in, numbers(f, attrs->update_slice.start),
                                &attrs->update_slice.moved);
        return out;
    }
    case TG_OP_BITCAST:
        return (tg_array){node->type->dtype, shape, in->strides, in->blob, in->offset};
    case TG_OP_BROADCAST:
        return tg_array_broadcast(in, &shape, &attrs->broadcast.axes);
    case TG_OP_RESHAPE:
        return tg_array_reshape(&f->scratch, in, &shape);
    case TG_OP_TRANSPOSE:
        return tg_array_transpose(in, &attrs->transpose.order);
    case TG_OP_SLICE: {
        tg_slice_attrs slice = {shape, numbers(f, attrs->slice.start), attrs->slice.step};
        return tg_array_slice(in, &slice);
    }
    case TG_OP_WINDOW: {
        tg_window_attrs window = attrs->window;
        window.size = numbers(f, window.size);
        return tg_array_window(in, &window);
    }
    default: {
        tg_array out = tg_array_new(&f->scratch, node->type->dtype, &shape);
        if (bytes || node->op == TG_OP_SCATTER) /* any index is outside an empty axis */
            compute(f, node, &out, in);
        return out;
    }
    }
}

/* NOLINTNEXTLINE(misc-no-recursion): only as deep as regions nest */
static tg_array *evaluate_region(void *data, tg_arena *arena, const tg_region *region,
                                 const tg_array *arguments)
{
    session *s = data;
    tg_order *order = tg_map_get(&s->orders, region);
    if (!order) {
        order = TG_NEW(&s->ir->arena, tg_order, 1);
        *order = tg_order_of(s->ir, region->results);
        tg_map_put(&s->ir->arena, &s->orders, region, order);
    }
    return evaluate_roots(s, arena, region->results, *order, arguments);
}

/* NOLINTNEXTLINE(misc-no-recursion): only as deep as regions nest */
static value evaluate_tuple(frame *f, const tg_node *node, const tg_array *in)
{
    if (node->op == TG_OP_KERNEL) {
        const tg_region *body = node->attrs->call.body;
        return (value){evaluate_region(f->session, &f->scratch, body, in), body->results.count};
    }
    tg_nodes results = tg_ir_results(f->ir, node);
    tg_array *out = TG_NEW(&f->scratch, tg_array, results.count);
    for (int i = 0; i < results.count; i++) {
        tg_shape shape = numbers(f, results.at[i]->type->shape);
        out[i] = tg_array_new(&f->scratch, results.at[i]->type->dtype, &shape);
    }
    if (node->op == TG_OP_CALL_C)
        tg_compute_call_c(&f->scratch, out, in, &node->attrs->call_c);
    else
        tg_compute_control(&f->scratch, node, out, in,
                           node->op == TG_OP_SCAN ? number(f, node->attrs->scan.steps) : 0,
                           (tg_region_evaluator){evaluate_region, f->session});
    return (value){out, results.count};
}

static double product_of(tg_shape lengths)
{
    double product = 1;
    TG_EACH (length, lengths)
        product *= (double)*length;
    return product;
}

double tg_interpreter_steps(const tg_node *node)
{
    double elements = node->type ? product_of(node->type->shape) : 0;
    if (node->op != TG_OP_DOT && node->op != TG_OP_CONV)
        return elements;
    const tg_shape *weights = &node->in[1]->type->shape;
    tg_axes summed =
        node->op == TG_OP_DOT ? node->attrs->dot.rhs_contract : tg_ints_span(1, weights->count);
    return elements * fmax(1, product_of(tg_ints_pick(weights, &summed)));
}

/* Even with no elements, a node takes as long as this many steps. So every loop ends. */
enum { STEPS_OF_OVERHEAD = 256 };

static void count_steps(session *s, double steps)
{
    s->steps += steps + STEPS_OF_OVERHEAD;
    if (s->steps > s->most_steps)
        tg_fail(TG_ERR_UNSUPPORTED,
                "computing it from constants takes more steps than the limit of %.0f",
                s->most_steps);
}

/* The arrays last as long as the scratch arena. */
/* NOLINTNEXTLINE(misc-no-recursion): only as deep as regions nest */
static value evaluate_node(frame *f, const tg_node *node)
{
    if (tg_op_is(node->op, TG_MODULE))
        tg_fail(TG_ERR_UNSUPPORTED, "%s must be lowered before it is interpreted",
                tg_op_text(node->op));

    tg_array *in = TG_NEW(&f->scratch, tg_array, node->in_count + 1), *out = &in[node->in_count];
    for (int i = 0; i < node->in_count; i++)
        in[i] = *value_of(f, node->in[i])->at;
    if (!node->type)
        return evaluate_tuple(f, node, in);
    *out = evaluate_tensor(f, node, in);
    return (value){out, 1};
}

static void release_value(value *held)
{
    TG_EACH (array, *held)
        tg_blob_release(array->blob);
    held->count = 0;
}

static void release_frame(void *data)
{
    frame *f = data;
    for (int i = 0; i < f->order.count; i++)
        release_value(&f->values[i]);
    tg_arena_free(&f->scratch);
}

/* The arrays last as long as `arena`, which also cleans up after a failure. */
/* NOLINTNEXTLINE(misc-no-recursion): only as deep as regions nest */
static tg_array *evaluate_roots(session *s, tg_arena *arena, tg_nodes roots, tg_order order,
                                const tg_array *arguments)
{
    if (s->most_steps)
        count_steps(s, 0);
    frame *f = TG_NEW(arena, frame, 1);
    *f = (frame){s->ir, s, arguments, order};
    f->order.uses = tg_arena_copy(arena, order.uses, (size_t)order.count * sizeof *order.uses);
    f->values = TG_NEW(arena, value, f->order.count);
    tg_arena_defer(arena, release_frame, f);

    for (int position = 0; position < f->order.count; position++) {
        const tg_node *node = f->order.at[position];
        if (s->module && !arguments)
            tg_report_progress(s->ir, "interpreting", position, f->order.count);
        if (s->most_steps)
            count_steps(s, tg_interpreter_steps(node));
        value made = evaluate_node(f, node);
        made.at = tg_arena_copy(arena, made.at, (size_t)made.count * sizeof *made.at);
        TG_EACH (array, made)
            tg_blob_retain(array->blob);
        f->values[position] = made;
        tg_arena_free(&f->scratch);

        for (int i = 0; i < node->in_count; i++)
            if (!--f->order.uses[tg_position(&f->order, node->in[i])])
                release_value(value_of(f, node->in[i]));
    }

    tg_array *results = TG_NEW(arena, tg_array, roots.count);
    for (int i = 0; i < roots.count; i++)
        results[i] = *value_of(f, roots.at[i])->at;
    return results;
}

static void free_arena(void *arena)
{
    tg_arena_free(arena);
}

static tg_blob **evaluate_to_blobs(session *s, tg_arena *owner, tg_nodes roots, tg_order order)
{
    tg_arena *work = TG_NEW(owner, tg_arena, 1);
    tg_arena_defer(owner, free_arena, work);
    tg_array *results = evaluate_roots(s, work, roots, order, NULL);

    tg_blob **blobs = TG_NEW(owner, tg_blob *, roots.count);
    for (int i = 0; i < roots.count; i++)
        blobs[i] = tg_blob_defer(owner, tg_blob_retain(tg_array_dense(work, &results[i]).blob));
    tg_arena_free(work);
    return blobs;
}

tg_blob **tg_evaluate(tg_ir *ir, tg_arena *owner, tg_nodes roots, tg_bindings bindings)
{
    return evaluate_to_blobs(&(session){ir, bindings}, owner, roots, tg_order_of(ir, roots));
}

tg_blob **tg_evaluate_briefly(tg_ir *ir, tg_arena *owner, tg_nodes roots, tg_blob *const *arguments)
{
    tg_order order = tg_order_of(ir, roots);
    double stored = 0;
    TG_EACH (node, order)
        if ((*node)->op == TG_OP_PARAM || (*node)->op == TG_OP_CONSTANT)
            stored += tg_interpreter_steps(*node);
    session s = {ir, {arguments}, .most_steps = tg_allowed_steps(stored)};
    return evaluate_to_blobs(&s, owner, roots, order);
}

tg_blob **tg_interpret(tg_ir *ir, tg_arena *owner, const tg_module *module, tg_blob *const *inputs,
                       const int64_t *symbol_values)
{
    int64_t *values = TG_NEW(owner, int64_t, module->symbols.count);
    for (int i = 0; i < tg_given_symbol_count(module); i++)
        values[i] = symbol_values[i];
    session s = {ir, {inputs, module->symbols.at, values, module->symbols.count}, module, values};
    check_symbols(&s, 0);
    return evaluate_to_blobs(&s, owner, module->body->results,
                             tg_order_of(ir, tg_lengths_first(ir, module->body)));
}
