/* Each operand first loses its diagonals, its stretching axes and the axes that it alone has.
 * What is left is a chain of dot_general. */
#include "api/check.h"
#include "api/conform.h"
#include "api/einsum/equation.h"
#include "api/einsum/order.h"
#include "api/handle.h"
#include "ir/build.h"
#include "passes/estimate.h"
#include "tgraph/linalg.h"

#include <math.h>

/* A tensor with a label for each axis. */
typedef struct {
    const tg_node *node;
    tg_ints labels;
} term;

static bool has(tg_labels set, int64_t label)
{
    return set >> label & 1;
}

static tg_labels set_of(const tg_ints *labels)
{
    tg_labels set = 0;
    TG_EACH (label, *labels)
        set |= (tg_labels)1 << *label;
    return set;
}

static tg_axes axes_in(const term *t, tg_labels set)
{
    tg_axes axes = {};
    for (int axis = 0; axis < t->labels.count; axis++)
        if (has(set, t->labels.at[axis]))
            tg_ints_push(&axes, axis);
    return axes;
}

static tg_ints labels_in(const term *t, tg_labels set)
{
    tg_axes axes = axes_in(t, set);
    return tg_ints_pick(&t->labels, &axes);
}

static tg_axes axes_of(const term *t, tg_ints labels)
{
    TG_EACH (label, labels)
        *label = tg_ints_find(&t->labels, *label);
    return labels;
}

static tg_dim agreed_length(tg_ir *ir, int64_t label, tg_dim a, tg_dim b)
{
    if (!tg_may_be_equal(ir, a, b))
        tg_fail(TG_ERR_SHAPE, "'%c' has the lengths %s and %s", tg_label_letter(label),
                tg_expr_text(ir, a), tg_expr_text(ir, b));
    return tg_plainer_length(ir, a, b);
}

static term on_diagonals(tg_ir *ir, term t)
{
    tg_ints distinct = {};
    tg_shape shape = {};
    tg_gather_attrs gather = {t.labels};
    for (int axis = 0; axis < t.labels.count; axis++) {
        int64_t label = t.labels.at[axis];
        tg_dim length = tg_node_length(t.node, axis);
        if (tg_ints_find(&distinct, label) < 0) {
            tg_ints_push(&distinct, label);
            tg_ints_push(&shape, length);
        }
        int place = tg_ints_find(&distinct, label);
        gather.follows.at[axis] = place;
        shape.at[place] = agreed_length(ir, label, shape.at[place], length);
    }
    if (distinct.count == t.labels.count)
        return t;

    /* A gather needs one axis that is indexed rather than followed. */
    tg_shape square = tg_ints_pick(&shape, &gather.follows);
    const tg_node *in[] = {tg_refined(ir, t.node, &square),
                           tg_ir_iota(ir, tg_ir_type(ir, TG_I64, &shape), 0)};
    gather.follows.at[0] = -1;
    return (term){tg_ir_node(ir, TG_OP_GATHER, &gather, in, 2), distinct};
}

static void find_lengths(tg_ir *ir, const term *terms, int count, tg_dim *lengths)
{
    for (int label = 0; label < TG_LABEL_COUNT; label++)
        lengths[label] = 1;
    for (const term *t = terms; t < terms + count; t++)
        for (int axis = 0; axis < t->labels.count; axis++) {
            int64_t label = t->labels.at[axis];
            tg_dim own = tg_node_length(t->node, axis);
            if (own != 1)
                lengths[label] =
                    lengths[label] == 1 ? own : agreed_length(ir, label, lengths[label], own);
        }
}

static term without_stretching_axes(tg_ir *ir, term t, const tg_dim *lengths)
{
    tg_shape spelled = t.node->type->shape, shape = {};
    tg_ints labels = {};
    for (int axis = 0; axis < spelled.count; axis++) {
        tg_dim length = lengths[t.labels.at[axis]];
        if (spelled.at[axis] == 1 && length != 1)
            continue;
        spelled.at[axis] = length;
        tg_ints_push(&shape, length);
        tg_ints_push(&labels, t.labels.at[axis]);
    }
    return (term){tg_ir_reshape(ir, tg_refined(ir, t.node, &spelled), shape), labels};
}

static term summed_down(tg_ir *ir, term t, tg_labels kept)
{
    tg_axes summed = axes_in(&t, ~kept);
    return summed.count ? (term){tg_ir_reduce(ir, TG_OP_ADD, t.node, summed), labels_in(&t, kept)}
                        : t;
}

static double elements_in(const tg_ir *ir, const term *t, tg_labels set)
{
    tg_axes axes = axes_in(t, set);
    tg_shape shape = tg_ints_pick(&t->node->type->shape, &axes);
    return tg_likely_elements(ir, &shape);
}

static bool ends_in(const tg_ints *labels, tg_labels set)
{
    return labels->count && has(set, labels->at[labels->count - 1]);
}

/* About how many elements a product moves besides its own work, with `b` on the right. That side
 * fills the lanes, and is packed for many rows. The other is read in place if its rows are
 * unbroken. */
