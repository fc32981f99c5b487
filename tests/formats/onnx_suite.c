/* ONNX's own node tests, compiled and run. Each is right or is refused as unsupported. */
#include "formats/buffer.h"
#include "formats/onnx/message.h"
#include "harness.h"
#include "ir/type.h"
#include "support/vec.h"
#include "tgraph/tgraph.h"

#include <glob.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Raise this with each new operator, so that none can fall back to being refused. */
enum { LEAST_PASSING = 863 };

/* Tests of ONNX 1.12 that its later releases corrected, each with the one failure that it causes.
 * Those of CastLike give an input another shape than their model states, and that of Cast expects
 * truncation in place of rounding. Those of Resize align corners by a fractional length, and that
 * of MaxUnpool counts its indices in another shape than the output's. */
static const struct {
    const char *name, *failure;
} errata[] = {
    {"test_castlike_FLOAT_to_BFLOAT16", "takes bf16[3,4] but was given bf16[1]"},
    {"test_castlike_BFLOAT16_to_FLOAT", "takes f32[3,4] but was given f32[1]"},
    {"test_cast_FLOAT_to_BFLOAT16", "element 1 is 0.480469, not 0.478516"},
    {"test_resize_downsample_scales_cubic_align_corners", "element 1 is 2.5, not 2.39519"},
    {"test_resize_downsample_scales_linear_align_corners", "element 1 is 4, not 3.14286"},
    {"test_maxunpool_export_with_output_shape", "element 5 is 5, not 0"},
};

static bool is_erratum(const char *folder, const char *failure)
{
    for (int i = 0; i < TG_COUNT_OF(errata); i++)
        if (strstr(folder, errata[i].name) && strstr(failure, errata[i].failure))
            return true;
    return false;
}

/* These hold NumPy's random draws, so only their types can agree, and they do not count as passing.
 * onnx_operators.c checks the distributions. */
static bool is_other_draw(const char *folder, const char *failure)
{
    return (strstr(folder, "test_bernoulli") || strstr(folder, "test_training_dropout")) &&
           !strstr(folder, "zero_ratio") && strstr(failure, "element ") == failure;
}

/* The tolerances of ONNX's test runner. */
static const double relative_tolerance = 1e-3, absolute_tolerance = 1e-7;

static void check_status(tg_status status, const tg_error *error)
{
    if (status != TG_OK)
        tg_fail(status, "%s", error->message);
}

static tg_buffer load_tensor(tg_arena *arena, const char *folder, const char *kind, int index,
                             const TgOnnx__ValueInfoProto *declaration)
{
    tg_buffer buffer;
    tg_error error;
    const char *path = tg_format(arena, "%s/test_data_set_0/%s_%d.pb", folder, kind, index);
    check_status(tg_buffer_load_onnx(&buffer, path, &error), &error);
    tg_arena_defer(arena, free, buffer.data);

    /* The files came from NumPy, which has no bf16, and so call those bits u16. */
    if (declaration->type->tensor_type->elem_type == TG_ONNX__TENSOR_PROTO__DATA_TYPE__BFLOAT16)
        buffer.dtype = TG_BF16;
    return buffer;
}

static tg_tensor *as_f64(tg_graph *g, const tg_buffer *buffer)
{
    return tg_cast(tg_from_data(g, buffer->dtype, buffer->shape, buffer->data), TG_F64);
}

static void compare(tg_arena *arena, const tg_buffer *got, const tg_buffer *expected)
{
    if (got->dtype != expected->dtype || !tg_ints_equal(&got->shape, &expected->shape))
        tg_fail(TG_ERR_INTERNAL, "an output has the wrong dtype or shape");
    tg_graph *g = tg_scratch_graph(arena);
    const double *a = tg_data(as_f64(g, got));
    const double *b = tg_data(as_f64(g, expected));
    tg_raise_graph_error(g);
    bool exact = !tg_dtype_is(got->dtype, TG_FLOAT);
    for (size_t i = 0; i < tg_buffer_bytes(got) / tg_dtype_size(got->dtype); i++) {
        bool near = !exact && isfinite(b[i]) &&
                    fabs(a[i] - b[i]) <= absolute_tolerance + relative_tolerance * fabs(b[i]);
        if (!near && a[i] != b[i] && !(isnan(a[i]) && isnan(b[i])))
            tg_fail(TG_ERR_INTERNAL, "element %zu is %g, not %g", i, a[i], b[i]);
    }
}

static void free_program(void *program)
{
    tg_program_free(program);
}

static void run_case(tg_arena *arena, void *folder)
{
    const char *path = tg_format(arena, "%s/model.onnx", (const char *)folder);
    const TgOnnx__ModelProto *model = tg_onnx_unpack(
        &(tg_onnx_store){arena}, &tg_onnx__model_proto__descriptor, tg_file_read(arena, path));
    int input_count = (int)model->graph->n_input;
    tg_onnx_known_input *known = TG_NEW(arena, tg_onnx_known_input, input_count);
    tg_buffer *inputs = TG_NEW(arena, tg_buffer, input_count);
    int given = 0;
    while (given < input_count &&
           model->graph->input[given]->type->value_case == TG_ONNX__TYPE_PROTO__VALUE_TENSOR_TYPE) {
        inputs[given] = load_tensor(arena, folder, "input", given, model->graph->input[given]);
        known[given] = (tg_onnx_known_input){model->graph->input[given]->name, inputs[given]};
        given++;
    }

    tg_graph *g = tg_scratch_graph(arena);
    tg_load_onnx_file(g, path, &(tg_onnx_options){.inputs = known, .input_count = given});
    tg_program *program = tg_compile(g, NULL);
    tg_raise_graph_error(g);
    tg_arena_defer(arena, free_program, program);

    tg_error error;
    int output_count = tg_program_signature(program)->output_count;
    tg_buffer *outputs = TG_NEW(arena, tg_buffer, output_count);
    check_status(tg_program_produce(program, inputs, outputs, &error), &error);
    for (int i = 0; i < output_count; i++)
        tg_arena_defer(arena, free, outputs[i].data);
    for (int i = 0; i < output_count; i++) {
        tg_buffer expected = load_tensor(arena, folder, "output", i, model->graph->output[i]);
        compare(arena, &outputs[i], &expected);
    }
}

START_TEST(each_node_test_is_right_or_refused)
{
    glob_t folders;
    ck_assert_msg(!glob(ONNX_TEST_DATA "/node/test_*", 0, NULL, &folders),
                  "there are no tests in " ONNX_TEST_DATA "; install libonnx-testdata");
    int passed = 0;
    int wrong = 0;
    for (size_t i = 0; i < folders.gl_pathc; i++) {
        tg_error error;
        tg_status status = tg_try_in_arena(&error, run_case, folders.gl_pathv[i]);
        passed += status == TG_OK;
        if (status != TG_OK && status != TG_ERR_UNSUPPORTED &&
            !is_erratum(folders.gl_pathv[i], error.message) &&
            !is_other_draw(folders.gl_pathv[i], error.message)) {
            fprintf(stderr, "%s: %s\n", folders.gl_pathv[i], error.message);
            wrong++;
        }
    }
    fprintf(stderr, "%d of %zu pass, and %d are wrong\n", passed, folders.gl_pathc, wrong);
    globfree(&folders);
    ck_assert_int_eq(wrong, 0);
    ck_assert_int_ge(passed, LEAST_PASSING);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, each_node_test_is_right_or_refused);
}
