/* If, Loop and Scan. */
#include "formats/onnx/node.h"
#include "formats/onnx/nodes.h"

#include "api/graph.h"
#include "support/limits.h"

static tg_tensor **new_tensors(const tg_onnx_node *node, int count)
{
    return TG_NEW(tg_onnx_arena(node), tg_tensor *, count);
}

static void set_late_outputs(tg_onnx_node *node, int first, tg_tensor *const *tensors, int count)
{
    tg_raise_graph_error(node->g);
    for (int i = 0; i < count; i++)
        node->outputs.at[first + i] =
            tg_onnx_late_value(node->importer, tensors[i], "control flow");
}

static bool is_true(tg_onnx_importer *importer, tg_onnx_value *value)
{
    if (tg_element_count(tg_onnx_tensor_of(value)) != 1)
        tg_fail(TG_ERR_SHAPE, "'%s' must have one element", value->name);
    return *(const bool *)tg_onnx_elements(importer, value, TG_BOOL);
}

static tg_tensor *as_scalar(const tg_onnx_value *value)
{
    return tg_reshape(tg_onnx_tensor_of(value), TG_SCALAR_SHAPE);
}

/* One use of a body inside a callback of the library. */
typedef struct {
    tg_onnx_importer *importer;
    const TgOnnx__GraphProto *body;
    tg_onnx_values inputs, outputs;
} body_use;

static void import_tensor_body(void *data)
{
    body_use *use = data;
    use->outputs = tg_onnx_import_body(use->importer, use->body, use->inputs);
    TG_EACH (output, use->outputs)
        tg_onnx_tensor_of(*output);
}

/* A failure must not unwind through the library, so it goes to the graph, which fails the call. */
static bool in_callback(tg_onnx_importer *importer, void (*work)(void *data), void *data)
{
    tg_error error;
    if (tg_try(&error, work, data) != TG_OK)
        tg_graph_fail(importer->graph, error.status, "%s", error.message);
    return tg_graph_status(importer->graph) == TG_OK;
}

static void copy_tensors(tg_tensor **tensors, tg_onnx_value *const *values, int count)
{
    for (int i = 0; i < count; i++)
        tensors[i] = tg_onnx_tensor_of(values[i]);
}

static void push_late(tg_onnx_importer *importer, tg_onnx_values *values, tg_tensor *const *tensors,
                      int count)
{
    for (int i = 0; i < count; i++)
        TG_PUSH(importer->store.arena, *values,
                tg_onnx_late_value(importer, tensors[i], "the step of a loop"));
}

/* If */

static void record_branch(body_use *branch, tg_tensor **results)
{
    if (in_callback(branch->importer, import_tensor_body, branch))
        copy_tensors(results, branch->outputs.at, branch->outputs.count);
}

static void then_branch(tg_tensor **results, void *branches)
{
    record_branch(branches, results);
}

static void else_branch(tg_tensor **results, void *branches)
{
    record_branch((body_use *)branches + 1, results);
}

/* Where the import can decide, it takes one branch, which need not fit the other. */
static void choose_branch(tg_onnx_node *node)
{
    tg_onnx_importer *importer = node->importer;
    int count = node->outputs.count;
    body_use branches[] = {{importer, tg_onnx_body(node, "then_branch", count)},
                           {importer, tg_onnx_body(node, "else_branch", count)}};
    tg_onnx_value *condition = node->inputs.at[0];
    if (!condition->obstacle) {
        const body_use *taken = &branches[!is_true(importer, condition)];
        node->outputs = tg_onnx_import_body(importer, taken->body, taken->inputs);
        return;
    }
    tg_tensor **results = new_tensors(node, count);
    tg_cond(as_scalar(condition), then_branch, else_branch, branches, count, results);
    set_late_outputs(node, 0, results, count);
}

/* Loop. Its inputs, and those of its body, are a count, a condition and the carried values. */

enum { STEP, GOES_ON, FIRST_CARRIED };

typedef struct {
    tg_onnx_node *node;
    const TgOnnx__GraphProto *body;
    int carried_count, row_count;
    bool ends_by_count; /* so the body must keep its condition true */
    tg_tensor *limit;
    tg_tensor **carried, **rows; /* of the step that is being recorded */
} loop;

static tg_onnx_values step_inputs(const loop *l, tg_onnx_value *step)
{
    tg_onnx_values inputs = {};
    TG_PUSH(tg_onnx_arena(l->node), inputs, step);
    TG_PUSH(tg_onnx_arena(l->node), inputs, tg_onnx_number_value(l->node->importer, TG_BOOL, true));
    return inputs;
}

