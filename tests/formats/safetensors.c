#include "folder.h"
#include "heap.h"
#include "tensors.h"

#include "support/vec.h"

#include <dirent.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

static const char path[] = "a.safetensors";
static const float two_floats[] = {1.5F, -2};

/* Single quotes in `header` stand for double ones. The two floats follow it. */
static void write_with_header(const char *header)
{
    char bytes[512];
    uint64_t length = strlen(header);
    memcpy(bytes, &length, sizeof length);
    for (size_t i = 0; i < length; i++)
        bytes[sizeof length + i] = (char)(header[i] == '\'' ? '"' : header[i]);
    memcpy(bytes + sizeof length + length, two_floats, sizeof two_floats);
    write_bytes(path, bytes, sizeof length + length + sizeof two_floats);
}

START_TEST(a_file_loads_however_it_is_aligned)
{
    char header[] =
        "{'__metadata__':{'format':'pt'},'b\\u00e9':{'dtype':'F32','shape':[],"
        "'data_offsets':[4,8]},'a':{'dtype':'F32','shape':[1],'data_offsets':[0,4]}}    ";
    header[strlen(header) - (size_t)_i] = 0;
    write_with_header(header);
    tg_safetensors *file = tg_open_safetensors(graph, path, &(tg_file_options){_i % 2});
    ck_assert_int_eq(tg_safetensors_count(file), 2);
    ck_assert_str_eq(tg_safetensors_name(file, 0), "a");
    ck_assert_ptr_null(tg_safetensors_name(file, 2));
    ck_assert_str_eq(tg_safetensors_metadata(file, "format"), "pt");
    CHECK_TENSOR(tg_safetensors_tensor(file, "a"), "f32[1]", 1.5);
    CHECK_TENSOR(tg_safetensors_tensor(file, "b\xc3\xa9"), "f32[]", -2);
    CHECK_REFUSED(tg_safetensors_tensor(file, "c"), TG_ERR_ARG,
                  "safetensors_tensor: a.safetensors has no tensor \"c\"");
}
END_TEST

START_TEST(more_files_may_be_open_than_there_are_descriptors)
{
    enum { MOST_OPEN = 64 };
    struct rlimit limit;
    ck_assert(!getrlimit(RLIMIT_NOFILE, &limit));
    ck_assert(!setrlimit(RLIMIT_NOFILE, &(struct rlimit){MOST_OPEN, limit.rlim_max}));
    write_with_header("{'a':{'dtype':'F32','shape':[2],'data_offsets':[0,8]}}");
    tg_safetensors *file = NULL;
    for (int i = 0; i < 2 * MOST_OPEN; i++) {
        file = tg_open_safetensors(graph, path, NULL);
        CHECK_TENSOR(tg_safetensors_tensor(file, "a"), "f32[2]", 1.5, -2);
    }
    shell("cp -p a.safetensors b && mv b a.safetensors");
    CHECK_REFUSED(
        tg_safetensors_tensor(file, "a"), TG_ERR_IO,
        "safetensors_tensor: cannot read a.safetensors: it has changed since it was opened");
    ck_assert(!setrlimit(RLIMIT_NOFILE, &limit));
}
END_TEST

START_TEST(every_dtype_of_the_format_comes_back)
{
    const char *names[TG_C128];
    tg_tensor *tensors[TG_C128];
    for (tg_dtype dtype = 0; dtype < TG_C128; dtype++) {
        names[dtype] = tg_dtype_name(dtype);
        tensors[dtype] = counting_tensor(dtype, TG_SHAPE(dtype == TG_I32 ? 0 : 3, 7));
    }
    ck_assert_int_eq(tg_save_safetensors(graph, path, names, tensors, TG_C128), TG_OK);
    tg_safetensors *file = tg_open_safetensors(graph, path, &(tg_file_options){.map = _i});
    ck_assert_int_eq(tg_save_safetensors(graph, path, NULL, NULL, 0), TG_OK);
    ck_assert_int_eq(tg_safetensors_count(tg_open_safetensors(graph, path, NULL)), 0);

    for (tg_dtype dtype = 0; dtype < TG_C128; dtype++) {
        tg_tensor *x = tg_safetensors_tensor(file, names[dtype]);
        ck_assert_str_eq(type_of(x), type_of(tensors[dtype]));
        ck_assert_mem_eq(tg_data(x), tg_data(tensors[dtype]),
                         (size_t)tg_element_count(x) * tg_dtype_size(dtype));
        if (_i && dtype != TG_BOOL && dtype != TG_I32)
            ck_assert_ptr_eq(tg_data(x), tg_data(tg_safetensors_tensor(file, names[dtype])));
    }
}
END_TEST

