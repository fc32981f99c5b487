/* What the importer makes of whole files: damaged ones, external data and options. */
#include "folder.h"
#include "formats/models.h"
#include "support/vec.h"

#include <stdlib.h>
#include <string.h>

static TgOnnx__ModelProto *new_dense_layer(void)
{
    TgOnnx__ModelProto *model = new_model(17);
    add_input("x", ONNX_TYPE(FLOAT), "batch 2");
    add_floats("w", "2 2", "1 2 3 4");
    add_integers("shape", "1", "-1");
    add_node("Gemm", "x w", "product");
    with_int("transB", 1);
    add_node("Reshape", "product shape", "y");
    add_output("y");
    return model;
}

START_TEST(one_error_lists_every_missing_operator)
{
    TgOnnx__ModelProto *model = new_model(13);
    add_node("Frobnicate", "x", "a")->name = "first";
    add_node("Relu", "a", "b");
    add_node("Gelu", "b", "c");
    add_node("Frobnicate", "c", "d");
    add_node("Relu", "d", "e")->domain = "com.example";
    TgOnnx__OperatorSetIdProto other = *model->opset_import[0];
    other.domain = "com.example";
    other.version = 2;
    model->opset_import = (TgOnnx__OperatorSetIdProto *[]){model->opset_import[0], &other};
    model->n_opset_import = 2;

    import_model(NULL);
    CHECK_ERROR(TG_ERR_UNSUPPORTED, "3 operators are not supported:\n"
                                    "  Frobnicate (opset 13) at node 'first' and 1 more\n"
                                    "  Gelu (opset 13) at node 2\n"
                                    "  com.example.Relu (opset 2) at node 4");
}
END_TEST

START_TEST(an_attribute_is_never_ignored)
{
    new_dense_layer();
    with_int("order", 1);
    import_model(NULL);
    CHECK_ERROR(TG_ERR_UNSUPPORTED,
                "Reshape (opset 17) at node 1: the attribute 'order' is not supported");
}
END_TEST

START_TEST(a_newer_opset_is_refused)
{
    new_dense_layer()->opset_import[0]->version = 1000;
    import_model(NULL);
    CHECK_ERROR(TG_ERR_UNSUPPORTED, "opset 1000 is not supported; the newest is 29");
}
END_TEST

START_TEST(fields_newer_than_the_schema_are_passed_over)
{
    TgOnnx__NodeProto *node = new_dense_layer()->graph->node[0];
    node->base.n_unknown_fields = 1;
    node->base.unknown_fields = &(ProtobufCMessageUnknownField){
        99, PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED, 4, (uint8_t *)"\3new"};
    ck_assert_int_eq(import_model(NULL), TG_OK);
    ck_assert_str_eq(type_of(tg_graph_find_output(graph, "y")), "f32[2*batch]");
}
END_TEST

static const char *const mistakes[][2] = {
    {"", "m.onnx: this is an empty file, not an ONNX model"},
    {"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1\n",
     "m.onnx: this is a Git LFS pointer (fetch its file with 'git lfs pull'), not an ONNX model"},
    {"PK\3\4archive/data.pkl", "m.onnx: this is a zip archive, such as a PyTorch checkpoint or a "
                               "NumPy .npz, not an ONNX model"},
    {"\x80\2\x8a\n",
     "m.onnx: this is a Python pickle, such as a PyTorch checkpoint, not an ONNX model"},
    {"hello", "m.onnx: this file of 5 bytes is truncated or corrupt, or not an ONNX model"},
};

START_TEST(other_files_are_named_for_what_they_are)
{
    write_text("m.onnx", mistakes[_i][0]);
    tg_load_onnx_file(graph, "m.onnx", NULL);
    CHECK_ERROR(TG_ERR_FORMAT, mistakes[_i][1]);
}
END_TEST

START_TEST(a_file_cut_anywhere_is_called_truncated)
{
    new_dense_layer();
    tg_bytes whole = model_bytes();
    for (size_t size = 1; size < whole.size; size++) {
        ck_assert_int_eq(tg_load_onnx(graph, whole.at, size, NULL), TG_ERR_FORMAT);
        ck_assert_ptr_nonnull(strstr(tg_graph_error(graph), "truncated"));
        tg_graph_clear_error(graph);
    }
}
END_TEST

START_TEST(a_damaged_file_imports_or_gives_an_error_of_its_own)
{
    new_dense_layer();
    tg_bytes whole = model_bytes();
    for (int trial = 0; trial < 3000; trial++) {
        uint8_t *byte = (uint8_t *)whole.at + random_int(0, (int64_t)whole.size - 1);
        uint8_t original = *byte;
        *byte = (uint8_t)random_int(0, 255);
        tg_graph *g = tg_graph_new(NULL);
        tg_status status = tg_load_onnx(g, whole.at, whole.size, NULL);
        ck_assert(status != TG_ERR_INTERNAL && status != TG_ERR_MEMORY);
        ck_assert_int_eq(status, tg_graph_status(g));
        tg_graph_free(g);
        *byte = original;
    }
}
END_TEST

