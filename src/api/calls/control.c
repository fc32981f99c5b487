/* Branches and loops. A body runs on placeholders; what it records becomes a region, and whatever
 * else that reads becomes an operand. */
#include "tgraph/control.h"

#include "api/check.h"
#include "api/conform.h"
#include "api/extract.h"
#include "api/handle.h"
#include "api/tuple.h"
#include "ir/build.h"
#include "tgraph/shape.h"
#include "tgraph/tensor.h"

typedef struct recording recording;

struct recording {
    tg_graph *g;
    void (*record)(recording *r);
    const void *call;
    tg_arena *arena;
    tg_body body;
    tg_values operands;
    tg_value *outer_token, *inner_token;
    bool is_impure;
    tg_tensor **results; /* in the body's scope */
};

static void check_list(const char *name, const void *list, int count)
{
    if (count < 0 || (count && !list))
        tg_fail(TG_ERR_ARG, "the list of %s is %s and its count is %d", name, list ? "set" : "NULL",
                count);
}

static void check_callback(bool is_set)
{
    if (!is_set)
        tg_fail(TG_ERR_ARG, "a callback is NULL");
}

static tg_value *value_of(const recording *r, tg_tensor *x)
{
    tg_handle_check(r->g, x);
    return tg_handle_value(x);
}

/* The body's scope holds the value, whatever is written to its tensors. */
static tg_value *hold(const recording *r, tg_value *value)
{
    tg_handle_bind(tg_handle_new(r->g), tg_value_retain(value));
    return value;
}

static tg_value *placeholder(const recording *r, const tg_type *type)
{
    tg_tensor *holder = tg_handle_new(r->g);
    holder->value = tg_value_new(&r->g->values, TG_VALUE_INPUT, type);
    holder->value->name = NULL;
    return holder->value;
}

static void pass(recording *r, tg_value *operand, tg_value *inside)
{
    TG_PUSH(r->arena, r->operands, hold(r, operand));
    TG_PUSH(r->arena, r->body.arguments, inside);
}

static void pass_carried(recording *r, tg_tensor *const *carried, int count)
{
    check_list("carried tensors", (const void *)carried, count);
    for (int i = 0; i < count; i++) {
        tg_value *first = value_of(r, carried[i]);
        pass(r, first, placeholder(r, first->type));
    }
}

static tg_tensor **tensors_for(const recording *r, tg_value *const *values, int count)
{
    tg_tensor **tensors = TG_NEW(r->arena, tg_tensor *, count);
    for (int i = 0; i < count; i++) {
        tensors[i] = tg_handle_new(r->g);
        tg_handle_bind(tensors[i], tg_value_retain(values[i]));
    }
    return tensors;
}

static void set_token(tg_graph *g, tg_value *token)
{
    tg_value_retain(token);
    tg_value_release(&g->values, g->token);
    g->token = token;
}

/* After a callback. Gives the token that it left, and resets that for the next one. */
static tg_value *end_callback(recording *r)
{
    if (r->g->error.status)
        tg_fail(r->g->error.status, "%s", r->g->error.message);
    tg_value *token = hold(r, r->g->token);
    r->is_impure |= token != r->inner_token;
    set_token(r->g, r->inner_token);
    return token;
}

static void add_roots(recording *r, tg_tensor *const *tensors, int count)
{
    for (int i = 0; i < count; i++) {
        if (!tensors[i])
            tg_fail(TG_ERR_ARG, "a callback left its result %d NULL", i);
        TG_PUSH(r->arena, r->body.roots, hold(r, value_of(r, tensors[i])));
    }
}

/* Broadcasting may spell a length otherwise than the first value does. Each run checks it. */
static void respell_carried(recording *r, tg_tensor **next, int count)
{
    for (int i = 0; i < count; i++) {
        tg_shape found = tg_shape_of(next[i]), wanted = r->body.arguments.at[i]->type->shape;
        bool fits = found.count == wanted.count && !tg_ints_equal(&found, &wanted);
        for (int axis = 0; fits && axis < found.count; axis++)
            fits = tg_may_be_equal(&r->g->ir, found.at[axis], wanted.at[axis]);
        if (fits)
            next[i] = tg_expect_shape(next[i], wanted);
    }
}

static void carry_token(recording *r, tg_value *last)
{
    if (!r->is_impure)
        return;
    pass(r, r->outer_token, r->inner_token);
    TG_PUSH(r->arena, r->body.roots, last);
}

static const tg_region *extract(recording *r)
{
    return tg_extract_body(r->g, r->arena, &r->body, &r->operands);
}

static const tg_region *part_of(const recording *r, const tg_region *whole, int first, int count)
{
    return tg_ir_region(&r->g->ir, whole->params, (tg_nodes){whole->results.at + first, count});
}

