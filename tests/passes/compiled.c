#include "compiled.h"

#include "api/code/shared_pool.h"
#include "codegen/codegen.h"
#include "emulation/emulation.h"
#include "graphs.h"
#include "passes/passes.h"
#include "passes/pipeline.h"
#include "runs.h"

const tg_target *test_target(tg_ir *ir, int which)
{
    if (which == 1)
        return tg_find_target(&ir->arena, NULL, NULL);
    tg_target *target = tg_arena_copy(&ir->arena, tg_host_target(), sizeof *target);
    if (which == 2) {
        target->vector_bytes = target->vector_bytes == 64 ? 32 : 64;
        target->vector_registers = 32;
        target->byte_products.group = 4;
        target->byte_products.rows = TG_U8;
    } else if (which == 3) {
        target->l1_bytes = 1 << 10;
        target->l2_bytes = 8 << 10;
    }
    return target;
}

static void compare(tg_ir *ir, const tg_module *module, int output, const void *got,
                    const tg_blob *want, int64_t length)
{
    tg_dtype dtype = module->body->results.at[output]->type->dtype;
    size_t size = tg_dtype_size(dtype);
    double tolerance = dtype == TG_F64 ? 1e-12 : 2e-5;
    for (int64_t i = 0; i < (int64_t)(want->size / size); i++) {
        double a = tg_element_get(dtype, got, i), b = tg_element_get(dtype, want->bytes, i);
        bool same = tg_dtype_is(dtype, TG_FLOAT) ? agrees(a, b, tolerance)
                                                 : !memcmp((const char *)got + i * size,
                                                           (char *)want->bytes + i * size, size);
        if (same)
            continue;
        tg_text text = {&ir->arena};
        tg_print_module(&text, ir, module, (tg_print_options){.elide_constants = true});
        ck_abort_msg("output %d has %g at %lld, not %g, with symbols at %lld, for\n%.3000s", output,
                     a, (long long)i, b, (long long)length, tg_text_string(&text));
    }
}

static void plant_specials(tg_dtype dtype, tg_blob *data)
{
    const double specials[] = {NAN, INFINITY, -INFINITY};
    int64_t count = (int64_t)(data->size / tg_dtype_size(dtype));
    for (int i = 0; i < TG_COUNT_OF(specials) && count; i++)
        tg_element_set(dtype, data->bytes, random_int(0, count - 1), specials[i]);
}

/* With no executable, the run is emulated. */
static void check_run(tg_ir *ir, const tg_module *module, const tg_executable *executable,
                      int64_t length, bool with_specials)
{
    tg_transfer fix_lengths = {ir, ir, always_the_same, &length};
    tg_module lowered = *module;
    lowered.body = tg_lower_modules(ir, NULL, module->body);
    tg_ints symbols = tg_ints_filled(module->symbols.count, length);
    int input_count = module->body->params.count, output_count = module->body->results.count;

    tg_blob **inputs = TG_NEW(&ir->arena, tg_blob *, input_count);
    for (int i = 0; i < input_count; i++) {
        inputs[i] = random_tensor(
            ir, tg_transfer_type(&fix_lengths, module->body->params.at[i]->type), false);
        if (with_specials)
            plant_specials(module->body->params.at[i]->type->dtype, inputs[i]);
    }
    tg_blob **want = tg_interpret(ir, &ir->arena, &lowered, inputs, symbols.at);

    const tg_threads *pools[] = {NULL, tg_shared_threads()};
    for (int pool = 0; pool < (executable ? TG_COUNT_OF(pools) : 1); pool++) {
        guarded_run run = {symbols.at, inputs, pools[pool]};
        if (executable)
            run_executable(ir, executable, &run);
        else
            run_emulated(ir, module, &run);
        for (int i = 0; i < output_count; i++)
            compare(ir, module, i, run.outputs[i], want[i], length);
    }
}

static void check(tg_ir *ir, const tg_target *target, const tg_module *module, tg_ints lengths,
                  bool with_specials)
{
    tg_executable_options options = {.target = target, .verify = true};
    const tg_executable *executable =
        is_emulating() ? NULL : tg_executable_new(ir, module, options);
    for (int i = 0; i < (module->symbols.count ? lengths.count : 1); i++)
        check_run(ir, module, executable, lengths.at[i], false);
    if (with_specials)
        check_run(ir, module, executable, lengths.at[lengths.count - 1], true);
}

void check_compiled(tg_ir *ir, const tg_target *target, const tg_module *module, tg_ints lengths)
{
    check(ir, target, module, lengths, false);
}

void check_compiled_with_specials(tg_ir *ir, const tg_target *target, const tg_module *module,
                                  tg_ints lengths)
{
    check(ir, target, module, lengths, true);
}
