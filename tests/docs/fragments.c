/* The manual's fragments of C, each between what it takes for granted and what it promises. */
#include "folder.h"
#include "formats/dlpack_versioned.h"
#include "formats/models.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

static tg_tensor *ones(tg_graph *g, tg_shape shape)
{
    return tg_ones(g, TG_F32, shape);
}

/* Runs a program of one input and one output, frees it, and gives that output. */
static tg_tensor *result_of(tg_program *program, tg_tensor *x)
{
    ck_assert_ptr_nonnull(program);
    tg_buffer input = {(void *)tg_data(x), tg_dtype_of(x), tg_shape_of(x)}, output;
    ck_assert_int_eq(tg_program_produce(program, &input, &output, NULL), TG_OK);
    tg_program_free(program);
    return tg_import(graph, output.dtype, output.shape, output.data,
                     &(tg_import_options){.release = free, .owner = output.data});
}

START_TEST(a_loop_carries_its_state)
{
    tg_graph *g = graph;
    tg_tensor *x = VECTOR(TG_F32, 1), *w = TENSOR(TG_F32, TG_SHAPE(1, 1), 2);
    int steps = 2;
#include "api.memory.inc"
    CHECK_CLOSE(x, "f32[1]", 1e-6, tanh(2 * tanh(2)));
}
END_TEST

START_TEST(a_program_runs_on_buffers)
{
    tg_graph *g = graph;
    tg_tensor *w = ones(g, TG_SHAPE(784, 10)), *b = ones(g, TG_SHAPE(10));
    float pixels[2][784] = {[1][783] = 4}, scores[2][10];
#include "api.programs.inc"
    ck_assert_ptr_nonnull(program);
#include "api.programs.2.inc"
    ck_assert(scores[0][0] == 1 && scores[1][9] == 5);
}
END_TEST

START_TEST(a_file_gives_a_weight)
{
    tg_graph *g = graph;
    tg_tensor *saved = VECTOR(TG_F32, 1, 2);
    tg_save_safetensors(g, "model.safetensors", (const char *[]){"classifier.weight"}, &saved, 1);
#include "api.files-of-tensors.inc"
    CHECK_TENSOR(weight, "f32[2]", 1, 2);
}
END_TEST

START_TEST(dlpack_goes_both_ways)
{
    tg_graph *g = graph;
    struct DLManagedTensorVersioned *theirs = tg_to_dlpack(VECTOR(TG_F32, 1, 2));
#include "api.dlpack.inc"
    CHECK_TENSOR(x, "f32[2]", 1, 2);
}
END_TEST

START_TEST(a_state_takes_rows_at_a_position)
{
    static float memory[1024][64];
    tg_graph *g = graph;
    tg_tensor *position = tg_integer(g, TG_I64, 5), *rows = ones(g, TG_SHAPE(1, 64));
#include "control.states.inc"
    tg_program *program = tg_compile(g, NULL);
    tg_buffer state = {memory, TG_F32, TG_SHAPE(1024, 64)};
    ck_assert_int_eq(tg_program_run(program, &state, &(tg_buffer){0}, NULL), TG_OK);
    ck_assert(memory[4][63] == 0 && memory[5][0] == 1);
    tg_program_free(program);
}
END_TEST

#include "control.branches-and-loops.functions.inc"

START_TEST(a_scan_gives_each_state)
{
    tg_graph *g = graph;
    tg_tensor *state = VECTOR(TG_F32, 0), *x = TENSOR(TG_F32, TG_SHAPE(2, 1), 1, -1), *y;
    tg_tensor *weights = TENSOR(TG_F32, TG_SHAPE(1, 1), 2);
#include "control.branches-and-loops.inc"
    CHECK_CLOSE(y, "f32[2,1]", 1e-6, tanh(1), tanh(2 * tanh(1) - 1));
}
END_TEST

