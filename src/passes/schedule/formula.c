/* The recursion here follows one buffer's operations, whose number place-buffers has bounded. */
#include "passes/schedule/formula.h"

#include "ir/build.h"
#include "passes/schedule/indices.h"
#include "passes/schedule/shortcut.h"
#include "passes/schedule/terms.h"

#include <assert.h>
#include <string.h>

typedef struct {
    tg_term_maker maker;
    tg_ir *ir;
    tg_map elements;
} reader;

/* The element of `node` at `index`. Where `guard` is false the index may be outside the node. */
static const tg_term *element(reader *r, const tg_node *node, tg_ints index, const tg_term *guard);

static tg_shape reduced_shape(const tg_node *node)
{
    return tg_ints_pick(&node->in[0]->type->shape, node->op == TG_OP_DOT
                                                       ? &node->attrs->dot.lhs_contract
                                                       : &node->attrs->reduce.axes);
}

bool tg_is_long_reduction(tg_ir *ir, const tg_node *node)
{
    if (node->op != TG_OP_REDUCE)
        return node->op == TG_OP_DOT;
    tg_shape reduced = reduced_shape(node);
    tg_dim count = tg_expr_product(ir, &reduced);
    return count < 1 || count > TG_SHORT_REDUCTION;
}

bool tg_is_in_memory(const tg_node *node)
{
    if (node->op == TG_OP_CONSTANT)
        return node->attrs->constant.data->size != tg_dtype_size(tg_dtype_part(node->type->dtype));
    return node->op == TG_OP_PARAM || node->op == TG_OP_BUFFER || node->op == TG_OP_RESULT ||
           tg_op_is(node->op, TG_OPAQUE);
}

static const tg_term *is_below(reader *r, tg_dim position, tg_dim end)
{
    return tg_make_at_most(&r->maker, tg_expr_add(r->ir, position, 1), end);
}

static const tg_term *pad_element(reader *r, const tg_node *pad, tg_ints index,
                                  const tg_term *guard)
{
    const tg_pad_attrs *amounts = &pad->attrs->pad;
    const tg_term *inside = NULL;
    for (int axis = 0; axis < index.count; axis++) {
        tg_dim position = tg_expr_sub(r->ir, index.at[axis], amounts->before.at[axis]);
        if (amounts->before.at[axis])
            inside = tg_make_both(&r->maker, inside, tg_make_at_most(&r->maker, 0, position));
        if (amounts->after.at[axis])
            inside = tg_make_both(&r->maker, inside,
                                  is_below(r, position, tg_node_length(pad->in[0], axis)));
        index.at[axis] = position;
    }
    const tg_term *kept = element(r, pad->in[0], index, tg_make_both(&r->maker, guard, inside));
    return tg_make_select(&r->maker, inside, kept, element(r, pad->in[1], TG_NO_INTS, guard));
}

static const tg_term *concat_element(reader *r, const tg_node *concat, tg_ints index,
                                     const tg_term *guard)
{
    int axis = concat->attrs->concat.axis;
    tg_dim position = index.at[axis], end = tg_node_length(concat, axis);
    const tg_term *later = NULL;
    for (int i = concat->in_count - 1; i >= 0; i--) {
        tg_dim start = tg_expr_sub(r->ir, end, tg_node_length(concat->in[i], axis));
        const tg_term *before_end = later ? is_below(r, position, end) : NULL;
        const tg_term *from_start = i ? tg_make_at_most(&r->maker, start, position) : NULL;
        bool always_inside = tg_node_length(concat->in[i], axis) == 1; /* its index is always 0 */
        const tg_term *inside =
            always_inside ? NULL : tg_make_both(&r->maker, from_start, before_end);

        index.at[axis] = tg_expr_sub(r->ir, position, start);
        const tg_term *part =
            element(r, concat->in[i], index, tg_make_both(&r->maker, guard, inside));
        later = later ? tg_make_select(&r->maker, before_end, part, later) : part;
        end = start;
    }
    return later;
}

static const tg_term *checked(reader *r, const tg_term *value, const tg_term *is_bad,
                              const tg_node *culprit)
{
    return tg_make_term(&r->maker, (tg_term){.kind = TG_TERM_CHECK,
                                             .dtype = value->dtype,
                                             .in_count = 2,
                                             .in = {value, is_bad},
                                             .culprit = culprit});
}

static const tg_term *compare(reader *r, tg_op op, const tg_term *a, const tg_term *b)
{
    return tg_make_apply(&r->maker, op, TG_BOOL, (const tg_term *[]){a, b}, 2);
}

