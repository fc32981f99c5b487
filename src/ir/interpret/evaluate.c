/* Walks a graph, keeping each value for as long as it has users. */
#include "ir/interpret.h"

#include "ir/build.h"
#include "ir/interpret/compute.h"
#include "ir/walk.h"

#include <assert.h>
#include <inttypes.h>
#include <string.h>

/* One array, or those of a tuple. It holds a reference to the blob of each. */
typedef struct {
    tg_array *at;
    int count;
} value;

/* The evaluation of one region. */
typedef struct {
    tg_ir *ir;
    tg_bindings bindings;
    const tg_array *arguments; /* of a kernel; NULL at the top, where the bindings hold them */
    tg_order order;
    value *values;    /* by position */
    tg_arena scratch; /* for one node */
} frame;

static tg_array *evaluate_roots(tg_ir *ir, tg_arena *arena, tg_nodes roots, tg_bindings bindings,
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
    return tg_expr_evaluate(f->ir, length, value_of_symbol, &f->bindings);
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

    tg_blob *blob = f->bindings.arguments[param->index];
    int64_t bytes = tg_array_bytes(param->type->dtype, shape);
    if ((int64_t)blob->size != bytes)
        tg_fail(TG_ERR_SHAPE, "input %d, %s, needs %" PRId64 " bytes but has %zu", param->index,
                tg_type_text(f->ir, param->type), bytes, blob->size);
    return tg_array_over(blob, param->type->dtype, shape);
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
        tg_compute_argsort(&f->scratch, out, in, attrs->argsort.descending);
        break;
    case TG_OP_CUMULATIVE: {
        tg_array identity = constant(tg_ir_identity(f->ir, attrs->cumulative.combine, out->dtype));
        tg_compute_cumulative(&f->scratch, out, in, &identity, &attrs->cumulative);
        break;
    }
    case TG_OP_REDUCE: {
        tg_array identity = constant(tg_ir_identity(f->ir, attrs->reduce.combine, out->dtype));
        tg_compute_reduce(&f->scratch, out, in, &identity, &attrs->reduce);
        break;
    }
    case TG_OP_DOT:
        tg_compute_dot(&f->scratch, out, &in[0], &in[1], &attrs->dot);
        break;
    case TG_OP_CONV: {
        tg_conv_attrs conv = attrs->conv;
        conv.before = numbers(f, conv.before);
        conv.after = numbers(f, conv.after);
        tg_compute_conv(&f->scratch, out, &in[0], &in[1], &conv);
        break;
    }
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
        if (bytes)
            compute(f, node, &out, in);
        return out;
    }
    }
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
    if (node->op == TG_OP_KERNEL) {
        tg_nodes results = node->attrs->call.body->results;
        return (value){evaluate_roots(f->ir, &f->scratch, results, f->bindings, in), results.count};
    }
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
static tg_array *evaluate_roots(tg_ir *ir, tg_arena *arena, tg_nodes roots, tg_bindings bindings,
                                const tg_array *arguments)
{
    frame *f = TG_NEW(arena, frame, 1);
    *f = (frame){ir, bindings, arguments, tg_order_of(ir, roots)};
    f->values = TG_NEW(arena, value, f->order.count);
    tg_arena_defer(arena, release_frame, f);

    for (int position = 0; position < f->order.count; position++) {
        const tg_node *node = f->order.at[position];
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

tg_blob **tg_evaluate(tg_ir *ir, tg_arena *owner, tg_nodes roots, tg_bindings bindings)
{
    tg_arena *work = TG_NEW(owner, tg_arena, 1);
    tg_arena_defer(owner, free_arena, work);
    tg_array *results = evaluate_roots(ir, work, roots, bindings, NULL);

    tg_blob **blobs = TG_NEW(owner, tg_blob *, roots.count);
    for (int i = 0; i < roots.count; i++)
        blobs[i] = tg_blob_defer(owner, tg_blob_retain(tg_array_dense(work, &results[i]).blob));
    tg_arena_free(work);
    return blobs;
}

tg_blob **tg_interpret(tg_ir *ir, tg_arena *owner, const tg_module *module, tg_blob *const *inputs,
                       const int64_t *symbol_values)
{
    tg_bindings bindings = {inputs, module->symbols.at, symbol_values, module->symbols.count};
    for (int i = 0; i < module->symbols.count; i++) {
        const tg_atom *symbol = tg_expr_atom(ir, module->symbols.at[i]);
        if (symbol_values[i] < symbol->range.min || symbol_values[i] > symbol->range.max)
            tg_fail(TG_ERR_SHAPE, "dimension %s is %" PRId64 ", outside %" PRId64 "..%" PRId64,
                    symbol->name, symbol_values[i], symbol->range.min, symbol->range.max);
    }
    TG_EACH (requirement, module->requirements)
        if (tg_expr_evaluate(ir, requirement->at_least_zero, value_of_symbol, &bindings) < 0)
            tg_fail(TG_ERR_SHAPE, "%s", requirement->message);
    return tg_evaluate(ir, owner, module->body->results, bindings);
}