START_TEST(a_c_function_applies_to_each_element)
{
    tg_tensor *x = VECTOR(TG_F32, 8, -27);
#include "control.c-functions.inc"
    CHECK_CLOSE(y, "f32[2]", 1e-6, 2, -3);
}
END_TEST

START_TEST(a_mask_decides_a_length)
{
    tg_graph *g = graph;
    tg_dim n = 3;
    tg_tensor *sorted = tg_input(g, "sorted", TG_F32, TG_SHAPE(n)), *mask = tg_gt_scalar(sorted, 0);
#include "control.lengths-computed-from-data.inc"
    CHECK_TENSOR(result_of(tg_compile(g, NULL), VECTOR(TG_F32, 5, 2, -1)), "f32[2]", 5, 2);
}
END_TEST

START_TEST(einsum_scores_each_query_and_key)
{
    tg_tensor *queries = TENSOR(TG_F32, TG_SHAPE(1, 2), 1, 10);
    tg_tensor *keys = TENSOR(TG_F32, TG_SHAPE(2, 2), 1, 2, 3, 4);
#include "einsum.einsum.inc"
    CHECK_TENSOR(scores, "f32[1,2]", 21, 43);
}
END_TEST

START_TEST(derivatives_are_as_the_comments_say)
{
    tg_graph *g = graph;
#include "gradients.gradients.inc"
    CHECK_TENSOR(slope, "f32[3]", 3, 12, 27);
    CHECK_TENSOR(curvature, "f32[3,3]", 6, 0, 0, 0, 12, 0, 0, 0, 18);
    CHECK_TENSOR(total, "f32[3]", 3, 12, 27);
}
END_TEST

/* Its classes are the mean red, green and blue. */
static void save_classifier(const char *path)
{
    new_model(17);
    add_input("image", ONNX_TYPE(FLOAT), "batch 3 height width");
    add_node("GlobalAveragePool", "image", "means");
    add_node("Flatten", "means", "logits");
    add_output("logits");
    save_model(path);
}

static tg_tensor *green_pixel(void)
{
    return TENSOR(TG_F32, TG_SHAPE(1, 3, 1, 1), 0, 1, 0);
}

static tg_program *compile_output(const char *name)
{
    return tg_compile(graph, &(tg_compile_options){.outputs = &name, .output_count = 1});
}

START_TEST(a_model_gets_a_gradient)
{
    tg_graph *g = graph;
    save_classifier("model.onnx");
#include "gradients.programs-onnx-and-object-files.inc"
    CHECK_TENSOR(result_of(compile_output("saliency"), green_pixel()), "f32[1,3,1,1]", 0, 1, 0);
}
END_TEST

START_TEST(a_model_gets_a_step_after_it)
{
    save_classifier("resnet18.onnx");
#include "onnx.onnx.inc"
    ck_assert_str_eq(tg_program_signature(program)->outputs[1].type, "i64[batch]");
    tg_program_free(program);
}
END_TEST

START_TEST(a_model_gets_steps_before_it)
{
    tg_graph *g = graph;
    save_classifier("resnet18.onnx");
#include "onnx.steps-before-the-model.inc"
    tg_tensor *white = tg_full(g, TG_U8, TG_SHAPE(1, 3, 224, 224), 255);
    CHECK_CLOSE(result_of(tg_compile(g, NULL), white), "f32[1,3]", 1e-6, 1, 1, 1);
}
END_TEST

START_TEST(layers_convolve_and_pool)
{
    tg_tensor *image = ones(graph, TG_SHAPE(1, 1, 5, 3)), *bias = VECTOR(TG_F32, 1);
    tg_tensor *weight = ones(graph, TG_SHAPE(1, 1, 3, 3));
#include "layers.layers.inc"
    CHECK_TENSOR(y, "f32[1,1,2,1]", 10, 10);
}
END_TEST

