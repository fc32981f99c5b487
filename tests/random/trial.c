#include "trial.h"

#include "api/code/executable.h"
#include "api/code/folding_compiler.h"
#include "codegen/codegen.h"
#include "emulation/emulation.h"
#include "ir/build.h"
#include "ir/walk.h"
#include "passes/compiled.h"
#include "reference.h"
#include "runs.h"

#include <string.h>

typedef struct {
    tg_ir *ir;
    const random_graph *graph;
    const tg_executable *executable;
    const loaded_object *object;
    reference right;
    guarded_run run;
} trial;

static void compile(trial *t)
{
    const tg_module *module = &t->graph->module;
    const tg_target *target = test_target(t->ir, t->graph->target);
    if (!t->graph->as_object) {
        tg_executable_options options = {target, .verify = true, .folding = {&tg_folding_compiler}};
        t->executable = tg_executable_new(t->ir, module, options);
        return;
    }
    /* The default holds code for several CPUs, which share their weights. */
    const char *cpus[] = {"native", tg_find_target(&t->ir->arena, NULL, NULL)->cpu, NULL, "native"};
    static_assert(TG_COUNT_OF(cpus) == TEST_TARGETS, "one for each target");
    t->object = load_module_object(t->ir, module, cpus[t->graph->target]);
}

static void run_once(void *data)
{
    trial *t = data;
    if (t->executable)
        run_executable(t->ir, t->executable, &t->run);
    else if (t->object)
        run_object(t->ir, t->object, &t->run);
    else
        run_emulated(t->ir, &t->graph->module, &t->run);
}

static void check_states_are_kept(const trial *t)
{
    TG_EACH (state, t->graph->module.states) {
        const tg_blob *old = t->right.inputs[state->input];
        if (old->size && memcmp(t->run.outputs[state->output], old->bytes, old->size) != 0)
            tg_fail(TG_ERR_INTERNAL, "a failed run changed the state of input %d", state->input);
    }
}

/* NULL if the run fails, as it must where the interpreter does. */
static void *const *outputs_on(trial *t, const tg_threads *threads, guarded_side side)
{
    const reference *right = &t->right;
    t->run = (guarded_run){right->symbols, right->inputs, threads, side};
    tg_error error = {};
    tg_try(&error, run_once, t);
    if (!error.status != !right->error.status)
        tg_fail(TG_ERR_INTERNAL, "the run gives \"%s\", but the interpreter \"%s\"", error.message,
                right->error.message);
    if (error.status && !is_emulating())
        check_states_are_kept(t);
    return error.status ? NULL : t->run.outputs;
}

static void check_same_bits(trial *t, void *const *alone, const tg_threads *threads,
                            guarded_side side)
{
    void *const *outputs = outputs_on(t, threads, side);
    for (int i = 0; alone && outputs && i < t->graph->module.output_names.count; i++)
        if (memcmp(outputs[i], alone[i], t->right.outputs[i]->size) != 0)
            tg_fail(TG_ERR_INTERNAL, "output %d has other bits on %d threads", i, threads->count);
}

static void check_run(trial *t, const valuation *run)
{
    static tg_threads *two, *five;
    two = two ? two : tg_threads_new(2);
    five = five ? five : tg_threads_new(5);

    const tg_module *module = &t->graph->module;
    int64_t *symbols = TG_NEW(&t->ir->arena, int64_t, module->symbols.count);
    for (int i = 0; i < module->symbols.count; i++)
        symbols[i] = value_in_run((void *)run, tg_expr_atom(t->ir, module->symbols.at[i]));
    t->right = reference_of(t->ir, module, inputs_of(t->ir, t->graph, run), symbols);

    if (is_emulating() && t->right.error.status == TG_ERR_SHAPE)
        return; /* its outputs may have no size */
    void *const *alone = outputs_on(t, NULL, GUARD_END);
    if (alone)
        check_outputs(&t->right, alone);
    if (is_emulating())
        return;
    check_same_bits(t, alone, two, GUARD_START);
    check_same_bits(t, alone, five, GUARD_END);
}

/* The last value of the same type as an input, or that input reversed. */
static const tg_node *successor_of(tg_ir *ir, const tg_order *order, const tg_node *input)
{
    for (int at = order->count - 1; at >= 0; at--)
        if (order->at[at]->type == input->type && order->at[at]->op != TG_OP_PARAM &&
            order->at[at]->op != TG_OP_LENGTH)
            return order->at[at];
    tg_slice_attrs reversal = {input->type->shape, input->type->shape,
                               tg_ints_filled(tg_node_rank(input), -1)};
    TG_EACH (start, reversal.start)
        *start = tg_expr_sub(ir, *start, 1);
    return tg_ir_slice(ir, input, reversal);
}

/* Few graphs both fail and have states, so one that fails is tried again with each input as one. */
static void check_with_all_states(const trial *failed)
{
    tg_ir *ir = failed->ir;
    random_graph graph = *failed->graph;
    const tg_module *old = &failed->graph->module;
    tg_module *module = &graph.module;
    tg_order order = tg_order_of(ir, old->body->results);
    tg_nodes results = {};
    module->states = (tg_states){};
    module->output_names = (tg_names){};
    TG_EACH (input, old->body->params) {
        TG_PUSH(&ir->arena, module->states, (tg_state){results.count, results.count});
        TG_PUSH(&ir->arena, module->output_names, tg_format(&ir->arena, "next%d", results.count));
        TG_PUSH(&ir->arena, results, successor_of(ir, &order, *input));
    }
    for (int i = 0; i < old->body->results.count; i++) {
        TG_PUSH(&ir->arena, module->output_names, old->output_names.at[i]);
        TG_PUSH(&ir->arena, results, old->body->results.at[i]);
    }
    module->body = tg_ir_region(ir, old->body->params, results);
    graph.as_object = false; /* the first object is still loaded */

    trial t = {ir, &graph, .right = failed->right};
    compile(&t);
    outputs_on(&t, NULL, GUARD_END);
}

void try_graph(tg_ir *ir, const random_graph *graph)
{
    trial t = {ir, graph};
    if (!is_emulating())
        compile(&t);
    for (int run = 0; run < (tg_given_symbol_count(&graph->module) ? RUNS : 1); run++) {
        check_run(&t, &graph->runs[run]);
        if (t.right.error.status == TG_ERR_RANGE && !is_emulating())
            check_with_all_states(&t);
    }
}
