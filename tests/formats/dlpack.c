/* The structs come from DLPack's own header, so these tests also check our copy of their layout. */
#include "formats/dlpack_versioned.h"
#include "support/vec.h"
#include "tensors.h"

#include <pthread.h>

static float memory[] = {0, 1, 2, 3, 4, 5};
static int64_t two_by_three[] = {2, 3};
static int deletions;

static void count_deletion(DLManagedTensorVersioned *managed)
{
    ++*(int *)managed->manager_ctx;
}

static void count_legacy_deletion(DLManagedTensor *managed)
{
    ++*(int *)managed->manager_ctx;
}

static DLManagedTensorVersioned matrix(void)
{
    return (DLManagedTensorVersioned){
        .version = {1, 3},
        .manager_ctx = &deletions,
        .deleter = count_deletion,
        .dl_tensor = {memory, {kDLCPU}, 2, {kDLFloat, 32, 1}, two_by_three},
    };
}

START_TEST(an_import_borrows_until_its_last_use)
{
    DLManagedTensorVersioned managed = matrix();
    DLManagedTensor legacy = {managed.dl_tensor, &deletions, count_legacy_deletion};
    tg_tensor *x =
        _i ? tg_from_legacy_dlpack(graph, &legacy, NULL) : tg_from_dlpack(graph, &managed, NULL);
    ck_assert_ptr_eq(tg_data(x), memory);

    tg_tensor *doubled = tg_add(x, x);
    tg_release(x);
    CHECK_TENSOR(doubled, "f32[2,3]", 0, 2, 4, 6, 8, 10);
    ck_assert_int_eq(deletions, 0);
    ck_assert_int_eq(tg_realize(doubled), TG_OK);
    ck_assert_int_eq(deletions, 1);
}
END_TEST

START_TEST(strides_and_offsets_are_followed_in_place)
{
    DLManagedTensorVersioned managed = matrix();
    managed.deleter = NULL;
    managed.dl_tensor.device.device_type = kDLCUDAHost;
    managed.dl_tensor.strides = (int64_t[]){-1, 2};
    managed.dl_tensor.byte_offset = sizeof(float);
    tg_tensor *x = tg_from_dlpack(graph, &managed, NULL);
    memory[5] = 50; /* which a copy would miss */
    CHECK_TENSOR(x, "f32[2,3]", 1, 3, 50, 0, 2, 4);
    tg_release(x);
}
END_TEST

START_TEST(a_write_in_place_leaves_imported_memory_alone)
{
    static const float constants[] = {0, 1, 2, 3, 4, 5};
    DLManagedTensorVersioned managed = matrix();
    managed.flags = DLPACK_FLAG_BITMASK_READ_ONLY;
    managed.dl_tensor.data = (void *)constants;
    tg_tensor *x = tg_neg_(tg_from_dlpack(graph, &managed, NULL));
    ck_assert_float_eq(((const float *)tg_data(x))[5], -5);
    ck_assert_int_eq(deletions, 1);
}
END_TEST

START_TEST(a_constant_is_compiled_in)
{
    DLManagedTensorVersioned managed = matrix();
    const tg_dlpack_options options = {.constant = _i};
    for (int i = 0; i < 2; i++) {
        tg_scope_begin(graph);
        ck_assert_int_eq(tg_realize(tg_neg(tg_from_dlpack(graph, &managed, &options))), TG_OK);
        tg_scope_end(graph);
    }
    ck_assert_int_eq(tg_graph_compilations(graph), _i ? 2 : 1);
    tg_graph_free(graph);
    ck_assert_int_eq(deletions, 2);
    graph = tg_graph_new(NULL);
}
END_TEST

static void check_refused(DLManagedTensorVersioned *managed, tg_status status, const char *message)
{
    deletions = 0;
    CHECK_REFUSED(tg_from_dlpack(graph, managed, NULL), status, message);
    ck_assert_int_eq(deletions, 1);
    *managed = matrix();
}

