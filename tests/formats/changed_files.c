/* What is loaded does not depend on its file, and what is saved is on the disk. The linker sends
 * access, pread, fsync and rename through this file, by the --wrap options in meson.build. */
#include "folder.h"
#include "formats/models.h"
#include "support/text.h"

#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static const char *interruption; /* a command, which runs before one of the reads */
static atomic_int reads_before;
static char disk_calls[256];
static int sync_error;
static bool is_killed_at_sync, lacks_proc;

static void note_disk_call(const char *call)
{
    size_t used = strlen(disk_calls);
    snprintf(disk_calls + used, sizeof disk_calls - used, "%s ", call);
}

/* NOLINTBEGIN(bugprone-reserved-identifier,misc-use-internal-linkage): the linker's names */
/* NOLINTBEGIN(readability-redundant-parentheses): typeof needs them */
typeof(access) __real_access, __wrap_access;
typeof(pread64) __real_pread64, __wrap_pread64;
typeof(fsync) __real_fsync, __wrap_fsync;
typeof(rename) __real_rename, __wrap_rename;
/* NOLINTEND(readability-redundant-parentheses) */

int __wrap_access(const char *path, int mode)
{
    return __real_access(lacks_proc && strstr(path, "/proc/") == path ? "" : path, mode);
}

ssize_t __wrap_pread64(int file, void *bytes, size_t size, off64_t offset)
{
    if (interruption && !reads_before--)
        shell(interruption);
    return __real_pread64(file, bytes, size, offset);
}

int __wrap_fsync(int file)
{
    if (is_killed_at_sync)
        raise(SIGKILL);
    struct stat status, folder;
    ck_assert(!fstat(file, &status));
    bool is_ours = !stat("saved", &folder) && folder.st_ino == status.st_ino;
    note_disk_call(S_ISREG(status.st_mode) ? "file" : is_ours ? "folder" : "other");
    errno = sync_error;
    return sync_error ? -1 : __real_fsync(file);
}

int __wrap_rename(const char *from, const char *to)
{
    note_disk_call("rename");
    return __real_rename(from, to);
}
/* NOLINTEND(bugprone-reserved-identifier,misc-use-internal-linkage) */

/* Each format keeps f32[count] in the file "w", with every element `value`. */

static tg_tensor *filled(int count, int value)
{
    return tg_full(graph, TG_F32, TG_SHAPE(count), value);
}

static void save_npy(int count, int value)
{
    ck_assert_int_eq(tg_save_npy(filled(count, value), "w"), TG_OK);
}

static void save_safetensors(int count, int value)
{
    tg_tensor *x = filled(count, value);
    ck_assert_int_eq(tg_save_safetensors(graph, "w", (const char *[]){"w"}, &x, 1), TG_OK);
}

static TgOnnx__TensorProto *new_model_of(int count, int value)
{
    char shape[16];
    snprintf(shape, sizeof shape, "%d", count);
    new_model(17);
    TgOnnx__TensorProto *tensor = add_floats("w", shape, "");
    tg_read(filled(count, value), tensor->raw_data.data, tensor->raw_data.len);
    add_output("w");
    return tensor;
}

static void save_raw_data(int count, int value)
{
    new_model_of(count, value);
    save_model("w");
}

static void save_float_data(int count, int value)
{
    TgOnnx__TensorProto *tensor = new_model_of(count, value);
    tensor->has_raw_data = false;
    tensor->float_data = (float *)tensor->raw_data.data;
    tensor->n_float_data = (size_t)count;
    save_model("w");
}

static void save_external_data(int count, int value)
{
    TgOnnx__TensorProto *tensor = new_model_of(count, value);
    write_bytes("w", tensor->raw_data.data, tensor->raw_data.len);
    move_to_file(tensor, "w", "0");
    save_model("m.onnx");
}

