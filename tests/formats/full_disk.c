/* Every call that writes files, on a device that is full and on a disk that fills up midway. */
#include "folder.h"
#include "tensors.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>

enum { ELEMENTS = 1 << 16, ROOM_ON_DISK = 1 << 17 };

static tg_status save_npy(tg_tensor *x)
{
    return tg_save_npy(x, "data");
}

static tg_status save_safetensors(tg_tensor *x)
{
    return tg_save_safetensors(graph, "data", (const char *[]){"x"}, &x, 1);
}

static tg_status write_object(tg_tensor *x, const char *weights)
{
    if (!tg_graph_output_count(graph))
        tg_output(graph, "y", tg_add(x, tg_input(graph, "x", TG_F32, tg_shape_of(x))));
    return tg_write_object(graph, "net.o",
                           &(tg_compile_options){.cpu = "native", .weights = weights});
}

static tg_status write_whole_object(tg_tensor *x)
{
    return write_object(x, NULL);
}

static tg_status write_object_and_weights(tg_tensor *x)
{
    return write_object(x, "data");
}

static tg_status (*const writers[])(tg_tensor *x) = {save_npy, save_safetensors, write_whole_object,
                                                     write_object_and_weights};

static void check_failure(tg_status status, int cause)
{
    ck_assert_int_eq(status, TG_ERR_IO);
    ck_assert_msg(strstr(tg_graph_error(graph), strerror(cause)), "%s", tg_graph_error(graph));
    tg_graph_clear_error(graph);
}

START_TEST(a_full_device_is_an_error_and_leaves_no_other_file)
{
    shell(writers[_i] == write_whole_object ? "ln -s /dev/full net.h" : "ln -s /dev/full data");
    check_failure(writers[_i](counting_tensor(TG_F32, TG_SHAPE(ELEMENTS))), ENOSPC);
    shell("test -z \"$(find . -type f)\"");
}
END_TEST

START_TEST(a_disk_that_fills_up_leaves_the_old_files_whole)
{
    tg_tensor *x = counting_tensor(TG_F32, TG_SHAPE(ELEMENTS));
    shell("echo old | tee data net.o >net.h");
    struct rlimit roomy;
    ck_assert(!getrlimit(RLIMIT_FSIZE, &roomy) && signal(SIGXFSZ, SIG_IGN) != SIG_ERR);
    ck_assert(!setrlimit(RLIMIT_FSIZE, &(struct rlimit){ROOM_ON_DISK, roomy.rlim_max}));
    tg_status status = writers[_i](x);
    ck_assert(!setrlimit(RLIMIT_FSIZE, &roomy));
    check_failure(status, EFBIG);
    shell("test \"$(cat * | xargs)\" = 'old old old' && test $(ls -A | wc -l) = 3");
    ck_assert_int_eq(writers[_i](x), TG_OK);
}
END_TEST

void add_tests(TCase *tests)
{
    enum { WRITER_COUNT = sizeof writers / sizeof *writers };
    use_graph(tests);
    use_folder(tests);
    tcase_add_loop_test(tests, a_full_device_is_an_error_and_leaves_no_other_file, 0, WRITER_COUNT);
    tcase_add_loop_test(tests, a_disk_that_fills_up_leaves_the_old_files_whole, 0, WRITER_COUNT);
}