static const tg_term *cast(reader *r, const tg_term *term, tg_dtype to)
{
    return tg_make_apply(&r->maker, TG_OP_CAST, to, &term, 1);
}

/* A position in [0, length) for an index from data, which is 0 where the index is bad. Unless
 * that cannot happen, `fault` receives the condition for it. */
static tg_dim look_up(reader *r, const tg_term *index, tg_dim length, const tg_term *guard,
                      const tg_term **fault)
{
    tg_dim position;
    bool is_known = tg_term_as_expr(index, &position);
    if (is_known && tg_expr_at_most(r->ir, 0, position) && !is_below(r, position, length))
        return position;

    /* Without its sign, a negative index is too large as well. */
    bool narrow = tg_dtype_size(index->dtype) <= 4 && tg_expr_at_most(r->ir, length, INT32_MAX);
    tg_dtype dtype = narrow ? TG_U32 : TG_U64;
    index = cast(r, index, dtype);
    const tg_term *limit = cast(r, tg_make_index(&r->maker, TG_I64, length), dtype);
    const tg_term *outside = compare(r, TG_OP_LE, limit, index);
    const tg_term *safe =
        tg_make_select(&r->maker, outside, tg_make_constant(&r->maker, dtype, 0), index);

    *fault = tg_make_both(&r->maker, guard, outside);
    tg_lookup lookup = {tg_expr_index(r->ir, length), safe};
    if (!lookup.variable || (is_known && position == 0))
        return 0;
    TG_PUSH(&r->ir->arena, r->maker.formula->lookups, lookup);
    return lookup.variable;
}

static const tg_term *gather_element(reader *r, const tg_node *gather, const tg_ints *index,
                                     const tg_term *guard)
{
    const tg_node *table = gather->in[0];
    tg_ints inner = gather->attrs->gather.follows;
    const tg_term *readable = guard, *faults[TG_MAX_RANK] = {};
    for (int axis = 0, operand = 1; axis < inner.count; axis++) {
        if (inner.at[axis] >= 0) {
            inner.at[axis] = index->at[inner.at[axis]];
            continue;
        }
        tg_dim length = tg_node_length(table, axis);
        inner.at[axis] = look_up(r, element(r, gather->in[operand++], *index, guard), length, guard,
                                 &faults[axis]);
        readable = tg_make_both(&r->maker, readable, tg_make_at_most(&r->maker, 1, length));
    }
    const tg_term *found = element(r, table, inner, readable);
    for (int axis = 0; axis < inner.count; axis++)
        if (faults[axis])
            found = checked(r, found, faults[axis], gather);
    return found;
}

static const tg_term *elementwise_element(reader *r, const tg_node *node, const tg_ints *index,
                                          const tg_term *guard)
{
    const tg_term *in[3] = {};
    for (int i = 0; i < node->in_count; i++)
        in[i] = element(r, node->in[i], *index, guard);
    tg_dtype dtype = node->type->dtype;
    bool falls_back = node->op == TG_OP_FALLBACK;
    const tg_term *result =
        tg_make_apply(&r->maker, falls_back ? TG_OP_SELECT : node->op, dtype, in, node->in_count);
    if (falls_back)
        r->maker.formula->shortcut = (tg_shortcut){result, 1, true};

    bool divides =
        (node->op == TG_OP_DIV || node->op == TG_OP_REM) && tg_dtype_is(dtype, TG_INTEGER);
    bool raises = node->op == TG_OP_POW && tg_dtype_is(dtype, TG_SIGNED);
    if (result->kind != TG_TERM_APPLY || !(divides || raises))
        return result;
    const tg_term *is_bad =
        compare(r, divides ? TG_OP_EQ : TG_OP_LT, in[1], tg_make_constant(&r->maker, dtype, 0));
    return checked(r, result, tg_make_both(&r->maker, guard, is_bad), node);
}

static tg_ints add_axes(tg_ir *ir, tg_formula *formula, const tg_shape *shape)
{
    tg_ints variables = *shape;
    TG_EACH (variable, variables) {
        tg_axis axis = {tg_expr_index(ir, *variable), *variable};
        TG_PUSH(&ir->arena, formula->axes, axis);
        *variable = axis.variable;
    }
    return variables;
}