static void save_text(int count, int value)
{
    tg_arena arena = {};
    tg_text text = {&arena};
    tg_text_add(&text, "%%w: f32[%d] = constant(data=[%d", count, value);
    for (int i = 1; i < count; i++)
        tg_text_add(&text, ", %d", value);
    tg_text_add(&text, "])\noutput w = %%w\n");
    write_text("w", tg_text_string(&text));
    tg_arena_free(&arena);
}

static tg_tensor *load_npy(tg_graph *g)
{
    return tg_load_npy(g, "w", NULL);
}

static tg_tensor *load_data(tg_graph *g)
{
    return tg_safetensors_tensor(tg_open_safetensors(g, "w", NULL), "w");
}

static tg_tensor *load_constant(tg_graph *g)
{
    const tg_file_options options = {.constant = true};
    return tg_safetensors_tensor(tg_open_safetensors(g, "w", &options), "w");
}

static tg_tensor *load_model(tg_graph *g)
{
    tg_load_onnx_file(g, access("m.onnx", F_OK) ? "w" : "m.onnx", NULL);
    return tg_graph_find_output(g, "w");
}

static tg_tensor *load_text(tg_graph *g)
{
    tg_load_text_file(g, "w");
    return tg_graph_find_output(g, "w");
}

static const struct {
    void (*save)(int count, int value);
    tg_tensor *(*load)(tg_graph *g);
} formats[] = {
    {save_external_data, load_model},
    {save_safetensors, load_data},
    {save_safetensors, load_constant},
    {save_raw_data, load_model},
    {save_float_data, load_model},
    {save_npy, load_npy},
    {save_text, load_text},
};

static const int counts[] = {3, 5000, 1100000}; /* the last is read by several threads */
static const char *const changes[] = {"cp new w", "truncate -s 1 w"};
enum { FORMATS = TG_COUNT_OF(formats), CASES = FORMATS * TG_COUNT_OF(counts) };

/* The old file holds ones, and the new one twos. */
static void save_both(int format, int count)
{
    formats[format].save(count, 2);
    shell("mv w new");
    formats[format].save(count, 1);
    shell("touch -d yesterday w *.onnx -c"); /* since the clock of files may be coarse */
}

static void check_all(const float *elements, int count, float value)
{
    ck_assert_ptr_nonnull(elements);
    int same = 0;
    while (same < count && elements[same] == value)
        same++;
    ck_assert_int_eq(same, count);
}

START_TEST(a_tensor_and_its_program_outlive_the_file)
{
    int format = _i % FORMATS, count = counts[_i / FORMATS];
    save_both(format, count);
    tg_graph *g = tg_graph_new(NULL);
    tg_tensor *w = formats[format].load(g);
    tg_output(g, "y", tg_mul(w, tg_input(g, "x", TG_F32, TG_SCALAR_SHAPE)));
    tg_program *program =
        tg_compile(g, &(tg_compile_options){.outputs = (const char *[]){"y"}, .output_count = 1});
    ck_assert_msg(program, "%s", tg_graph_error(g));

    for (int i = 0; i < TG_COUNT_OF(changes); i++) {
        shell(changes[i]);
        check_all(tg_data(w), count, 1);
        tg_buffer x = {(float[]){3}, TG_F32}, y;
        ck_assert_int_eq(tg_program_produce(program, &x, &y, NULL), TG_OK);
        check_all(y.data, count, 3);
        free(y.data);
    }
    tg_program_free(program);
    tg_graph_free(g);
}
END_TEST