START_TEST(a_refused_tensor_is_deleted_and_the_cause_named)
{
    DLManagedTensorVersioned managed = matrix();
    DLTensor *tensor = &managed.dl_tensor;
    tensor->device.device_type = kDLCUDA;
    check_refused(
        &managed, TG_ERR_UNSUPPORTED,
        "from_dlpack: the tensor is on a device of DLPack's type 2; copy it to the CPU first");
    managed.version.major = 2;
    check_refused(&managed, TG_ERR_UNSUPPORTED,
                  "from_dlpack: the tensor is of DLPack 2.3, but tgraph reads 1.x");
    tensor->dtype.lanes = 4;
    check_refused(&managed, TG_ERR_UNSUPPORTED,
                  "from_dlpack: tgraph has no dtype for DLPack's code 2, bits 32, lanes 4");
    tensor->dtype = (DLDataType){kDLInt, 4, 1};
    check_refused(&managed, TG_ERR_UNSUPPORTED,
                  "from_dlpack: tgraph has no dtype for DLPack's code 0, bits 4, lanes 1");
    tensor->ndim = 17;
    check_refused(&managed, TG_ERR_UNSUPPORTED,
                  "from_dlpack: the tensor has 17 axes, and the limit is 16");
    tensor->shape = NULL;
    check_refused(&managed, TG_ERR_ARG, "from_dlpack: the tensor has 2 axes but no lengths");
    tensor->shape = (int64_t[]){2, -3};
    check_refused(&managed, TG_ERR_SHAPE, "from_dlpack: axis 1 has the length -3");
    tensor->data = NULL;
    check_refused(&managed, TG_ERR_ARG, "import: the data of f32[2,3] is NULL");

    ck_assert_ptr_null(tg_from_dlpack(NULL, &managed, NULL));
    ck_assert_int_eq(deletions, 2);
    CHECK_REFUSED(tg_from_legacy_dlpack(graph, NULL, NULL), TG_ERR_ARG,
                  "from_legacy_dlpack: the DLPack tensor is NULL");
}
END_TEST

static const DLDataType dtypes[TG_DTYPE_COUNT] = {
    [TG_F16] = {kDLFloat, 16, 1},     [TG_F32] = {kDLFloat, 32, 1},
    [TG_F64] = {kDLFloat, 64, 1},     [TG_BF16] = {kDLBfloat, 16, 1},
    [TG_BOOL] = {kDLBool, 8, 1},      [TG_I8] = {kDLInt, 8, 1},
    [TG_I16] = {kDLInt, 16, 1},       [TG_I32] = {kDLInt, 32, 1},
    [TG_I64] = {kDLInt, 64, 1},       [TG_U8] = {kDLUInt, 8, 1},
    [TG_U16] = {kDLUInt, 16, 1},      [TG_U32] = {kDLUInt, 32, 1},
    [TG_U64] = {kDLUInt, 64, 1},      [TG_C64] = {kDLComplex, 64, 1},
    [TG_C128] = {kDLComplex, 128, 1},
};

START_TEST(each_dtype_goes_out_and_comes_back)
{
    tg_tensor *x = tg_from_data(graph, _i, TG_SHAPE(2, 3, 4), (char[24 * 16]){1});
    DLManagedTensorVersioned *managed = tg_to_dlpack(x);
    const DLTensor *tensor = &managed->dl_tensor;
    ck_assert(managed->version.major == 1 && managed->flags == DLPACK_FLAG_BITMASK_READ_ONLY);
    ck_assert(tensor->device.device_type == kDLCPU && tensor->ndim == 3);
    ck_assert_ptr_eq((char *)tensor->data + tensor->byte_offset, tg_data(x));
    ck_assert_mem_eq(&tensor->dtype, &dtypes[_i], sizeof tensor->dtype);
    ck_assert_mem_eq(tensor->shape, ((int64_t[]){2, 3, 4}), 3 * sizeof(int64_t));
    ck_assert_mem_eq(tensor->strides, ((int64_t[]){12, 4, 1}), 3 * sizeof(int64_t));

    tg_tensor *back = tg_from_dlpack(graph, managed, NULL);
    ck_assert_str_eq(type_of(back), type_of(x));
    ck_assert_mem_eq(tg_data(back), tg_data(x), 24 * tg_dtype_size(_i));
}
END_TEST

static void *delete_legacy(void *data)
{
    DLManagedTensor *managed = data;
    managed->deleter(managed);
    return NULL;
}