static void import_step(void *data)
{
    loop *l = data;
    tg_onnx_importer *importer = l->node->importer;
    tg_tensor *step = l->carried[STEP];
    body_use use = {importer, l->body,
                    step_inputs(l, tg_onnx_late_value(importer, step, "the step of a loop"))};
    push_late(importer, &use.inputs, l->carried + FIRST_CARRIED, l->carried_count);
    tg_onnx_scope outer = tg_onnx_enter_step(importer, step);
    import_tensor_body(&use);
    importer->scope = outer;

    /* Without a first condition, that of the body is ignored. */
    if (tg_onnx_has_input(l->node, GOES_ON)) {
        if (l->ends_by_count && !is_true(importer, use.outputs.at[0]))
            tg_fail(TG_ERR_UNSUPPORTED, "the loop ends early");
        l->carried[GOES_ON] = as_scalar(use.outputs.at[0]);
    }
    l->carried[STEP] = tg_add_scalar(step, 1);
    copy_tensors(l->carried + FIRST_CARRIED, use.outputs.at + 1, l->carried_count);
    if (l->rows)
        copy_tensors(l->rows, use.outputs.at + 1 + l->carried_count, l->row_count);
}

static void step_with_rows(tg_tensor **carried, tg_tensor *const *none, tg_tensor **rows,
                           void *context)
{
    (void)none;
    loop *l = context;
    l->carried = carried;
    l->rows = rows;
    in_callback(l->node->importer, import_step, l);
}

static void step_without_rows(tg_tensor **carried, void *context)
{
    step_with_rows(carried, NULL, NULL, context);
}

static tg_tensor *goes_on(tg_tensor *const *carried, void *context)
{
    const loop *l = context;
    return tg_logical_and(carried[GOES_ON], tg_lt(carried[STEP], l->limit));
}

static tg_tensor **first_carried(const loop *l)
{
    tg_onnx_node *node = l->node;
    tg_tensor **carried = new_tensors(node, FIRST_CARRIED + l->carried_count);
    carried[STEP] = tg_scalar(node->g, TG_I64, 0);
    carried[GOES_ON] = tg_onnx_has_input(node, GOES_ON) ? as_scalar(node->inputs.at[GOES_ON])
                                                        : tg_scalar(node->g, TG_BOOL, true);
    copy_tensors(carried + FIRST_CARRIED, node->inputs.at + FIRST_CARRIED, l->carried_count);
    return carried;
}

static void run_steps(loop *l, tg_dim steps)
{
    tg_scan_arguments scan = {first_carried(l),
                              NULL,
                              new_tensors(l->node, l->row_count),
                              FIRST_CARRIED + l->carried_count,
                              0,
                              l->row_count,
                              steps};
    tg_scan(l->node->g, &scan, step_with_rows, l);
    set_late_outputs(l->node, 0, scan.carried + FIRST_CARRIED, l->carried_count);
    set_late_outputs(l->node, l->carried_count, scan.outputs, l->row_count);
}

static void loop_by_count(void *data)
{
    loop *l = data;
    tg_onnx_node *node = l->node;
    if (!tg_onnx_has_input(node, STEP) || tg_onnx_is_late(node, STEP) ||
        tg_onnx_input_dim(node, STEP) == INT64_MAX ||
        (tg_onnx_has_input(node, GOES_ON) && !is_true(node->importer, node->inputs.at[GOES_ON])))
        tg_fail(TG_ERR_UNSUPPORTED, "no count decides the steps");
    l->ends_by_count = true;
    run_steps(l, tg_dim_max(node->g, tg_onnx_input_dim(node, STEP), 0));
}

/* Rows need room before they are written, so a loop that has any first runs to count its steps. */
static void loop_by_condition(void *data)
{
    loop *l = data;
    tg_onnx_node *node = l->node;
    l->ends_by_count = false;
    l->limit = tg_onnx_has_input(node, STEP) ? as_scalar(node->inputs.at[STEP])
                                             : tg_integer(node->g, TG_I64, INT64_MAX);
    tg_tensor **carried = first_carried(l);
    int first_node = node->importer->node_count;
    tg_while(carried, FIRST_CARRIED + l->carried_count, goes_on, step_without_rows, l);
    set_late_outputs(node, 0, carried + FIRST_CARRIED, l->carried_count);
    if (!l->row_count)
        return;
    node->importer->node_count = first_node; /* so both runs draw the same random numbers */
    run_steps(l, tg_onnx_computed_length(node, carried[STEP], TG_NO_BOUND));
}