START_TEST(a_program_keeps_its_weights)
{
    enum { COUNT = 1000 };
    tg_tensor *weights = counting_tensor(TG_F32, TG_SHAPE(COUNT));
    tg_save_safetensors(graph, path, (const char *[]){"w"}, &weights, 1);
    tg_graph *g = tg_graph_new(NULL);
    tg_safetensors *file =
        tg_open_safetensors(g, path, &(tg_file_options){.constant = true, .map = _i});
    tg_tensor *x = tg_input(g, "x", TG_F32, TG_SCALAR_SHAPE);
    tg_output(g, "y", tg_mul(x, tg_safetensors_tensor(file, "w")));
    tg_program *program = tg_compile(g, NULL);
    tg_graph_free(g);

    float two = 2, y[COUNT];
    ck_assert(!tg_program_run(program, &(tg_buffer){&two, TG_F32},
                              &(tg_buffer){y, TG_F32, TG_SHAPE(COUNT)}, NULL));
    ck_assert_float_eq(y[COUNT - 1], 2 * (COUNT - 1));
    tg_program_free(program);
}
END_TEST

/* The descriptors of this process, and its mappings of the test's file. */
static int handle_count(void)
{
    int count = 0;
    DIR *descriptors = opendir("/proc/self/fd");
    FILE *mappings = fopen("/proc/self/maps", "re");
    ck_assert(descriptors && mappings);
    while (readdir(descriptors))
        count++;
    for (char line[1024]; fgets(line, sizeof line, mappings);)
        count += strstr(line, path) != NULL;
    closedir(descriptors);
    fclose(mappings);
    return count;
}

enum { ROUNDS = 100, ELEMENTS = 1 << 16, SLACK = ELEMENTS * sizeof(float) };

START_TEST(files_that_are_closed_leave_nothing_behind)
{
    bool by_scope = _i % 2;
    tg_tensor *saved = counting_tensor(TG_F32, TG_SHAPE(ELEMENTS));
    tg_save_safetensors(graph, path, (const char *[]){"w"}, &saved, 1);
    size_t bytes = heap_bytes();
    int handles = handle_count();
    for (int i = 0; i < ROUNDS; i++) {
        if (by_scope)
            tg_scope_begin(graph);
        tg_safetensors *file = tg_open_safetensors(graph, path, &(tg_file_options){.map = _i / 2});
        tg_tensor *w = tg_safetensors_tensor(file, "w");
        ck_assert_mem_eq(tg_data(w), tg_data(saved), SLACK);
        tg_release(w);
        if (by_scope)
            tg_scope_end(graph);
        else
            tg_close_safetensors(file);
    }
    ck_assert_int_eq(handle_count(), handles);
    ck_assert_uint_lt(heap_bytes(), bytes + SLACK);
}
END_TEST

START_TEST(loading_checkpoints_leaves_nothing_behind)
{
    tg_optimizer *optimizer = tg_adamw(graph, NULL);
    ck_assert(tg_parameter(optimizer, "w", counting_tensor(TG_F32, TG_SHAPE(ELEMENTS))));
    size_t bytes = 0;
    int handles = handle_count();
    for (int i = 0; i < ROUNDS; i++) {
        if (i % 10 == 0)
            ck_assert_int_eq(tg_save_checkpoint(optimizer, path), TG_OK);
        ck_assert_int_eq(tg_load_checkpoint(optimizer, path), TG_OK);
        bytes = i ? bytes : heap_bytes();
    }
    ck_assert_int_eq(handle_count(), handles);
    ck_assert_uint_lt(heap_bytes(), bytes + SLACK);
}
END_TEST