static const tg_term *reduced_element(reader *r, const tg_node *reduce, const tg_ints *index,
                                      const tg_ints *along, const tg_term *guard)
{
    tg_ints inner = {.count = tg_node_rank(reduce->in[0])};
    tg_axes kept = tg_axes_other(&reduce->attrs->reduce.axes, inner.count);
    tg_place_positions(&inner, &kept, index->at);
    tg_place_positions(&inner, &reduce->attrs->reduce.axes, along->at);
    return element(r, reduce->in[0], inner, guard);
}

static const tg_term *short_reduction(reader *r, const tg_node *reduce, const tg_ints *index,
                                      const tg_term *guard)
{
    tg_shape shape = reduced_shape(reduce);
    const tg_term *total = NULL;
    for (int64_t i = 0; i < tg_expr_product(r->ir, &shape); i++) {
        tg_ints along = tg_unflatten_index(r->ir, &shape, i);
        const tg_term *next = reduced_element(r, reduce, index, &along, guard);
        total = total ? tg_make_apply(&r->maker, reduce->attrs->reduce.combine, next->dtype,
                                      (const tg_term *[]){total, next}, 2)
                      : next;
    }
    return total;
}

/* Tiles find the greatest end at their corners, so it must be linear. */
static void end_reduction_at(const reader *r, tg_dim end)
{
    if (tg_expr_of(r->ir, end).depth <= 1)
        r->maker.formula->reduction_end = end;
}

/* A reduction of a buffer that holds its identity from a diagonal on can end there. */
static void end_at_mask(const reader *r, const tg_term *load, tg_op combine, tg_dim along)
{
    const tg_node *select = load->source->op == TG_OP_BUFFER ? load->source->in[0] : NULL;
    if (!select || select->op != TG_OP_SELECT || select->in[0]->op != TG_OP_LT ||
        select->in[0]->in[0]->type->dtype != TG_I64 || select->in[1]->op != TG_OP_BROADCAST ||
        select->in[1]->in[0] != tg_ir_identity(r->ir, combine, load->dtype))
        return;
    tg_formula aside = {.rank = r->maker.formula->rank};
    TG_EACH (axis, r->maker.formula->axes)
        TG_PUSH(&r->ir->arena, aside.axes, *axis);
    const tg_term *hides =
        element(&(reader){{r->ir, &aside}, r->ir}, select->in[0], *load->index, NULL);
    tg_dim slope;
    if (hides->kind == TG_TERM_HOLDS && !aside.lookups.count &&
        tg_expr_stride(r->ir, hides->value, along, &slope) && slope == 1)
        end_reduction_at(r, tg_expr_sub(r->ir, along, hides->value));
}

static void multiplied_elements(reader *r, const tg_node *dot, const tg_ints *index,
                                const tg_ints *along, const tg_term **factors)
{
    const tg_dot_attrs *attrs = &dot->attrs->dot;
    const tg_dim *next_free = index->at + attrs->lhs_batch.count;
    for (int side = 0; side < 2; side++) {
        const tg_axes *batch = side ? &attrs->rhs_batch : &attrs->lhs_batch;
        const tg_axes *contract = side ? &attrs->rhs_contract : &attrs->lhs_contract;
        tg_ints inner = {.count = tg_node_rank(dot->in[side])};
        tg_axes free = tg_axes_free(batch, contract, inner.count);
        tg_place_positions(&inner, batch, index->at);
        tg_place_positions(&inner, contract, along->at);
        tg_place_positions(&inner, &free, next_free);
        next_free += free.count;
        factors[side] = element(r, dot->in[side], inner, NULL);
        if (!side && attrs->diagonal.count) {
            tg_dim last = tg_expr_add(r->ir, inner.at[inner.count - 2], attrs->diagonal.at[0]);
            r->maker.formula->diagonal = TG_INTS(last);
            end_reduction_at(r, tg_expr_add(r->ir, last, 1));
        }
    }
}

/* Whether a load takes a whole word of up to 32 bits as it runs along `axis`. */
static bool loads_words(tg_ir *ir, const tg_term *load, const tg_axis *axis)
{
    if (load->kind != TG_TERM_LOAD || load->in_count || !load->index->count ||
        (axis->extent != 2 && axis->extent != 4) ||
        tg_dtype_size(load->dtype) * (size_t)axis->extent > sizeof(uint32_t))
        return false;
    tg_ints first = *load->index;
    int last = first.count - 1;
    first.at[last] = tg_expr_sub(ir, first.at[last], axis->variable);
    TG_EACH (position, first)
        if (tg_expr_uses(ir, *position, axis->variable))
            return false;
    return tg_expr_mod(ir, first.at[last], axis->extent) == 0 &&
           tg_expr_mod(ir, tg_node_length(load->source, last), axis->extent) == 0;
}