static double cost_of_sides(const tg_ir *ir, const term *a, const term *b, tg_labels kept,
                            const tg_ints *wished)
{
    static const double PANEL = 8, PRODUCTS_PER_MOVE = 16;
    tg_labels of_a = set_of(&a->labels), of_b = set_of(&b->labels);
    double left = elements_in(ir, a, of_a), columns = elements_in(ir, b, ~of_a);
    double cost = left * ceil(columns / PANEL) * PANEL / PRODUCTS_PER_MOVE;
    if (b->node->op != TG_OP_CONSTANT && elements_in(ir, a, ~of_b) > PANEL)
        cost += elements_in(ir, b, of_b);
    if (!ends_in(&a->labels, ~kept))
        cost += left;
    if (ends_in(wished, ~of_b))
        cost += 2 * elements_in(ir, a, kept) * columns;
    return cost;
}

/* With the labels of `set` in the order of `wished`, which has them all or is empty. */
static term sorted(tg_ir *ir, const term *t, tg_labels set, const tg_ints *wished)
{
    tg_axes places = axes_in(t, set);
    tg_ints labels = t->labels;
    int next = 0;
    TG_EACH (label, *wished)
        if (has(set & set_of(&t->labels), *label))
            labels.at[places.at[next++]] = *label;
    return (term){tg_ir_transpose(ir, t->node, axes_of(t, labels)), labels};
}

static term product_of(tg_ir *ir, const term *a, const term *b, tg_labels kept)
{
    tg_labels shared = set_of(&a->labels) & set_of(&b->labels);
    tg_ints batch = labels_in(a, shared & kept), summed = labels_in(a, shared & ~kept);
    tg_ints rows = labels_in(a, ~shared), columns = labels_in(b, ~shared);
    tg_dot_attrs dot = {axes_of(a, summed), axes_of(b, summed), axes_of(a, batch),
                        axes_of(b, batch)};
    tg_ints leading = tg_ints_join(&batch, &rows);
    return (term){tg_ir_dot(ir, a->node, b->node, dot), tg_ints_join(&leading, &columns)};
}

/* `wished` is the order in which the result will be stored, or empty if any will do. */
static term cheaper_product(tg_ir *ir, const term *a, const term *b, tg_labels kept,
                            const tg_ints *wished)
{
    bool swaps = cost_of_sides(ir, b, a, kept, wished) < cost_of_sides(ir, a, b, kept, wished);
    const term *left = swaps ? b : a;
    term right = sorted(ir, swaps ? a : b, ~set_of(&left->labels), wished);
    return product_of(ir, left, &right, kept);
}

static term contracted(tg_ir *ir, tg_arena *arena, term *terms, int count, const tg_ints *order,
                       const tg_dim *lengths)
{
    tg_labels result = set_of(order);
    tg_labels seen = result, repeated = 0, *sets = TG_NEW(arena, tg_labels, count);
    for (int i = 0; i < count; i++) {
        repeated |= seen & set_of(&terms[i].labels);
        seen |= set_of(&terms[i].labels);
    }
    for (int i = 0; i < count; i++) {
        terms[i] = summed_down(ir, terms[i], repeated);
        sets[i] = set_of(&terms[i].labels);
    }

    double likely[TG_LABEL_COUNT];
    for (int label = 0; label < TG_LABEL_COUNT; label++)
        likely[label] = tg_likely_length(ir, lengths[label]);
    const tg_product_step *steps =
        tg_order_products(arena, &(tg_network){sets, count, result, likely});
    for (int i = 0; i < count - 1; i++) {
        term *first = &terms[steps[i].first];
        *first = cheaper_product(ir, first, &terms[steps[i].second], steps[i].kept,
                                 i == count - 2 ? order : &TG_NO_INTS);
    }
    return terms[0];
}

typedef struct {
    const char *text;
    tg_arena *arena; /* for this call alone, so that repeating it does not grow the graph */
} einsum;

static const tg_node *build_einsum(tg_ir *ir, const tg_node **in, const tg_call *call)
{
    const einsum *given = call->args;
    int count = call->count;
    tg_equation equation = tg_parse_equation(given->arena, given->text, in, count);
    tg_promote_all(ir, in, count, call);
    tg_dtype dtype = in[0]->type->dtype;
    tg_check_family(dtype, TG_NUMERIC);

    term *terms = TG_NEW(given->arena, term, count);
    for (int i = 0; i < count; i++)
        terms[i] = on_diagonals(
            ir, (term){tg_ir_cast(ir, in[i], tg_working_dtype(dtype)), equation.operands[i]});
    tg_dim lengths[TG_LABEL_COUNT];
    find_lengths(ir, terms, count, lengths);
    for (int i = 0; i < count; i++) {
        int rank = terms[i].labels.count;
        terms[i] = without_stretching_axes(ir, terms[i], lengths);
        if (terms[i].labels.count < rank)
            tg_refuse_if_strict(call, "broadcasting");
    }

    term result = contracted(ir, given->arena, terms, count, &equation.result, lengths);
    return tg_ir_transpose(ir, tg_ir_cast(ir, result.node, dtype),
                           axes_of(&result, equation.result));
}

tg_tensor *tg_einsum(const char *equation, tg_tensor *const *operands, int count)
{
    if (!operands || count < 1)
        return NULL;
    if (!equation) {
        tg_graph_fail(tg_graph_among(operands, count), TG_ERR_ARG, "einsum: the equation is NULL");
        return NULL;
    }
    tg_arena arena = {};
    tg_tensor *result =
        TG_RECORD("einsum", build_einsum, operands, count, .args = &(einsum){equation, &arena});
    tg_arena_free(&arena);
    return result;
}
