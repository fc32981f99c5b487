/* How much memory the weights of a model take on their way into a program. */
#include "folder.h"
#include "formats/models.h"
#include "heap.h"
#include "support/vec.h"

#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Few and large, since ThreadSanitizer counts the padding that aligns each to a huge page. */
enum { LAYERS = 4, WIDTH = 2048, LAYER_BYTES = WIDTH * WIDTH * sizeof(float) };

/* A field of /proc/self/status. */
static int64_t bytes_of(const char *field)
{
    FILE *status = fopen("/proc/self/status", "re");
    ck_assert_ptr_nonnull(status);
    char line[256] = "";
    while (fgets(line, sizeof line, status) && strncmp(line, field, strlen(field)) != 0)
        continue;
    fclose(status);
    return 1024 * strtoll(line + strlen(field), NULL, 10);
}

/* A sanitizer keeps freed memory and a shadow of the rest, so there the heap is counted instead. */
static int64_t resident_bytes(void)
{
    if (HAS_SANITIZED_HEAP)
        return (int64_t)heap_bytes() + bytes_of("RssFile:");
    malloc_trim(0);
    return bytes_of("VmRSS:");
}

/* Each layer moves element i to i + 1. */
static void save_layers(int count, bool is_external)
{
    static char names[LAYERS + 1][3][24];
    new_model(17);
    add_input("x0", ONNX_TYPE(FLOAT), "1 2048");
    FILE *data = fopen("weights", "we");
    ck_assert_ptr_nonnull(data);
    for (int i = 0; i < count; i++) {
        char *weight = names[i][0], *inputs = names[i][1], *output = names[i][2], offset[24];
        snprintf(weight, sizeof names[i][0], "w%d", i);
        snprintf(inputs, sizeof names[i][1], "x%d w%d", i, i);
        snprintf(output, sizeof names[i][2], "x%d", i + 1);
        snprintf(offset, sizeof offset, "%d", i * LAYER_BYTES);
        TgOnnx__TensorProto *tensor = add_floats(weight, "2048 2048", "");
        for (int row = 0; row + 1 < WIDTH; row++)
            ((float *)tensor->raw_data.data)[row * WIDTH + row + 1] = 1;
        if (is_external) {
            ck_assert_uint_eq(fwrite(tensor->raw_data.data, LAYER_BYTES, 1, data), 1);
            move_to_file(tensor, "weights", offset);
        }
        add_node("MatMul", inputs, output);
    }
    fclose(data);
    add_output(names[count - 1][2]);
    save_model("m.onnx");
    new_model(17);
}

/* Gives the resident bytes while the program exists. A peak would vary with the page cache. */
static int64_t run_layers(int count)
{
    tg_graph *g = tg_graph_new(NULL);
    tg_load_onnx_file(g, "m.onnx", NULL);
    tg_error error;
    tg_program *program = tg_graph_into_program(g, NULL, &error);
    ck_assert_msg(program, "%s", error.message);

    static float x[WIDTH] = {7}, y[WIDTH];
    tg_buffer input = {x, TG_F32, TG_SHAPE(1, WIDTH)}, output = {y, TG_F32, TG_SHAPE(1, WIDTH)};
    ck_assert_int_eq(tg_program_run(program, &input, &output, NULL), TG_OK);
    for (int i = 0; i < WIDTH; i++)
        ck_assert_float_eq(y[i], i == count ? 7 : 0);
    ck_assert_int_eq(tg_program_interpret(program, &input, &output, NULL), TG_ERR_ARG);
    int64_t resident = resident_bytes();
    tg_program_free(program);
    return resident;
}

START_TEST(a_program_holds_one_copy_of_the_weights)
{
    mallopt(M_PERTURB, 0); /* Meson has malloc fill its blocks, which would touch unused pages */
    save_layers(2, _i);
    run_layers(2); /* which brings in LLVM */
    save_layers(LAYERS, _i);

    int64_t before = resident_bytes();
    int64_t growth = run_layers(LAYERS) - before;
    ck_assert_int_lt(growth, (int64_t)LAYERS * LAYER_BYTES * 3 / 2);
}
END_TEST

START_TEST(weights_that_another_program_or_the_graph_reads_are_kept)
{
    new_model(17);
    add_input("x", ONNX_TYPE(FLOAT), "1 256");
    add_floats("w", "256 256", "1 2 3");
    add_node("MatMul", "x w", "y");
    add_output("y");
    if (_i)
        add_output("w");
    import_model(NULL);
    tg_program *first = _i ? NULL : tg_compile(graph, NULL);
    tg_program *last = tg_graph_into_program(graph, NULL, NULL);
    graph = tg_graph_new(NULL);

    static float x[256] = {2}, y[256], w[256][256];
    tg_buffer input = {x, TG_F32, TG_SHAPE(1, 256)};
    tg_buffer outputs[] = {{y, TG_F32, TG_SHAPE(1, 256)}, {w, TG_F32, TG_SHAPE(256, 256)}};
    ck_assert_int_eq(_i ? tg_program_run(last, &input, outputs, NULL)
                        : tg_program_interpret(first, &input, outputs, NULL),
                     TG_OK);
    ck_assert_float_eq(y[2], 6);
    ck_assert_float_eq(w[0][2], _i ? 3 : 0);
    tg_program_free(first);
    tg_program_free(last);
}
END_TEST

START_TEST(external_data_may_lie_past_four_gigabytes)
{
    write_bytes("tail", (float[]){1, 2}, 2 * sizeof(float));
    shell("truncate -s 5G weights && cat tail >>weights");
    new_model(17);
    move_to_file(add_floats("w", "2", ""), "weights", "5368709120");
    add_output("w");
    save_model("m.onnx");
    ck_assert_int_eq(tg_load_onnx_file(graph, "m.onnx", NULL), TG_OK);
    CHECK_TENSOR(tg_graph_find_output(graph, "w"), "f32[2]", 1, 2);
}
END_TEST

void add_tests(TCase *tests)
{
    use_graph(tests);
    use_folder(tests);
    tcase_add_loop_test(tests, a_program_holds_one_copy_of_the_weights, 0, 2);
    tcase_add_loop_test(tests, weights_that_another_program_or_the_graph_reads_are_kept, 0, 2);
    tcase_add_test(tests, external_data_may_lie_past_four_gigabytes);
}