START_TEST(an_export_outlives_writes_and_its_graph)
{
    tg_graph *g = tg_graph_new(NULL);
    tg_tensor *x = tg_from_data(g, TG_F32, TG_SHAPE(6), memory), *scalar = tg_scalar(g, TG_F64, 7);
    DLManagedTensor *exports[] = {tg_to_legacy_dlpack(x), tg_to_legacy_dlpack(scalar),
                                  tg_to_legacy_dlpack(tg_zeros(g, TG_F32, TG_SHAPE(3, 0)))};
    ck_assert_int_eq(tg_realize(tg_neg_(x)), TG_OK);
    tg_release(scalar);
    ck_assert_double_eq(tg_item(tg_scalar(g, TG_F64, 8)), 8);
    tg_graph_free(g);

    ck_assert_mem_eq(exports[0]->dl_tensor.data, memory, sizeof memory);
    ck_assert_double_eq(*(const double *)exports[1]->dl_tensor.data, 7);
    ck_assert_ptr_null(exports[2]->dl_tensor.data);
    for (size_t i = 0; i < TG_COUNT_OF(exports); i++) {
        pthread_t thread;
        ck_assert(!pthread_create(&thread, NULL, delete_legacy, exports[i]));
        ck_assert(!pthread_join(thread, NULL));
    }
}
END_TEST

START_TEST(an_export_keeps_what_was_imported)
{
    DLManagedTensorVersioned managed = matrix();
    tg_graph *g = tg_graph_new(NULL);
    DLManagedTensorVersioned *again = tg_to_dlpack(tg_from_dlpack(g, &managed, NULL));
    tg_graph_free(g);
    ck_assert(again->dl_tensor.data == memory && deletions == 0);
    again->deleter(again);
    ck_assert_int_eq(deletions, 1);
}
END_TEST

START_TEST(what_has_no_value_is_not_exported)
{
    ck_assert_ptr_null(tg_to_dlpack(NULL));
    ck_assert_ptr_null(tg_to_dlpack(tg_input(graph, "x", TG_F32, TG_SHAPE(2))));
    ck_assert_int_eq(tg_graph_status(graph), TG_ERR_ARG);
    tg_graph_clear_error(graph);
}
END_TEST

START_TEST(a_program_runs_on_dense_tensors)
{
    tg_output(graph, "y", tg_neg(tg_input(graph, "x", TG_F32, TG_SHAPE(2, 1, 3))));
    tg_program *program = tg_compile(graph, NULL);
    float results[6];
    DLManagedTensorVersioned in = matrix();
    in.dl_tensor.ndim = 3;
    in.dl_tensor.shape = (int64_t[]){2, 1, 3};
    DLManagedTensorVersioned out = in;
    in.dl_tensor.strides = (int64_t[]){3, 99, 1};
    in.flags = DLPACK_FLAG_BITMASK_READ_ONLY;
    out.dl_tensor.data = results;

    tg_buffer x, y;
    tg_error error;
    ck_assert_int_eq(tg_buffer_from_dlpack(&x, &in, TG_ACCESS_READ, &error), TG_OK);
    ck_assert_int_eq(tg_buffer_from_dlpack(&y, &out, TG_ACCESS_WRITE, &error), TG_OK);
    ck_assert_int_eq(tg_program_run(program, &x, &y, &error), TG_OK);
    ck_assert_float_eq(results[5], -5);
    tg_program_free(program);

    ck_assert_int_eq(tg_buffer_from_dlpack(&y, &in, TG_ACCESS_WRITE, &error), TG_ERR_ARG);
    ck_assert_str_eq(error.message, "the tensor is read-only");
    in.dl_tensor.strides = (int64_t[]){1, 1, 2};
    ck_assert_int_eq(tg_buffer_from_dlpack(&y, &in, TG_ACCESS_READ, &error), TG_ERR_ARG);
    ck_assert_str_eq(error.message,
                     "the tensor is not dense and row-major: axis 2 has the stride 2, not 1");
    ck_assert(y.data == results && deletions == 0);
}
END_TEST

static void reset(void)
{
    deletions = 0;
    memory[5] = 5;
}

void add_tests(TCase *tests)
{
    use_graph(tests);
    tcase_add_checked_fixture(tests, reset, NULL);
    tcase_add_loop_test(tests, an_import_borrows_until_its_last_use, 0, 2);
    tcase_add_test(tests, strides_and_offsets_are_followed_in_place);
    tcase_add_test(tests, a_write_in_place_leaves_imported_memory_alone);
    tcase_add_loop_test(tests, a_constant_is_compiled_in, 0, 2);
    tcase_add_test(tests, a_refused_tensor_is_deleted_and_the_cause_named);
    tcase_add_loop_test(tests, each_dtype_goes_out_and_comes_back, 0, TG_DTYPE_COUNT);
    tcase_add_test(tests, an_export_outlives_writes_and_its_graph);
    tcase_add_test(tests, an_export_keeps_what_was_imported);
    tcase_add_test(tests, what_has_no_value_is_not_exported);
    tcase_add_test(tests, a_program_runs_on_dense_tensors);
}