START_TEST(tensors_outlive_their_closed_file)
{
    write_with_header("{'a':{'dtype':'F32','shape':[2],'data_offsets':[0,8]}}");
    tg_scope_begin(graph);
    tg_safetensors *file = tg_open_safetensors(graph, path, NULL);
    tg_tensor *a = tg_keep(tg_safetensors_tensor(file, "a"));
    tg_scope_end(graph);
    tg_safetensors *later = tg_open_safetensors(graph, path, NULL);
    tg_close_safetensors(file);
    ck_assert_int_eq(tg_safetensors_count(later), 1);
    CHECK_TENSOR(a, "f32[2]", 1.5, -2);
    ck_assert_int_eq(tg_safetensors_count(file), 0);
    CHECK_REFUSED(
        tg_safetensors_tensor(file, "a"), TG_ERR_ARG,
        "safetensors_tensor: the file was closed, by tg_close_safetensors or with its scope");
    tg_close_safetensors(NULL);
}
END_TEST

#define ENTRY(name, dtype, shape, offsets) \
    "'" name "':{'dtype':'" dtype "','shape':" shape ",'data_offsets':" offsets "}"

static const struct {
    const char *header, *cause;
} damaged[] = {
    {"[]", "is truncated or corrupt, or not a safetensors file"},
    {"{'a':", "the header is corrupt at byte 5"},
    {"{'a':1}", "the entry \"a\" is malformed"},
    {"{'a':{'dtype':'F32','shape':[2]}}", "data_offsets"},
    {"{" ENTRY("a", "F32", "2", "[0,8]") "}", "the shape of \"a\" is not a list"},
    {"{" ENTRY("a", "F32", "[-2]", "[0,8]") "}", "axis 0 of \"a\" is not a length"},
    {"{" ENTRY("a", "F32", "[2.0]", "[0,8]") "}", "axis 0 of \"a\" is not a length"},
    {"{" ENTRY("a", "F32", "[3]", "[0,8]") "}", "takes 12 bytes but its offsets span 8"},
    {"{" ENTRY("a", "U8", "[4294967296,4294967296]", "[0,8]") "}", "the size overflows"},
    {"{" ENTRY("a", "F32", "[2]", "[8,0]") "}", "\"a\" has the offsets 8 and 0"},
    {"{" ENTRY("a", "F32", "[3]", "[0,12]") "}", "truncated: \"a\" ends at byte 12 of 8"},
    {"{" ENTRY("a", "F32", "[1]", "[4,8]") "}", "\"a\" starts at byte 4, but"},
    {"{" ENTRY("a", "F32", "[1]", "[0,4]") "}", "4 bytes follow the last tensor"},
    {"{" ENTRY("a", "F32", "[2]", "[0,8]") "," ENTRY("b", "F32", "[1]", "[4,8]") "}",
     "\"b\" starts at byte 4, but what precedes it ends at 8"},
    {"{" ENTRY("a", "F32", "[1]", "[0,4]") "," ENTRY("a", "F32", "[1]", "[4,8]") "}", "duplicate"},
};

static void check_refused(const char *cause)
{
    ck_assert_ptr_null(tg_open_safetensors(graph, path, NULL));
    ck_assert_int_eq(tg_graph_status(graph), TG_ERR_FORMAT);
    const char *error = tg_graph_error(graph);
    ck_assert_msg(strstr(error, path) && strstr(error, cause), "%s", error);
    tg_graph_clear_error(graph);
}

START_TEST(damage_is_named)
{
    write_with_header(damaged[_i].header);
    check_refused(damaged[_i].cause);
}
END_TEST