/* Makes the change before each read in turn. Gives how many of those loads failed. */
static int failures_under(const char *change, int format, int count)
{
    save_both(format, count);
    shell("cp -p w old");
    int failures = 0;
    for (int read = 0, is_reached = true; is_reached; read++) {
        shell("cp -p old w");
        tg_graph *g = tg_graph_new(NULL);
        interruption = change;
        reads_before = read;
        tg_tensor *w = formats[format].load(g);
        interruption = NULL;
        is_reached = reads_before < 0;
        if (w) {
            /* External data that is not yet open may be replaced, whole. */
            const float *elements = tg_data(w);
            check_all(elements, count, formats[format].save == save_external_data ? *elements : 1);
        } else {
            const char *error = tg_graph_error(g);
            ck_assert_msg(strstr(error, "w: it has changed since it was opened") ||
                              strstr(error, "'w' is truncated"),
                          "%s", error);
            failures++;
        }
        tg_graph_free(g);
    }
    return failures;
}

START_TEST(a_change_while_loading_is_an_error)
{
    for (int i = 0; i < TG_COUNT_OF(changes); i++)
        ck_assert_int_gt(failures_under(changes[i], _i % FORMATS, counts[_i / FORMATS]), 0);
}
END_TEST

START_TEST(a_rename_while_loading_does_no_harm)
{
    ck_assert_int_eq(failures_under("cp new draft && mv draft w", _i, 5000), 0);
}
END_TEST

START_TEST(an_open_file_that_is_overwritten_gives_no_more_tensors)
{
    save_both(1, 5000);
    tg_safetensors *file = tg_open_safetensors(graph, "w", NULL);
    shell(changes[_i]);
    CHECK_REFUSED(tg_safetensors_tensor(file, "w"), TG_ERR_IO,
                  "safetensors_tensor: cannot read w: it has changed since it was opened");
}
END_TEST

START_TEST(a_mapped_file_is_shared)
{
    save_both(_i, 5000);
    tg_tensor *w;
    if (_i) {
        tg_safetensors *file = tg_open_safetensors(graph, "w", &(tg_file_options){.map = true});
        w = tg_safetensors_tensor(file, "w");
        tg_close_safetensors(file);
    } else {
        tg_load_onnx_file(graph, "m.onnx", &(tg_onnx_options){.map_external_data = true});
        w = tg_graph_find_output(graph, "w");
    }
    check_all(tg_data(w), 5000, 1);
    shell("dd if=new of=w conv=notrunc status=none");
    check_all(tg_data(w), 5000, 2);
}
END_TEST

/* Protobuf joins the pieces of a repeated field, of which some are large enough to be cut. */
START_TEST(elements_may_come_in_pieces)
{
    enum { LARGE = 1024, COUNT = 2 * LARGE + 1 };
    static float elements[COUNT];
    for (int i = 0; i < COUNT; i++)
        elements[i] = (float)i;
    FILE *file = fopen("t.pb", "we");
    ck_assert_ptr_nonnull(file);
    fputs("\x08\x81\x10\x10\x01", file); /* dims: 2049, data_type: FLOAT */
    for (int piece = 0, done = 0; piece < 3; piece++) {
        int count = piece == _i ? 1 : LARGE;
        fputs(count == 1 ? "\x25" : "\x22\x80\x20", file); /* float_data, alone or packed */
        done += (int)fwrite(elements + done, sizeof(float), (size_t)count, file);
    }
    fclose(file);

    tg_buffer loaded;
    ck_assert_int_eq(tg_buffer_load_onnx(&loaded, "t.pb", NULL), TG_OK);
    ck_assert_mem_eq(loaded.data, elements, sizeof elements);
    free(loaded.data);
}
END_TEST

static int64_t outcome(const char *path, tg_bytes bytes)
{
    tg_graph *g = tg_graph_new(&(tg_graph_options){.interpret = true});
    tg_status status =
        path ? tg_load_onnx_file(g, path, NULL) : tg_load_onnx(g, bytes.at, bytes.size, NULL);
    tg_tensor *w = tg_graph_find_output(g, "w");
    const void *elements = tg_data(w);
    size_t size = elements ? (size_t)tg_element_count(w) * tg_dtype_size(tg_dtype_of(w)) : 0;
    int64_t hash = (int64_t)tg_hash(elements, size, status);
    tg_graph_free(g);
    return hash;
}

