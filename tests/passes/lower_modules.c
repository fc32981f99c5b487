/* The form that lowering leaves. The values of layers are checked in tests/nn. */
#include "graphs.h"

#include "passes/passes.h"

typedef struct {
    const char *statements, *ops;
} example;

static const char prelude[] = "dim n input %x: f32[1,2,n] input %w: f32[2,2,2]\n";

static const example examples[] = {
    {"%y = max_pool(%x, size=[3], stride=[2], dilation=[1], before=[1], after=[1], "
     "ceil_mode=false)",
     "constant pad window reduce"},
    {"%y = interpolate(%x, axis=2, length=2*n, mode=nearest, coordinates=half_pixel, scale=0)",
     "broadcast_in_dim reshape"},
    {"%y = conv_transpose(%x, %w, stride=[2], dilation=[1], before=[0], after=[0], "
     "output_padding=[0], groups=1)",
     "window reshape transpose reshape slice conv reshape transpose reshape reshape"},
    {"%k = kernel(%x, body={ input %0: f32[1,2,n] %1 = relu(%0) %2 = buffer(%1) %3 = exp(%2) "
     "output %2 output %3 }) %a = result(%k, index=0) %b = result(%k, index=1) %y = sub(%a, %b)",
     "constant broadcast_in_dim maximum exp sub"},
};

static void check_example(tg_ir *ir, const void *data)
{
    const example *e = data;
    tg_module module =
        parse_text(ir, tg_format(&ir->arena, "%s%s output y = %%y", prelude, e->statements));
    check_prints_as_written(ir, module_text(ir, &module));
    ck_assert_str_eq(ops_of(ir, tg_lower_modules(ir, NULL, module.body)), e->ops);
}

START_TEST(layers_kernels_and_buffers_become_few_primitives)
{
    run_in_ir(check_example, &examples[_i]);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, layers_kernels_and_buffers_become_few_primitives, 0,
                        TG_COUNT_OF(examples));
}