/* A token would be the result after the first `carried`. */
static void record_op(recording *r, tg_op op, const void *attrs, int carried, int stacked)
{
    r->results = TG_NEW(r->arena, tg_tensor *, carried + stacked);
    r->g->body_depth--;
    tg_record_tuple(r->g, op, attrs, r->operands, r->is_impure ? carried : -1, r->results);
}

static void record_in_scope(void *data)
{
    recording *r = data;
    tg_graph *g = r->g;
    if (g->body_depth++ == TG_MAX_NESTING)
        tg_fail(TG_ERR_UNSUPPORTED, "bodies nest more than %d deep", TG_MAX_NESTING);
    r->outer_token = hold(r, tg_token(g));
    r->body.since = g->values.serials;
    r->inner_token = placeholder(r, r->outer_token->type);
    set_token(g, r->inner_token);
    r->record(r);
}

/* Fills the two lists of results, one after the other. */
static tg_status record(const char *name, recording r, tg_tensor **first, int first_count,
                        tg_tensor **second, int second_count)
{
    tg_graph *g = r.g;
    tg_arena arena = {};
    int depth = g ? g->body_depth : 0;
    r.arena = &arena;
    tg_scope_begin(g);
    tg_status status = tg_graph_try(g, name, record_in_scope, &r);
    if (g)
        g->body_depth = depth;
    if (g && r.outer_token && (status || !r.is_impure))
        set_token(g, r.outer_token);
    for (int i = 0; first && i < first_count; i++)
        first[i] = status ? NULL : tg_keep(r.results[i]);
    for (int i = 0; second && i < second_count; i++)
        second[i] = status ? NULL : tg_keep(r.results[first_count + i]);
    tg_scope_end(g);
    tg_arena_free(&arena);
    return status;
}

static const tg_node *build_verdict(tg_ir *ir, const tg_node **in, const tg_call *call)
{
    (void)call;
    if (in[0]->type->dtype != TG_BOOL)
        tg_fail(TG_ERR_DTYPE, "a condition must be bool");
    if (tg_expr_product(ir, &in[0]->type->shape) != 1)
        tg_fail(TG_ERR_SHAPE, "a condition must have one element");
    return tg_ir_reshape(ir, in[0], TG_SCALAR_SHAPE);
}

typedef struct {
    tg_tensor *condition;
    tg_branch *branches[2];
    void *context;
    tg_tensor **results;
    int count;
} cond_call;

static void record_cond(recording *r)
{
    const cond_call *call = r->call;
    check_callback(call->branches[0] && call->branches[1]);
    check_list("results", (const void *)call->results, call->count);
    TG_PUSH(r->arena, r->operands, value_of(r, call->condition));
    tg_tensor **results[2];
    tg_value *tokens[2];
    for (int i = 0; i < 2; i++) {
        results[i] = TG_NEW(r->arena, tg_tensor *, call->count);
        call->branches[i](results[i], call->context);
        tokens[i] = end_callback(r);
    }
    add_roots(r, results[0], call->count);
    carry_token(r, tokens[0]);
    add_roots(r, results[1], call->count);
    if (r->is_impure)
        TG_PUSH(r->arena, r->body.roots, tokens[1]);

    const tg_region *both = extract(r);
    int each = call->count + r->is_impure;
    tg_cond_attrs attrs = {part_of(r, both, 0, each), part_of(r, both, each, each)};
    record_op(r, TG_OP_COND, &attrs, call->count, 0);
}

tg_status tg_cond(tg_tensor *condition, tg_branch *if_true, tg_branch *if_false, void *context,
                  int count, tg_tensor **results)
{
    tg_tensor *verdict = TG_RECORD("cond", build_verdict, TG_OPERANDS(condition));
    cond_call call = {verdict, {if_true, if_false}, context, results, count};
    tg_status status = record("cond", (recording){tg_graph_of(condition), record_cond, &call},
                              results, count, NULL, 0);
    tg_release(verdict);
    return status;
}

typedef struct {
    tg_tensor **carried;
    int count;
    tg_while_condition *condition;
    tg_while_body *body;
    void *context;
} while_call;

static void record_while(recording *r)
{
    const while_call *call = r->call;
    check_callback(call->condition && call->body);
    pass_carried(r, call->carried, call->count);
    tg_tensor *holds =
        call->condition(tensors_for(r, r->body.arguments.at, call->count), call->context);
    holds = TG_RECORD("while", build_verdict, TG_OPERANDS(holds));
    end_callback(r);
    if (r->is_impure)
        tg_fail(TG_ERR_UNSUPPORTED, "the condition makes an impure call; make it in the body");
    add_roots(r, &holds, 1);

    tg_tensor **next = tensors_for(r, r->body.arguments.at, call->count);
    call->body(next, call->context);
    respell_carried(r, next, call->count);
    tg_value *token = end_callback(r);
    add_roots(r, next, call->count);
    carry_token(r, token);

    const tg_region *both = extract(r);
    tg_loop_attrs attrs = {part_of(r, both, 0, 1), part_of(r, both, 1, call->count + r->is_impure)};
    record_op(r, TG_OP_WHILE, &attrs, call->count, 0);
}