static void unroll(loop *l, int64_t limit)
{
    tg_onnx_node *node = l->node;
    tg_onnx_importer *importer = node->importer;
    tg_onnx_value *condition = node->inputs.at[GOES_ON];
    tg_onnx_value *const *carried = node->inputs.at + FIRST_CARRIED;
    TG_VEC(tg_onnx_value **) rows = {};
    while (rows.count < limit && (!condition || is_true(importer, condition))) {
        if (rows.count == TG_MAX_ONNX_UNROLLED_STEPS)
            tg_fail(TG_ERR_UNSUPPORTED, "unrolling over %d steps is not supported", rows.count);
        tg_onnx_values inputs = step_inputs(l, tg_onnx_number_value(importer, TG_I64, rows.count));
        for (int i = 0; i < l->carried_count; i++)
            TG_PUSH(tg_onnx_arena(node), inputs, carried[i]);
        tg_onnx_values outputs = tg_onnx_import_step(importer, l->body, inputs, rows.count);
        condition = condition ? outputs.at[0] : NULL;
        carried = outputs.at + 1;
        TG_PUSH(tg_onnx_arena(node), rows, outputs.at + 1 + l->carried_count);
    }

    for (int i = 0; i < l->carried_count; i++)
        node->outputs.at[i] = carried[i];
    tg_tensor **parts = new_tensors(node, rows.count);
    for (int i = 0; i < l->row_count; i++) {
        for (int step = 0; step < rows.count; step++)
            parts[step] = tg_onnx_tensor_of(rows.at[step][i]);
        set_late_outputs(node, l->carried_count + i,
                         (tg_tensor *[]){tg_stack(parts, rows.count, 0)}, 1);
    }
}

static void forget_failure(tg_onnx_importer *importer, const tg_onnx_importer *before)
{
    tg_graph_clear_error(importer->graph);
    tg_graph_clear_error(importer->scratch);
    importer->scope = before->scope;
    importer->place = before->place;
}

static bool is_known_or_absent(const tg_onnx_node *node, int index)
{
    return !tg_onnx_has_input(node, index) || !node->inputs.at[index]->obstacle;
}

/* Only the body shows which form fits: whether it can end the loop, and whether its shapes or
 * sequences change from step to step, as a compiled loop's cannot. So each is tried in turn. */
static void choose_loop(tg_onnx_node *node)
{
    int carried_count = node->inputs.count - FIRST_CARRIED;
    if (carried_count < 0 || carried_count > node->outputs.count)
        tg_fail(TG_ERR_FORMAT, "its %d inputs do not fit its outputs", node->inputs.count);
    tg_onnx_require_inputs(node, FIRST_CARRIED, node->inputs.count);
    loop l = {node, tg_onnx_body(node, "body", 1 + node->outputs.count), carried_count,
              node->outputs.count - carried_count};

    tg_onnx_importer before = *node->importer;
    tg_error error;
    if (tg_try(&error, loop_by_count, &l) == TG_OK)
        return;
    forget_failure(node->importer, &before);
    if (tg_try(&error, loop_by_condition, &l) == TG_OK)
        return;
    if (!is_known_or_absent(node, STEP) || !is_known_or_absent(node, GOES_ON))
        tg_fail(error.status, "%s", error.message);
    forget_failure(node->importer, &before);
    unroll(&l, tg_onnx_input_number(node, STEP, INT64_MAX));
}

/* Scan */

typedef struct {
    tg_onnx_node *node;
    const TgOnnx__GraphProto *body;
    int state_count, input_count, output_count;
    tg_onnx_list input_axes, output_axes, input_directions, output_directions;
    tg_tensor **states, *const *rows, **outputs; /* of the step that is being recorded */
} scan;

static int64_t entry(tg_onnx_list list, int index)
{
    return index < list.count ? list.at[index] : 0;
}

/* Each scan takes this as one more input, for its random operators. */
static tg_tensor *step_numbers(tg_tensor *rows)
{
    return tg_arange(tg_graph_of(rows), TG_I64, 0, tg_length(rows, 0), 1);
}

static void import_scan_step(void *data)
{
    scan *s = data;
    body_use use = {s->node->importer, s->body};
    push_late(use.importer, &use.inputs, s->states, s->state_count);
    push_late(use.importer, &use.inputs, s->rows, s->input_count);
    tg_onnx_scope outer = tg_onnx_enter_step(use.importer, s->rows[s->input_count]);
    import_tensor_body(&use);
    use.importer->scope = outer;
    copy_tensors(s->states, use.outputs.at, s->state_count);
    copy_tensors(s->outputs, use.outputs.at + s->state_count, s->output_count);
}

