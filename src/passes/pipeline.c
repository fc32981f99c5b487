#include "passes/pipeline.h"

#include "ir/regions.h"
#include "ir/verify.h"
#include "support/clock.h"
#include "support/text.h"

#include <string.h>

typedef struct {
    const char *name;
    tg_graph_pass *run; /* NULL for folding, which needs more than a target */
    tg_form leaves;
    bool descends; /* enters nested regions by itself */
    bool nests;    /* may make regions where there were none */
} pass;

static const pass pipeline[] = {
    {"raise-modules", tg_raise_modules, TG_FORM_ANY},
    {"lower-modules", tg_lower_modules, TG_FORM_PRIMITIVES, .descends = true, .nests = true},
    {"sink-constants", tg_sink_constants, TG_FORM_PRIMITIVES, .descends = true},
    {"lower-complex", tg_lower_complex, TG_FORM_PRIMITIVES},
    {"widen-halves", tg_widen_halves, TG_FORM_PRIMITIVES},
    {"simplify", tg_simplify, TG_FORM_PRIMITIVES},
    {"layout", tg_assign_layouts, TG_FORM_PRIMITIVES, .nests = true},
    {"keep-narrow-weights", tg_keep_narrow_weights, TG_FORM_PRIMITIVES},
    {TG_FOLD_PASS, NULL, TG_FORM_PRIMITIVES}, /* after layout, so weights are packed once */
    {"hoist-packing", tg_hoist_packing, TG_FORM_PRIMITIVES},
    {"place-buffers", tg_place_buffers, TG_FORM_PRIMITIVES},
    {"fuse", tg_fuse, TG_FORM_KERNELS},
};

#ifdef __OPTIMIZE__
static const bool always_verify = false;
#else
static const bool always_verify = true;
#endif

const char *tg_pass_name(int position)
{
    return position < TG_COUNT_OF(pipeline) ? pipeline[position].name : NULL;
}

static int passes_to_run(tg_ir *ir, const char *stop_after)
{
    if (!stop_after)
        return TG_COUNT_OF(pipeline);
    tg_text names = {&ir->arena};
    for (int i = 0; i < TG_COUNT_OF(pipeline); i++) {
        if (!strcmp(pipeline[i].name, stop_after))
            return i + 1;
        tg_text_add(&names, "%s%s", i ? ", " : "", pipeline[i].name);
    }
    tg_fail(TG_ERR_ARG, "there is no pass \"%s\"; the passes are %s", stop_after,
            tg_text_string(&names));
}

typedef struct {
    tg_ir *ir;
    const tg_region *body;
    tg_form form;
} verification;

static void run_verifier(void *data)
{
    const verification *job = data;
    tg_verify(job->ir, job->body, job->form);
}

static void verify_after(tg_ir *ir, const pass *done, const tg_region *body)
{
    tg_error error;
    if (tg_try(&error, run_verifier, &(verification){ir, body, done->leaves}))
        tg_fail(error.status, "after the pass %s: %s", done->name, error.message);
}

typedef struct {
    tg_ir *ir;
    const tg_target *target;
    const pass *pass;
    bool has_nested;
    tg_folding folding;
} application;

/* The innermost regions go first. */
static const tg_region *apply(void *data, const tg_region *body)
{
    const application *job = data;
    application inner = *job;
    inner.folding.consumes = false; /* other regions may share its constants */
    if (job->has_nested && !job->pass->descends)
        body = tg_rewrite_nested(job->ir, body, apply, &inner);
    return job->pass->run ? job->pass->run(job->ir, job->target, body)
                          : tg_fold_constants(job->ir, &job->folding, body);
}

const tg_region *tg_run_pipeline(tg_ir *ir, const tg_target *target, const tg_region *body,
                                 tg_pipeline_options options)
{
    int count = passes_to_run(ir, options.stop_after);
    bool has_nested = tg_has_nested(ir, body);
    for (int i = options.start_after ? passes_to_run(ir, options.start_after) : 0; i < count; i++) {
        tg_report_progress(ir, "running the passes", i, TG_COUNT_OF(pipeline));
        double start = tg_seconds();
        body = apply(&(application){ir, target, &pipeline[i], has_nested, options.folding}, body);
        if (pipeline[i].nests)
            has_nested = tg_has_nested(ir, body);
        double seconds = tg_seconds() - start;
        if (options.verify || always_verify)
            verify_after(ir, &pipeline[i], body);
        if (options.report)
            options.report(options.data, pipeline[i].name, seconds, body);
    }
    return body;
}