tg_status tg_while(tg_tensor **carried, int count, tg_while_condition *condition,
                   tg_while_body *body, void *context)
{
    while_call call = {carried, count, condition, body, context};
    return record("while", (recording){tg_graph_among(carried, count), record_while, &call},
                  carried, count, NULL, 0);
}

typedef struct {
    const tg_scan_arguments *arguments;
    tg_scan_body *body;
    void *context;
} scan_call;

static const tg_node *build_rows(tg_ir *ir, const tg_node **in, const tg_call *call)
{
    tg_dim steps = *(const tg_dim *)call->args;
    if (!tg_node_rank(in[0]))
        tg_fail(TG_ERR_SHAPE, "an input needs an axis to step along");
    if (!tg_may_be_equal(ir, tg_node_length(in[0], 0), steps))
        tg_fail(TG_ERR_SHAPE, "the first input has %s rows", tg_expr_text(ir, steps));
    return tg_refined_axis(ir, in[0], 0, steps);
}

static tg_dim count_steps(const recording *r, const tg_scan_arguments *given)
{
    tg_check_dim(&r->g->ir, given->steps);
    const tg_type *first = given->input_count ? value_of(r, given->inputs[0])->type : NULL;
    return first && first->shape.count ? first->shape.at[0] : given->steps;
}

static void record_scan(recording *r)
{
    const scan_call *call = r->call;
    const tg_scan_arguments *given = call->arguments;
    check_callback(call->body);
    check_list("inputs", (const void *)given->inputs, given->input_count);
    check_list("outputs", (const void *)given->outputs, given->output_count);
    pass_carried(r, given->carried, given->carried_count);
    tg_scan_attrs attrs = {count_steps(r, given), .sliced = given->input_count,
                           .reverse = given->reverse};
    tg_values inputs = {}, rows = {};
    for (int i = 0; i < given->input_count; i++) {
        tg_tensor *input = TG_RECORD("scan", build_rows, TG_OPERANDS(given->inputs[i]),
                                     .args = &attrs.steps, .graph = r->g);
        TG_PUSH(r->arena, inputs, value_of(r, input));
        tg_axes rest = tg_ints_span(1, input->value->type->shape.count);
        tg_shape row = tg_ints_pick(&input->value->type->shape, &rest);
        TG_PUSH(r->arena, rows,
                placeholder(r, tg_ir_type(&r->g->ir, input->value->type->dtype, &row)));
    }

    tg_tensor **next = tensors_for(r, r->body.arguments.at, given->carried_count);
    tg_tensor **outputs = TG_NEW(r->arena, tg_tensor *, given->output_count);
    call->body(next, tensors_for(r, rows.at, rows.count), outputs, call->context);
    respell_carried(r, next, given->carried_count);
    tg_value *token = end_callback(r);
    add_roots(r, next, given->carried_count);
    carry_token(r, token);
    attrs.carried = r->body.roots.count;
    add_roots(r, outputs, given->output_count);
    for (int i = 0; i < inputs.count; i++)
        pass(r, inputs.at[i], rows.at[i]);

    attrs.body = extract(r);
    record_op(r, TG_OP_SCAN, &attrs, given->carried_count, given->output_count);
}

tg_status tg_scan(tg_graph *g, const tg_scan_arguments *arguments, tg_scan_body *body,
                  void *context)
{
    if (!arguments)
        return tg_graph_fail(g, TG_ERR_ARG, "scan: the arguments are NULL");
    scan_call call = {arguments, body, context};
    return record("scan", (recording){g, record_scan, &call}, arguments->carried,
                  arguments->carried_count, arguments->outputs, arguments->output_count);
}

static const tg_node *build_checked(tg_ir *ir, const tg_node **in, const tg_call *call)
{
    (void)call;
    if (in[1]->type->dtype != TG_BOOL)
        tg_fail(TG_ERR_DTYPE, "a condition must be bool");
    tg_axes all = tg_ints_span(0, tg_node_rank(in[1]));
    return tg_ir_binary(ir, TG_OP_CHECK, in[0], tg_ir_reduce(ir, TG_OP_MINIMUM, in[1], all));
}

tg_tensor *tg_checked(tg_tensor *x, tg_tensor *condition)
{
    return TG_RECORD("checked", build_checked, TG_OPERANDS(x, condition));
}