static void scan_step(tg_tensor **states, tg_tensor *const *rows, tg_tensor **outputs,
                      void *context)
{
    scan *s = context;
    s->states = states;
    s->rows = rows;
    s->outputs = outputs;
    in_callback(s->node->importer, import_scan_step, s);
}

static tg_tensor *in_direction(tg_tensor *rows, int64_t is_reversed)
{
    return is_reversed ? tg_flip(rows, TG_AXES(0)) : rows;
}

/* `operands` are the first states and the inputs, and `results` the last states and the outputs. */
typedef struct {
    scan *scan;
    tg_tensor *const *operands;
    tg_tensor **results;
} scan_use;

static void run_scan(void *data)
{
    const scan_use *use = data;
    scan *s = use->scan;
    tg_tensor **inputs = new_tensors(s->node, s->input_count + 1);
    tg_tensor **outputs = use->results + s->state_count;
    for (int i = 0; i < s->state_count; i++)
        use->results[i] = use->operands[i];
    for (int i = 0; i < s->input_count; i++) {
        tg_tensor *x = use->operands[s->state_count + i];
        inputs[i] = in_direction(tg_onnx_move_axis(x, entry(s->input_axes, i), 0),
                                 entry(s->input_directions, i));
    }
    inputs[s->input_count] = step_numbers(inputs[0]);
    tg_scan_arguments arguments = {use->results,       inputs,         outputs, s->state_count,
                                   s->input_count + 1, s->output_count};
    tg_scan(s->node->g, &arguments, scan_step, s);
    tg_raise_graph_error(s->node->g);
    for (int i = 0; i < s->output_count; i++)
        outputs[i] = tg_onnx_move_axis(in_direction(outputs[i], entry(s->output_directions, i)), 0,
                                       entry(s->output_axes, i));
}

static void scan_sample(tg_tensor **none, tg_tensor *const *operands, tg_tensor **results,
                        void *context)
{
    (void)none;
    scan *s = context;
    tg_onnx_importer *importer = s->node->importer;
    tg_onnx_scope outer = tg_onnx_enter_step(importer, operands[s->state_count + s->input_count]);
    in_callback(importer, run_scan, &(scan_use){s, operands, results});
    importer->scope = outer;
}

/* In opset 8 the first input holds lengths, and each operand starts with an axis of samples. */
static void choose_scan(tg_onnx_node *node)
{
    bool has_samples = tg_onnx_opset(node) < 9;
    if (has_samples && tg_onnx_has_input(node, 0))
        tg_fail(TG_ERR_UNSUPPORTED, "the input 'sequence_lens' is not supported");
    tg_onnx_require_inputs(node, has_samples, node->inputs.count);
    int operand_count = node->inputs.count - has_samples, count = node->outputs.count;
    int input_count = tg_onnx_count(node, "num_scan_inputs", 0),
        states = operand_count - input_count;
    if (states < 0 || states > count)
        tg_fail(TG_ERR_FORMAT, "num_scan_inputs=%d does not fit its inputs and outputs",
                input_count);
    scan s = {node,
              tg_onnx_body(node, "body", count),
              states,
              input_count,
              count - states,
              tg_onnx_ints(node, "scan_input_axes"),
              tg_onnx_ints(node, "scan_output_axes"),
              tg_onnx_ints(node, has_samples ? "directions" : "scan_input_directions"),
              tg_onnx_ints(node, "scan_output_directions")};

    tg_tensor **operands = new_tensors(node, operand_count + 1),
              **results = new_tensors(node, count);
    copy_tensors(operands, node->inputs.at + has_samples, operand_count);
    if (has_samples) {
        operands[operand_count] = step_numbers(operands[0]);
        tg_scan(node->g, &(tg_scan_arguments){NULL, operands, results, 0, operand_count + 1, count},
                scan_sample, &s);
    } else {
        run_scan(&(scan_use){&s, operands, results});
    }
    set_late_outputs(node, 0, results, count);
}

const tg_onnx_operator tg_onnx_control_ops[] = {
    {"If", 1, 1, 1, .choose = choose_branch},
    {"Loop", 1, 0, TG_VARIADIC, .choose = choose_loop},
    {"Scan", 8, 0, TG_VARIADIC, .choose = choose_scan},
    {0},
};