START_TEST(a_header_has_a_limit)
{
    const uint64_t start[] = {100 * 1000 * 1000 + 1, '{'};
    write_bytes(path, start, sizeof start);
    check_refused("the header claims 100000001 bytes, past the limit of 100000000");
}
END_TEST

START_TEST(no_prefix_of_a_file_loads)
{
    const char *header = "{" ENTRY("a", "F32", "[2]", "[0,8]") "}";
    write_with_header(header);
    for (off_t size = (off_t)strlen(header) + 15; size > 0; size--) {
        ck_assert(!truncate(path, size));
        check_refused("truncated");
    }
    write_text(path, "version https://git-lfs.github.com/spec/v1\n");
    check_refused("Git LFS pointer");
}
END_TEST

START_TEST(an_unknown_dtype_spoils_only_its_tensor)
{
    write_with_header(
        "{" ENTRY("a", "F8_E4M3", "[4]", "[0,4]") "," ENTRY("b", "F32", "[]", "[4,8]") "}");
    tg_safetensors *file = tg_open_safetensors(graph, path, NULL);
    CHECK_TENSOR(tg_safetensors_tensor(file, "b"), "f32[]", -2);
    CHECK_REFUSED(tg_safetensors_tensor(file, "a"), TG_ERR_UNSUPPORTED,
                  "safetensors_tensor: \"a\" in a.safetensors has the unsupported dtype F8_E4M3");
}
END_TEST

START_TEST(a_refused_save_writes_nothing)
{
    tg_tensor *x = VECTOR(TG_F32, 1), *pair[] = {x, x}, *wide = tg_cast(x, TG_C128);
    tg_save_safetensors(graph, path, (const char *[]){"a", "a"}, pair, 2);
    CHECK_ERROR(TG_ERR_ARG, "save_safetensors: the name \"a\" is taken");
    tg_save_safetensors(graph, path, (const char *[]){"\xff"}, pair, 1);
    CHECK_ERROR(TG_ERR_ARG, "save_safetensors: the name \"\xff\" is not UTF-8");
    tg_save_safetensors(graph, path, (const char *[]){"a"}, &wide, 1);
    CHECK_ERROR(TG_ERR_DTYPE, "save_safetensors: \"a\" is c128, which the format lacks");
    shell("test -z \"$(ls)\"");
}
END_TEST

START_TEST(a_tensor_goes_through_a_npy_file)
{
    ck_assert_int_eq(tg_save_npy(tg_transpose(counting_tensor(TG_I16, TG_SHAPE(2, 2))), "a.npy"),
                     0);
    CHECK_TENSOR(tg_load_npy(graph, "a.npy", NULL), "i16[2,2]", 0, 2, 1, 3);
    CHECK_REFUSED(tg_load_npy(graph, "b.npy", NULL), TG_ERR_IO,
                  "load_npy: cannot read b.npy: No such file or directory");
}
END_TEST

void add_tests(TCase *tests)
{
    use_folder(tests);
    use_graph(tests);
    tcase_add_loop_test(tests, a_file_loads_however_it_is_aligned, 0, 4);
    tcase_add_test(tests, more_files_may_be_open_than_there_are_descriptors);
    tcase_add_loop_test(tests, every_dtype_of_the_format_comes_back, 0, 2);
    tcase_add_loop_test(tests, a_program_keeps_its_weights, 0, 2);
    tcase_add_loop_test(tests, files_that_are_closed_leave_nothing_behind, 0, 4);
    tcase_add_test(tests, loading_checkpoints_leaves_nothing_behind);
    tcase_add_test(tests, tensors_outlive_their_closed_file);
    tcase_add_loop_test(tests, damage_is_named, 0, TG_COUNT_OF(damaged));
    tcase_add_test(tests, a_header_has_a_limit);
    tcase_add_test(tests, no_prefix_of_a_file_loads);
    tcase_add_test(tests, an_unknown_dtype_spoils_only_its_tensor);
    tcase_add_test(tests, a_refused_save_writes_nothing);
    tcase_add_test(tests, a_tensor_goes_through_a_npy_file);
}
