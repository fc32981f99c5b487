#include "api/dump/dump.h"

#include "api/code/folding_compiler.h"
#include "api/dump/changes.h"
#include "api/dump/draw.h"
#include "api/graph.h"
#include "api/kernel_summary.h"
#include "api/options.h"
#include "codegen/codegen.h"
#include "ir/loop_print.h"
#include "ir/print.h"
#include "passes/driver/driver.h"
#include "passes/pipeline.h"
#include "support/clock.h"

#include <inttypes.h>
#include <string.h>

static const char first_stage[] = "input", last_stage[] = "schedule";

const char *tg_stage_name(int index)
{
    if (index <= 0)
        return index ? NULL : first_stage;
    const char *pass = tg_pass_name(index - 1);
    return pass || !tg_pass_name(index - 2) ? pass : last_stage;
}

static const char *last_pass(void)
{
    int last = 0;
    while (tg_pass_name(last + 1))
        last++;
    return tg_pass_name(last);
}

typedef struct {
    tg_ir *ir;
    const tg_target *target;
    tg_dump_format format;
    const char *after;
    tg_module module; /* as the latest pass left it */
    tg_text text, timings;
} dump;

static bool stops_at(const dump *d, const char *stage)
{
    return d->after && !strcmp(d->after, stage);
}

static bool shows_tensor_graph(const dump *d)
{
    return d->format == TG_DUMP_DOT || d->format == TG_DUMP_CHANGES ||
           (d->format == TG_DUMP_IR && !stops_at(d, last_stage));
}

static void check_request(dump *d)
{
    if (d->format < TG_DUMP_IR || d->format > TG_DUMP_SIGNATURE)
        tg_fail(TG_ERR_ARG, "there is no dump format %d", (int)d->format);
    if (!d->after)
        return;
    if (d->format == TG_DUMP_SIGNATURE)
        tg_fail(TG_ERR_ARG, "no pass changes the signature, so it takes no stage");
    tg_text names = {&d->ir->arena};
    bool known = false;
    for (int i = 0; tg_stage_name(i); i++) {
        known = known || stops_at(d, tg_stage_name(i));
        tg_text_add(&names, "%s%s", i ? ", " : "", tg_stage_name(i));
    }
    if (!known)
        tg_fail(TG_ERR_ARG, "there is no stage \"%s\"; the stages are %s", d->after, names.bytes);
    if (shows_tensor_graph(d) && stops_at(d, last_stage))
        tg_fail(TG_ERR_ARG, "only the tensor graph can be drawn or compared, and \"%s\" ends it",
                last_stage);
    if (d->format == TG_DUMP_CHANGES && stops_at(d, first_stage))
        tg_fail(TG_ERR_ARG, "\"%s\" is no pass, and so changes nothing", first_stage);
    if (!shows_tensor_graph(d) && !stops_at(d, last_stage))
        tg_fail(TG_ERR_ARG, "LLVM IR, assembly and statistics exist only after \"%s\", not \"%s\"",
                last_stage, d->after);
}

static void note_time(dump *d, const char *stage, double seconds)
{
    tg_text_add(&d->timings, "  %-16s %9.2f ms\n", stage, seconds * 1e3);
}

static void note_pass(void *data, const char *pass, double seconds, const tg_region *body)
{
    dump *d = data;
    note_time(d, pass, seconds);
    if (d->format == TG_DUMP_CHANGES && (!d->after || stops_at(d, pass)))
        tg_add_changes(&d->text, d->ir, pass, d->module.body, body, d->after != NULL);
    d->module.body = body;
}

/* A symbolic amount shows as its bound if it has one, since the expression can be long. */
static void add_amount(dump *d, const char *label, tg_dim amount)
{
    int64_t most = tg_expr_range(d->ir, amount).max;
    bool shows_bound = !tg_is_number(amount) && tg_is_number(most);
    tg_text_add(&d->text, "%-28s %s%s\n", label, shows_bound ? "at most " : "",
                tg_expr_text(d->ir, shows_bound ? most : amount));
}

static void add_statistics(dump *d, const tg_driver *driver)
{
    tg_ir *ir = d->ir;
    const tg_target *target = d->target;
    tg_dim flops = 0, weight_bytes = 0;
    TG_EACH (step, driver->plan.steps)
        flops = tg_expr_add(ir, flops, tg_summarize_step(ir, step->node).flops);
    TG_EACH (blob, driver->plan.constants)
        weight_bytes += (int64_t)(*blob)->size;

    double start = tg_seconds();
    tg_emit_unit(&ir->arena, target, &driver->unit, TG_CODE_OBJECT);
    note_time(d, "llvm, one thread", tg_seconds() - start);

    tg_text_add(&d->text, "%-28s %s, %s\n", "target", target->triple, target->cpu);
    add_amount(d, "kernels", driver->plan.steps.count);
    add_amount(d, "distinct kernels", driver->kernel_count);
    add_amount(d, "flops", flops);
    add_amount(d, "weight bytes", weight_bytes);
    add_amount(d, "workspace bytes", driver->shared_bytes);
    add_amount(d, "workspace bytes per thread", driver->bytes_per_thread);
    tg_text_add(&d->text, "time\n%s", d->timings.bytes);
}