static void group_or_widen(reader *r, const tg_term **factors)
{
    tg_formula *formula = r->maker.formula;
    const tg_axis *last =
        formula->axes.count > formula->rank ? &formula->axes.at[formula->axes.count - 1] : NULL;
    if (last && loads_words(r->ir, factors[0], last) && loads_words(r->ir, factors[1], last))
        formula->group = (int)last->extent;
    for (int side = 0; side < 2 && formula->group == 1; side++)
        factors[side] = cast(r, factors[side], TG_I32);
}

static const tg_term *long_reduction(reader *r, const tg_node *node, const tg_ints *index)
{
    tg_formula *formula = r->maker.formula;
    assert(!formula->reduction);
    tg_shape shape = reduced_shape(node);
    tg_ints along = add_axes(r->ir, formula, &shape);
    tg_term term = {TG_TERM_REDUCE, TG_OP_ADD, node->type->dtype, node->in_count};
    if (node->op == TG_OP_DOT) {
        multiplied_elements(r, node, index, &along, term.in);
        if (node->attrs->dot.widens)
            group_or_widen(r, term.in);
        formula->is_small = node->attrs->dot.small;
    } else {
        term.op = node->attrs->reduce.combine;
        term.in[0] = reduced_element(r, node, index, &along, NULL);
        if (term.in[0]->kind == TG_TERM_LOAD && !term.in[0]->in_count && along.count == 1)
            end_at_mask(r, term.in[0], term.op, along.at[0]);
    }
    formula->reduction = tg_make_term(&r->maker, term);
    return formula->reduction;
}

static const tg_term *constant_element(reader *r, const tg_node *constant)
{
    uint64_t bits = 0;
    const tg_blob *data = constant->attrs->constant.data;
    memcpy(&bits, data->bytes, data->size);
    return tg_make_constant(&r->maker, constant->type->dtype,
                            constant->type->dtype == TG_BOOL ? bits != 0 : bits);
}

static const tg_term *compute_element(reader *r, const tg_node *node, const tg_ints *index,
                                      const tg_term *guard)
{
    if (tg_is_always_empty(r->ir, &node->type->shape))
        return tg_make_constant(&r->maker, node->type->dtype, 0);
    if (tg_is_in_memory(node))
        return tg_make_load(&r->maker, node, index, guard);
    if (tg_is_long_reduction(r->ir, node))
        return long_reduction(r, node, index);
    if (tg_op_is(node->op, TG_ELEMENTWISE))
        return elementwise_element(r, node, index, guard);
    switch (node->op) {
    case TG_OP_CONSTANT:
        return constant_element(r, node);
    case TG_OP_IOTA:
        return cast(r, tg_make_index(&r->maker, TG_I64, index->at[node->attrs->iota.axis]),
                    node->type->dtype);
    case TG_OP_SIZE:
        return tg_make_index(&r->maker, TG_I64, node->attrs->size.value);
    case TG_OP_PAD:
        return pad_element(r, node, *index, guard);
    case TG_OP_CONCAT:
        return concat_element(r, node, *index, guard);
    case TG_OP_GATHER:
        return gather_element(r, node, index, guard);
    case TG_OP_REDUCE:
        return short_reduction(r, node, index, guard);
    default:
        return element(r, node->in[0], tg_index_through(r->ir, node, index), guard);
    }
}

static const tg_term *element(reader *r, const tg_node *node, tg_ints index, const tg_term *guard)
{
    int64_t key[2 + TG_MAX_RANK] = {node->id, guard ? guard->id : -1};
    for (int axis = 0; axis < index.count; axis++) {
        if (tg_node_length(node, axis) == 1)
            index.at[axis] = 0;
        key[2 + axis] = index.at[axis];
    }
    size_t key_size = (size_t)(2 + index.count) * sizeof *key;
    const tg_term *term = tg_map_find(&r->elements, key, key_size);
    if (!term) {
        term = compute_element(r, node, &index, guard);
        tg_map_set(&r->ir->arena, &r->elements, key, key_size, term);
    }
    return term;
}

tg_formula tg_formula_of(tg_ir *ir, const tg_node *buffer)
{
    tg_formula formula = {.buffer = buffer, .rank = tg_node_rank(buffer), .group = 1};
    reader r = {{ir, &formula}, ir};
    formula.value = element(&r, buffer->in[0], add_axes(ir, &formula, &buffer->type->shape), NULL);
    formula.shortcut = tg_find_shortcut(ir, &formula);
    return formula;
}
