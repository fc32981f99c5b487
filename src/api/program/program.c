#include "api/program/program.h"

#include "api/code/folding_compiler.h"
#include "api/code/shared_pool.h"
#include "api/dump/dump.h"
#include "api/graph.h"
#include "api/options.h"
#include "codegen/codegen.h"
#include "ir/interpret.h"
#include "ir/transfer.h"
#include "passes/passes.h"

#include <stdlib.h>
#include <string.h>

static tg_threads choose_threads(const tg_compile_options *options)
{
    if (options->threads < 0)
        tg_fail(TG_ERR_ARG, "the thread count %d is negative", options->threads);
    tg_threads threads = options->pool ? *options->pool : *tg_shared_threads();
    if (!threads.parallel_for || threads.count < 1)
        tg_fail(TG_ERR_ARG, "a pool needs a parallel_for and a positive count");
    if (options->threads && options->threads < threads.count)
        threads.count = options->threads;
    return threads;
}

static const tg_kernel_summary *summarize_steps(tg_ir *ir, const tg_plan *plan)
{
    tg_kernel_summary *summaries = TG_NEW(&ir->arena, tg_kernel_summary, plan->steps.count);
    for (int i = 0; i < plan->steps.count; i++)
        summaries[i] = tg_summarize_step(ir, plan->steps.at[i].node);
    return summaries;
}

tg_program *tg_program_new(tg_threads threads)
{
    tg_program *program = malloc(sizeof *program);
    if (!program)
        tg_fail(TG_ERR_MEMORY, "out of memory");
    *program = (tg_program){.threads = threads};
    return program;
}

void tg_program_build(tg_program *program, const tg_module *module, bool profile,
                      tg_fold_cache *shared)
{
    tg_ir *ir = &program->ir;
    program->contract = tg_contract_of(ir, module);
    tg_executable_options options = {
        .observed = profile, .folding = {&tg_folding_compiler, program->consumes_weights, shared}};
    program->executable = tg_executable_new(ir, module, options);
    if (profile)
        program->summaries = summarize_steps(ir, &program->executable->driver->plan);
}

typedef struct {
    tg_graph *g; /* NULL once it is freed */
    const tg_compile_options *options;
    tg_program *program;
    tg_module module;
} compilation;

static void take_module(void *data)
{
    compilation *job = data;
    if (job->options->target || job->options->cpu)
        tg_fail(TG_ERR_ARG, "a program runs on this machine, so it takes no target or cpu");
    job->program = tg_program_new(choose_threads(job->options));
    job->module = tg_chosen_module(&job->program->ir, job->g, job->options);
    tg_blob *runs = job->g->training_runs;
    if (runs && job->module.states.count)
        job->program->training_runs =
            tg_blob_defer(&job->program->ir.arena, tg_blob_retain(runs))->bytes;
}

static void build(void *data)
{
    compilation *job = data;
    tg_dump_if_asked(&job->program->ir, &job->module);
    tg_program_build(job->program, &job->module, job->options->profile,
                     job->g ? &job->g->folded : NULL);
}

tg_program *tg_compile(tg_graph *g, const tg_compile_options *options)
{
    compilation job = {g, tg_options_or_defaults(options)};
    if (tg_graph_try(g, NULL, take_module, &job) || tg_graph_try(g, NULL, build, &job)) {
        tg_program_free(job.program);
        return NULL;
    }
    return job.program;
}

tg_program *tg_graph_into_program(tg_graph *g, const tg_compile_options *options, tg_error *error)
{
    compilation job = {g, tg_options_or_defaults(options)};
    tg_status status = tg_graph_try_last(g, take_module, &job, error);
    job.g = NULL;
    if (!status) {
        job.program->consumes_weights = true;
        status = tg_try(error, build, &job);
    }
    if (status)
        tg_program_free(job.program);
    return status ? NULL : job.program;
}

void tg_program_free(tg_program *program)
{
    if (!program)
        return;
    for (tg_frame *frame = program->frames, *older; frame; frame = older) {
        older = frame->older;
        tg_workspace_free(&frame->workspace);
        free(frame);
    }
    tg_ir_free(&program->ir);
    free(program);
}

const tg_signature *tg_program_signature(const tg_program *program)
{
    return program ? &program->contract.signature : NULL;
}

int tg_program_kernel_count(const tg_program *program)
{
    return program ? program->executable->step_count : 0;
}