static tg_driver schedule(dump *d)
{
    double start = tg_seconds();
    tg_driver driver =
        tg_build_driver(d->ir, d->target, &d->module, (tg_driver_options){.exported = true});
    note_time(d, last_stage, tg_seconds() - start);
    return driver;
}

static void add_program(dump *d)
{
    tg_arena *arena = &d->ir->arena;
    tg_driver driver = schedule(d);
    if (d->format == TG_DUMP_IR) {
        tg_text_add(&d->text, "%s", tg_unit_text(arena, &driver.unit));
        return;
    }
    tg_report_progress(d->ir, TG_GENERATING_CODE, 0, 1);
    if (d->format == TG_DUMP_STATS) {
        add_statistics(d, &driver);
    } else {
        tg_code_format format = d->format == TG_DUMP_LLVM ? TG_CODE_LLVM_IR : TG_CODE_ASSEMBLY;
        tg_text_add(&d->text, "%s", tg_emit_unit(arena, d->target, &driver.unit, format).bytes);
    }
}

/* Kernels get their names when they are scheduled. */
static void add_picture(dump *d, bool is_fused)
{
    tg_map names = {};
    tg_driver driver = is_fused ? schedule(d) : (tg_driver){};
    for (int step = 0; step < driver.plan.steps.count; step++)
        tg_map_put(&d->ir->arena, &names, driver.plan.steps.at[step].node,
                   driver.schedules[step]->routine->name);
    tg_draw_module(&d->text, d->ir, &d->module, &names);
}

static void add_ports(dump *d, const char *role, tg_nodes nodes, tg_names names, int count)
{
    for (int i = 0; i < count; i++)
        tg_text_add(&d->text, "%s %s: %s\n", role, names.at[i],
                    tg_type_text(d->ir, nodes.at[i]->type));
}

/* Computed lengths follow the outputs among the results, and are no part of it. */
static const char *signature_text(dump *d)
{
    const tg_region *body = d->module.body;
    add_ports(d, "input", body->params, d->module.input_names, body->params.count);
    add_ports(d, "output", body->results, d->module.output_names,
              body->results.count - tg_lengths_of(body).count);
    return tg_text_string(&d->text);
}

const char *tg_dump_module(tg_ir *ir, const tg_target *target, const tg_module *module,
                           tg_dump_format format, const char *after)
{
    dump d = {ir, target, format, after, *module, {&ir->arena}, {&ir->arena}};
    check_request(&d);
    if (format == TG_DUMP_SIGNATURE)
        return signature_text(&d);
    tg_pipeline_options passes = {.stop_after = stops_at(&d, last_stage) ? NULL : after,
                                  .report = note_pass,
                                  .data = &d,
                                  .folding = {&tg_folding_compiler}};
    if (!stops_at(&d, first_stage))
        tg_run_pipeline(ir, target, module->body, passes);

    if (!shows_tensor_graph(&d))
        add_program(&d);
    else if (format == TG_DUMP_DOT)
        add_picture(&d, !after || stops_at(&d, last_pass()));
    else if (format == TG_DUMP_IR)
        tg_print_module(&d.text, ir, &d.module, (tg_print_options){.elide_constants = true});
    return tg_text_string(&d.text);
}

typedef struct {
    tg_graph *g;
    tg_dump_format format;
    const char *after;
    const tg_compile_options *options;
    tg_ir ir;
    char *result;
} request;

static void dump_graph(void *data)
{
    request *job = data;
    const tg_target *target = tg_chosen_target(&job->ir.arena, job->options);
    tg_module module = tg_chosen_module(&job->ir, job->g, job->options);
    const char *text = tg_dump_module(&job->ir, target, &module, job->format, job->after);
    job->result = strdup(text);
    if (!job->result)
        tg_fail(TG_ERR_MEMORY, "out of memory for a dump of %zu bytes", strlen(text));
}

char *tg_dump(tg_graph *g, tg_dump_format format, const char *after,
              const tg_compile_options *options)
{
    request job = {g, format, after, tg_options_or_defaults(options)};
    tg_graph_try(g, NULL, dump_graph, &job);
    tg_ir_free(&job.ir);
    return job.result;
}