START_TEST(deep_nesting_is_refused)
{
    TgOnnx__ModelProto *model = new_model(17);
    static TgOnnx__GraphProto bodies[300];
    for (int depth = 0; depth < TG_COUNT_OF(bodies); depth++) {
        bodies[depth] = *model->graph;
        tg_onnx__graph_proto__init(model->graph);
        add_node("If", "c", "y");
        with_graph("then_branch", &bodies[depth]);
    }
    import_model(NULL);
    CHECK_ERROR(TG_ERR_UNSUPPORTED, "its graphs or types are nested too deeply");
}
END_TEST

START_TEST(elements_must_fill_their_shape)
{
    new_dense_layer()->graph->initializer[0]->dims[0] = 3;
    import_model(NULL);
    CHECK_ERROR(TG_ERR_FORMAT,
                "initializer 'w': it has 16 bytes of elements, but its dtype and shape need 24");
}
END_TEST

START_TEST(weights_outlive_the_bytes_of_the_model)
{
    new_model(17);
    add_floats("w", "100000", "1 2 3");
    add_node("ReduceSum", "w", "y");
    tg_tensor *y = import_output("y");
    new_model(17);
    CHECK_TENSOR(y, "f32[1]", 6);
}
END_TEST

static tg_status load_with_weights_at(const char *location, const char *offset, const char *path)
{
    shell("mkdir -p model");
    write_bytes("model/weights", (float[]){9, 1, 2}, 3 * sizeof(float));
    new_model(17);
    move_to_file(add_floats("w", "2", ""), location, offset);
    add_output("w");
    save_model("model/m.onnx");
    return tg_load_onnx_file(graph, path, NULL);
}

START_TEST(external_data_is_read_from_the_folder_of_the_model)
{
    ck_assert_int_eq(load_with_weights_at("weights", "4", "model/m.onnx"), TG_OK);
    CHECK_TENSOR(tg_graph_find_output(graph, "w"), "f32[2]", 1, 2);
}
END_TEST

START_TEST(a_model_and_its_data_may_be_links_into_one_folder)
{
    shell(
        "mkdir snapshot && ln -s ../model/m.onnx snapshot && ln -s ../model/weights snapshot/data");
    ck_assert_int_eq(load_with_weights_at("data", "0", "snapshot/m.onnx"), TG_OK);
    CHECK_TENSOR(tg_graph_find_output(graph, "w"), "f32[2]", 9, 1);
}
END_TEST

START_TEST(external_data_is_read_from_nowhere_else)
{
    write_text("model-secret", "12345678");
    load_with_weights_at("../model-secret", "0", "model/m.onnx");
    CHECK_ERROR(TG_ERR_FORMAT, "model/m.onnx: initializer 'w': its external data '../model-secret' "
                               "is outside the model's folder");
    shell("ln -s ../model-secret model/link");
    load_with_weights_at("link", "0", "model/m.onnx");
    CHECK_ERROR(TG_ERR_FORMAT, "model/m.onnx: initializer 'w': its external data 'link' is outside "
                               "the model's folder");
    load_with_weights_at("weights", "8", "model/m.onnx");
    CHECK_ERROR(TG_ERR_FORMAT, "model/m.onnx: initializer 'w': 'weights' is truncated: it has 12 "
                               "bytes, but the tensor ends at 16");
    import_model(NULL);
    CHECK_ERROR(
        TG_ERR_UNSUPPORTED,
        "initializer 'w': its data is in the file 'weights', so load the model by its path");
}
END_TEST

static void import_given(const char *name, tg_dtype dtype, tg_shape shape)
{
    tg_onnx_known_input input = {name, {NULL, dtype, shape}};
    import_model(&(tg_onnx_options){&(tg_dimension){"batch", 1, 4}, 1, &input, 1});
}

START_TEST(options_that_do_not_fit_name_both_sides)
{
    new_dense_layer();
    import_model(&(tg_onnx_options){&(tg_dimension){"rows", 1, 1}, 1});
    CHECK_ERROR(TG_ERR_ARG, "the model has no dimension 'rows'; it has 'batch'");
    import_given("z", TG_F32, TG_SHAPE(1, 2));
    CHECK_ERROR(TG_ERR_ARG, "the model has no input 'z'; it has 'x'");
    import_given("x", TG_F64, TG_SHAPE(1, 2));
    CHECK_ERROR(TG_ERR_DTYPE, "input 'x': the model takes f32[batch,2] but was given f64[1,2]");
    import_given("x", TG_F32, TG_SHAPE(1, 3));
    CHECK_ERROR(TG_ERR_SHAPE, "input 'x': the model takes f32[batch,2] but was given f32[1,3]");
    import_given("x", TG_F32, TG_SHAPE(5, 2));
    CHECK_ERROR(TG_ERR_SHAPE,
                "input 'x': the dimension 'batch' is 5 by input 'x', but 1..4 by the options");
    import_given("x", TG_F32, TG_SHAPE(3, 2));
    ck_assert_str_eq(type_of(tg_graph_find_output(graph, "y")), "f32[6]");
}
END_TEST