static tg_frame *new_frame(const tg_program *program)
{
    const tg_module *module = &program->executable->module;
    const tg_signature *signature = &program->contract.signature;
    int count = module->body->params.count + module->body->results.count;
    tg_frame *frame = calloc(1, sizeof *frame + (size_t)module->symbols.count * sizeof(int64_t) +
                                    (size_t)count * (sizeof(void *) + sizeof(tg_extent)));
    if (!frame)
        return NULL;
    frame->tensors = (void **)&frame->symbols[module->symbols.count];
    frame->extents = (tg_extent *)&frame->tensors[count];
    int64_t *length = &frame->symbols[signature->dimension_count];
    for (int i = 0; i < count; i++) {
        frame->extents[i].argument = i;
        if (i >= signature->input_count + signature->output_count)
            frame->tensors[i] = length++;
    }
    return frame;
}

static tg_frame *take_frame(tg_program *program)
{
    for (tg_frame *frame = program->frames; frame; frame = frame->older)
        if (!frame->is_taken && !atomic_exchange(&frame->is_taken, true))
            return frame;
    tg_frame *frame = new_frame(program);
    if (!frame)
        return NULL;
    frame->is_taken = true;
    while (!atomic_compare_exchange_weak(&program->frames, &frame->older, frame)) {
    }
    return frame;
}

typedef struct {
    const tg_program_call *call;
    tg_program_body *body;
    tg_arena arena;
} attempt;

static void accept_and_call(void *data)
{
    attempt *job = data;
    const tg_program_call *call = job->call;
    tg_accept_inputs(&call->program->contract, call->program->executable, call->inputs,
                     call->frame->symbols);
    job->body(&job->arena, call);
}

tg_status tg_program_try(tg_program_call call, tg_program_body *body, tg_error *error)
{
    if (!call.program || !call.outputs)
        return tg_set_error(error, TG_ERR_ARG, "the %s is NULL",
                            call.program ? "list of outputs" : "program");
    call.frame = take_frame(call.program);
    if (!call.frame)
        return tg_set_error(error, TG_ERR_MEMORY, "out of memory");
    attempt job = {&call, body};
    tg_status status = tg_try_as_caller(error, accept_and_call, &job);
    tg_arena_free(&job.arena);
    atomic_store_explicit(&call.frame->is_taken, false, memory_order_release);
    return status;
}

static void accept_shapes(void *data, int stage)
{
    const tg_program_call *call = data;
    tg_accept_output_shapes(&call->program->contract, call->program->executable,
                            call->frame->symbols, call->outputs, stage);
}

void tg_program_accept_data(const tg_program_call *call)
{
    tg_accept_data(&call->program->contract, call->inputs, call->outputs, call->frame->tensors,
                   call->frame->extents);
    accept_shapes((void *)call, 0);
}

typedef struct {
    tg_buffer *outputs;
    size_t *workspace_bytes;
} inference;

static void infer(tg_arena *arena, const tg_program_call *call)
{
    (void)arena;
    const inference *wanted = call->data;
    const tg_program *program = call->program;
    const int64_t *symbols = call->frame->symbols;
    for (int i = 0; i < program->contract.signature.output_count; i++) {
        tg_buffer expected = tg_expected_output(program->executable, symbols, i, 0);
        expected.data = wanted->outputs[i].data;
        wanted->outputs[i] = expected;
    }
    if (wanted->workspace_bytes)
        *wanted->workspace_bytes =
            tg_executable_workspace_bytes(program->executable, symbols, &program->threads);
}

tg_status tg_program_infer(tg_program *program, const tg_buffer *inputs, tg_buffer *outputs,
                           size_t *workspace_bytes, tg_error *error)
{
    inference wanted = {outputs, workspace_bytes};
    return tg_program_try((tg_program_call){program, inputs, outputs, &wanted}, infer, error);
}

static void ignore_step(tg_observer *self, int64_t step)
{
    (void)self;
    (void)step;
}

/* After a burst of calls at once, the frames that it left are never taken, so other runs must give
 * their workspaces back. */
static void age_frames(tg_program *program, tg_frame *current)
{
    enum { RUNS_BETWEEN_SWEEPS = 64 };
    uint64_t now = program->frames->older ? ++program->runs : 0;
    atomic_store_explicit(&current->used_at, now + 1, memory_order_relaxed);
    if (!now || now % RUNS_BETWEEN_SWEEPS)
        return;
    for (tg_frame *frame = program->frames; frame; frame = frame->older) {
        uint64_t used_at = frame->used_at;
        if (!used_at || used_at + TG_WORKSPACE_PATIENCE > now ||
            atomic_exchange(&frame->is_taken, true))
            continue;
        tg_workspace_free(&frame->workspace);
        frame->used_at = 0;
        frame->is_taken = false;
    }
}

static void note_run(const tg_program *program)
{
    if (program->training_runs)
        atomic_fetch_add_explicit(program->training_runs, 1, memory_order_relaxed);
}