/* Only a file goes by way of an outline. Each bit around the elements is flipped in turn. */
START_TEST(a_damaged_file_gives_what_its_bytes_give)
{
    enum { COUNT = 1100, MARGIN = 48 };
    formats[3 + _i].save(COUNT, 1);
    tg_arena arena = {};
    tg_bytes file = tg_file_read(&arena, "w");
    uint8_t *bytes = (uint8_t *)file.at;
    for (size_t at = 0; at < file.size; at = at == MARGIN ? file.size - MARGIN : at + 1) {
        for (int bit = 0; bit < 8; bit++) {
            bytes[at] ^= 1 << bit;
            write_bytes("w", bytes, file.size);
            ck_assert_msg(outcome("w", file) == outcome(NULL, file), "byte %zu, bit %d", at, bit);
            bytes[at] ^= 1 << bit;
        }
    }
    tg_arena_free(&arena);
}
END_TEST

static tg_status save(int kind, tg_tensor *x)
{
    if (kind == 0)
        return tg_save_npy(x, "saved/w");
    return tg_save_safetensors(graph, kind == 1 ? "saved/w" : "link", (const char *[]){"w"}, &x, 1);
}

START_TEST(a_save_syncs_the_file_before_the_rename_and_the_folder_after)
{
    shell("mkdir saved && echo old >saved/w && ln -s saved/w link");
    tg_tensor *x = VECTOR(TG_F32, 1, 2);
    disk_calls[0] = 0;
    lacks_proc = _i / 3;
    ck_assert_int_eq(save(_i % 3, x), TG_OK);
    ck_assert_str_eq(disk_calls, "file rename folder ");
    shell("test $(ls -A saved) = w && ! grep -q old saved/w");
}
END_TEST

START_TEST(a_failed_sync_leaves_the_old_file)
{
    shell("mkdir saved && echo old >saved/w");
    sync_error = EIO;
    lacks_proc = _i / 2;
    tg_status status = save(_i % 2, VECTOR(TG_F32, 1, 2));
    sync_error = 0;
    ck_assert_int_eq(status, TG_ERR_IO);
    tg_graph_clear_error(graph);
    shell("test \"$(cat saved/*)\" = old");
}
END_TEST

START_TEST(a_save_that_is_killed_leaves_no_draft)
{
    shell("mkdir saved && echo old >saved/w");
    tg_tensor *x = VECTOR(TG_F32, 1, 2);
    pid_t child = fork();
    is_killed_at_sync = !child;
    if (!child)
        _exit((int)save(_i, x));
    int status;
    ck_assert(waitpid(child, &status, 0) == child && WIFSIGNALED(status));
    shell("test \"$(ls -A saved)\" = w && test \"$(cat saved/w)\" = old");
}
END_TEST

void add_tests(TCase *tests)
{
    use_folder(tests);
    use_graph(tests);
    tcase_add_loop_test(tests, a_tensor_and_its_program_outlive_the_file, 0, CASES);
    tcase_add_loop_test(tests, a_change_while_loading_is_an_error, 0, CASES);
    tcase_add_loop_test(tests, a_rename_while_loading_does_no_harm, 0, FORMATS);
    tcase_add_loop_test(tests, an_open_file_that_is_overwritten_gives_no_more_tensors, 0, 2);
    tcase_add_loop_test(tests, a_mapped_file_is_shared, 0, 2);
    tcase_add_loop_test(tests, elements_may_come_in_pieces, 0, 3);
    tcase_add_loop_test(tests, a_damaged_file_gives_what_its_bytes_give, 0, 2);
    tcase_add_loop_test(tests, a_save_syncs_the_file_before_the_rename_and_the_folder_after, 0, 6);
    tcase_add_loop_test(tests, a_failed_sync_leaves_the_old_file, 0, 4);
    tcase_add_loop_test(tests, a_save_that_is_killed_leaves_no_draft, 0, 2);
}