static tg_status import_fed(tg_tensor *x)
{
    return import_model(&(tg_onnx_options){.inputs = &(tg_onnx_known_input){"x", .tensor = x}, 1});
}

START_TEST(steps_before_and_after_a_model_fuse_with_it)
{
    new_model(17);
    add_input("x", ONNX_TYPE(FLOAT), "batch 2");
    add_input("shift", ONNX_TYPE(FLOAT), "batch 2");
    add_node("Add", "x shift", "y");
    add_output("y");
    tg_shape pairs = TG_SHAPE(tg_symbol(graph, "rows"), 2);
    ck_assert_int_eq(
        import_fed(tg_mul_scalar(tg_cast(tg_input(graph, "bytes", TG_U8, pairs), TG_F32), 0.5)),
        TG_OK);
    ck_assert_int_eq(tg_graph_input_count(graph), 2); /* "bytes" and "shift", but not "x" */
    ck_assert_str_eq(type_of(tg_graph_find_input(graph, "shift")), "f32[rows,2]");
    tg_output(graph, "z", tg_neg(tg_graph_find_output(graph, "y")));

    tg_program *program =
        tg_compile(graph, &(tg_compile_options){.outputs = (const char *[]){"z"}, 1});
    ck_assert_int_eq(tg_program_kernel_count(program), 1);
    float z[2];
    tg_buffer inputs[] = {{(uint8_t[]){4, 255}, TG_U8, TG_SHAPE(1, 2)},
                          {(float[]){1, 2}, TG_F32, TG_SHAPE(1, 2)}};
    ck_assert_int_eq(tg_program_run(program, inputs, &(tg_buffer){z, TG_F32, TG_SHAPE(1, 2)}, NULL),
                     TG_OK);
    ck_assert(z[0] == -3 && z[1] == -129.5);
    tg_program_free(program);
}
END_TEST

START_TEST(a_model_on_data_is_computed_like_any_tensor)
{
    new_dense_layer();
    import_fed(tg_input(graph, "any", TG_F32, TG_SHAPE(1, tg_symbol(graph, "n"))));
    CHECK_ERROR(TG_ERR_SHAPE, "input 'x': the model takes f32[batch,2] but was given f32[1,n]");
    import_fed(TENSOR(TG_F32, TG_SHAPE(1, 2), 1, 10));
    CHECK_TENSOR(tg_graph_find_output(graph, "y"), "f32[2]", 21, 43);
}
END_TEST

START_TEST(an_input_with_an_initializer_is_a_constant_unless_it_is_given)
{
    new_dense_layer();
    add_input("w", ONNX_TYPE(FLOAT), "2 2");
    if (_i)
        import_given("w", TG_F32, TG_SHAPE(2, 2));
    else
        import_model(NULL);
    ck_assert_int_eq(tg_graph_input_count(graph), 1 + _i);
}
END_TEST

void add_tests(TCase *tests)
{
    use_graph(tests);
    use_folder(tests);
    tcase_add_test(tests, one_error_lists_every_missing_operator);
    tcase_add_test(tests, an_attribute_is_never_ignored);
    tcase_add_test(tests, a_newer_opset_is_refused);
    tcase_add_test(tests, fields_newer_than_the_schema_are_passed_over);
    tcase_add_loop_test(tests, other_files_are_named_for_what_they_are, 0, TG_COUNT_OF(mistakes));
    tcase_add_test(tests, a_file_cut_anywhere_is_called_truncated);
    tcase_add_test(tests, a_damaged_file_imports_or_gives_an_error_of_its_own);
    tcase_add_test(tests, deep_nesting_is_refused);
    tcase_add_test(tests, elements_must_fill_their_shape);
    tcase_add_test(tests, weights_outlive_the_bytes_of_the_model);
    tcase_add_test(tests, external_data_is_read_from_the_folder_of_the_model);
    tcase_add_test(tests, a_model_and_its_data_may_be_links_into_one_folder);
    tcase_add_test(tests, external_data_is_read_from_nowhere_else);
    tcase_add_test(tests, options_that_do_not_fit_name_both_sides);
    tcase_add_test(tests, steps_before_and_after_a_model_fuse_with_it);
    tcase_add_test(tests, a_model_on_data_is_computed_like_any_tensor);
    tcase_add_loop_test(tests, an_input_with_an_initializer_is_a_constant_unless_it_is_given, 0, 2);
}