START_TEST(a_scatter_counts_labels)
{
    tg_graph *g = graph;
    tg_tensor *labels = VECTOR(TG_I32, 9, 1, 9);
#include "ordering.scatter.inc"
    CHECK_TENSOR(counts, "i32[10]", 0, 1, 0, 0, 0, 0, 0, 0, 0, 2);
}
END_TEST

START_TEST(one_key_serves_two_draws)
{
    tg_graph *g = graph;
#include "random.random-numbers.inc"
    CHECK_CLOSE(tg_variance(weights, TG_ALL_AXES, 0, TG_DROP_AXES), "f32[]", 0.1, 1);
    CHECK_CLOSE(tg_mean(noise, TG_ALL_AXES, TG_DROP_AXES), "f32[]", 0.4, 0.5);
}
END_TEST

#include "training.training.functions.inc"

static double rate_at(int number)
{
    return 0.1 / (1 + number);
}

START_TEST(training_favours_the_only_label)
{
    enum { steps = 3 };
    static float images[steps][64][784];
    static uint8_t labels[steps][64];
    tg_graph *g = graph;
#include "training.training.inc"
    ck_assert_int_eq(tg_load_checkpoint(adamw, "model.safetensors"), TG_OK);
    CHECK_TENSOR(tg_gt_scalar(m.bias, 0), "bool[10]", 1, 0, 0, 0, 0, 0, 0, 0, 0, 0);
}
END_TEST

static tg_tensor *height_of(void *optimizer)
{
    return tg_optimizer_tensor(optimizer, "height");
}

START_TEST(a_program_trains_a_checkpoint_further)
{
    enum { steps = 3 };
    tg_graph *g = graph;
    tg_optimizer *adamw = tg_adamw(g, NULL);
    tg_tensor *height = tg_parameter(adamw, "height", tg_scalar(g, TG_F64, 5));
    tg_save_checkpoint(adamw, "model.safetensors");
    tg_objective objective = {height_of, adamw};
    tg_tensor *rate = tg_scalar(g, TG_F64, 1);
    int64_t count;
    double states[3], last_loss;
    tg_buffer inputs[] = {
        {&count, TG_I64}, {&states[0], TG_F64}, {&states[1], TG_F64}, {&states[2], TG_F64}};
    tg_buffer outputs[] = {inputs[3], inputs[2], inputs[1], inputs[0], {&last_loss, TG_F64}};
    tg_error error;
#include "training.a-step-as-a-program.inc"
    tg_program_free(program);
    tg_neg_(height);
    ck_assert_int_eq(tg_load_checkpoint(adamw, "model.safetensors"), TG_OK);
    CHECK_CLOSE(height, "f64[]", 1e-6, 5 - steps);
}
END_TEST

void add_tests(TCase *tests)
{
    use_graph(tests);
    use_folder(tests);
    tcase_add_test(tests, a_loop_carries_its_state);
    tcase_add_test(tests, a_program_runs_on_buffers);
    tcase_add_test(tests, a_file_gives_a_weight);
    tcase_add_test(tests, dlpack_goes_both_ways);
    tcase_add_test(tests, a_state_takes_rows_at_a_position);
    tcase_add_test(tests, a_scan_gives_each_state);
    tcase_add_test(tests, a_c_function_applies_to_each_element);
    tcase_add_test(tests, a_mask_decides_a_length);
    tcase_add_test(tests, einsum_scores_each_query_and_key);
    tcase_add_test(tests, derivatives_are_as_the_comments_say);
    tcase_add_test(tests, a_model_gets_a_gradient);
    tcase_add_test(tests, a_model_gets_a_step_after_it);
    tcase_add_test(tests, a_model_gets_steps_before_it);
    tcase_add_test(tests, layers_convolve_and_pool);
    tcase_add_test(tests, a_scatter_counts_labels);
    tcase_add_test(tests, one_key_serves_two_draws);
    tcase_add_test(tests, training_favours_the_only_label);
    tcase_add_test(tests, a_program_trains_a_checkpoint_further);
}