static void execute(const tg_program_call *call, tg_observer *observer,
                    void (*begin_stage)(void *data, int stage))
{
    tg_frame *frame = call->frame;
    tg_observer deaf = {ignore_step};
    age_frames(call->program, frame);
    tg_executable_run(call->program->executable,
                      &(tg_run){frame->symbols, frame->tensors, &call->program->threads,
                                &frame->workspace, observer ? observer : &deaf, begin_stage,
                                (void *)call});
    note_run(call->program);
}

void tg_program_execute(const tg_program_call *call, tg_observer *observer)
{
    execute(call, observer, accept_shapes);
}

static void run(tg_arena *arena, const tg_program_call *call)
{
    (void)arena;
    tg_program_accept_data(call);
    tg_program_execute(call, NULL);
}

tg_status tg_program_run(tg_program *program, const tg_buffer *inputs, const tg_buffer *outputs,
                         tg_error *error)
{
    return tg_program_try((tg_program_call){program, inputs, outputs}, run, error);
}

static void allocate_outputs(void *data, int stage)
{
    const tg_program_call *call = data;
    const tg_contract *contract = &call->program->contract;
    tg_buffer *outputs = call->data;
    for (int i = 0; i < contract->signature.output_count; i++) {
        if (contract->output_stages[i] != stage)
            continue;
        outputs[i] = tg_expected_output(call->program->executable, call->frame->symbols, i, stage);
        if (contract->signature.outputs[i].partner >= 0)
            continue;
        outputs[i].data = tg_aligned_alloc(tg_buffer_bytes(&outputs[i]));
        if (!outputs[i].data)
            tg_fail(TG_ERR_MEMORY, "out of memory for output %s",
                    contract->signature.outputs[i].name);
        call->frame->tensors[contract->signature.input_count + i] = outputs[i].data;
    }
}

static void produce(tg_arena *arena, const tg_program_call *call)
{
    (void)arena;
    tg_accept_data(&call->program->contract, call->inputs, NULL, call->frame->tensors,
                   call->frame->extents);
    allocate_outputs((void *)call, 0);
    execute(call, NULL, allocate_outputs);
}

tg_status tg_program_produce(tg_program *program, const tg_buffer *inputs, tg_buffer *outputs,
                             tg_error *error)
{
    int count = program && outputs ? program->contract.signature.output_count : 0;
    for (int i = 0; i < count; i++)
        outputs[i].data = NULL;
    tg_status status =
        tg_program_try((tg_program_call){program, inputs, outputs, outputs}, produce, error);
    for (int i = 0; status && i < count; i++) {
        free(outputs[i].data);
        outputs[i].data = NULL;
    }
    return status;
}

static void interpret(tg_arena *arena, const tg_program_call *call)
{
    if (call->program->consumes_weights)
        tg_fail(TG_ERR_ARG, "the program has only packed weights; make it with tg_compile");
    tg_program_accept_data(call);
    /* In a context of its own, since other threads may be reading the program's. */
    tg_ir *ir = tg_ir_new(arena);
    const tg_program *program = call->program;
    tg_module module =
        tg_transfer_module(&(tg_transfer){ir, &program->ir}, &program->executable->module);
    module.body = tg_lower_modules(ir, tg_host_target(), module.body);
    ir->progress = program->ir.progress;

    tg_blob **inputs = TG_NEW(arena, tg_blob *, module.input_names.count);
    for (int i = 0; i < module.input_names.count; i++) {
        const tg_buffer *input = &call->inputs[i];
        inputs[i] =
            tg_blob_defer(arena, tg_blob_wrap(input->data, tg_buffer_bytes(input), NULL, NULL));
    }
    tg_blob **results = tg_interpret(ir, arena, &module, inputs, call->frame->symbols);
    void **outputs = call->frame->tensors + module.input_names.count;
    int count = program->contract.signature.output_count;
    for (int i = count; i < module.output_names.count; i++) {
        memcpy(outputs[i], results[i]->bytes, sizeof(int64_t));
        accept_shapes((void *)call, 1 + i - count);
    }
    /* A result may be the very memory of a state that another is about to replace. */
    const void **values = TG_NEW(arena, const void *, count);
    for (int i = 0; i < count; i++)
        values[i] = module.states.count && results[i]->size
                        ? tg_arena_copy(arena, results[i]->bytes, results[i]->size)
                        : results[i]->bytes;
    for (int i = 0; i < count; i++)
        if (results[i]->size)
            memcpy(outputs[i], values[i], results[i]->size);
    note_run(program);
}

tg_status tg_program_interpret(tg_program *program, const tg_buffer *inputs,
                               const tg_buffer *outputs, tg_error *error)
{
    return tg_program_try((tg_program_call){program, inputs, outputs}, interpret, error);
}
