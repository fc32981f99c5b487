#include "folder.h"
#include "support/vec.h"
#include "tgraph/tgraph.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static void write_npy(int version, const char *header, const void *elements, size_t size)
{
    uint32_t length = (uint32_t)strlen(header);
    FILE *file = fopen("a.npy", "w");
    ck_assert_ptr_nonnull(file);
    fprintf(file, "\x93NUMPY%c%c", version, 0);
    fwrite(&length, version == 1 ? 2 : 4, 1, file);
    fputs(header, file);
    fwrite(elements, 1, size, file);
    ck_assert(!fclose(file));
}

static void check_loads_as(tg_buffer expected)
{
    tg_buffer loaded;
    tg_error error;
    ck_assert_msg(tg_buffer_load_npy(&loaded, "a.npy", &error) == TG_OK, "%s", error.message);
    ck_assert_int_eq(loaded.dtype, expected.dtype);
    ck_assert_int_eq(loaded.shape.count, expected.shape.count);
    ck_assert_mem_eq(loaded.shape.at, expected.shape.at, loaded.shape.count * sizeof(tg_dim));
    ck_assert_mem_eq(loaded.data, expected.data, tg_buffer_bytes(&expected));
    ck_assert((uintptr_t)loaded.data % 64 == 0);
    free(loaded.data);
}

static void check_refused(tg_status status, const char *message)
{
    tg_buffer untouched = {};
    tg_error error;
    ck_assert_int_eq(tg_buffer_load_npy(&untouched, "a.npy", &error), status);
    ck_assert_str_eq(error.message, message);
    ck_assert_ptr_null(untouched.data);
}

static int16_t matrix[] = {1, 2, 3, 4, 5, 0x0106};

static const struct {
    int version;
    const char *header, *elements;
} spellings[] = {
    {1, "{'descr': '<i2', 'fortran_order': False, 'shape': (2, 3), }   \n",
     "\1\0\2\0\3\0\4\0\5\0\6\1"},
    {2, "{'descr': '>i2', 'fortran_order': False, 'shape': (2, 3), }\n",
     "\0\1\0\2\0\3\0\4\0\5\1\6"},
    {3, "{'descr': '<i2', 'fortran_order': True, 'shape': (2, 3), }\n", "\1\0\4\0\2\0\5\0\3\0\6\1"},
    {1, "{'descr': '>i2', 'fortran_order': True, 'shape': (2L, 3L), }\n",
     "\0\1\0\4\0\2\0\5\0\3\1\6"},
    {1, "{\"shape\":(2,3,),\"fortran_order\":False,\"descr\":\"=i2\"}", "\1\0\2\0\3\0\4\0\5\0\6\1"},
};

START_TEST(every_version_order_and_byte_order_gives_the_same_array)
{
    write_npy(spellings[_i].version, spellings[_i].header, spellings[_i].elements, sizeof matrix);
    check_loads_as((tg_buffer){matrix, TG_I16, TG_SHAPE(2, 3)});
}
END_TEST

START_TEST(the_parts_of_a_complex_number_are_swapped_apart)
{
    write_npy(1, "{'descr': '>c8', 'fortran_order': False, 'shape': ()}", "\x3f\x80\0\0\x40\0\0\0",
              8);
    check_loads_as((tg_buffer){(float[]){1, 2}, TG_C64});
}
END_TEST

START_TEST(any_byte_but_zero_is_true)
{
    write_npy(1, "{'descr': '|b1', 'fortran_order': False, 'shape': (3,)}", "\0\1\xff", 3);
    check_loads_as((tg_buffer){(bool[]){false, true, true}, TG_BOOL, TG_SHAPE(3)});
}
END_TEST

START_TEST(what_is_saved_loads_back)
{
    const tg_shape shapes[] = {TG_SCALAR_SHAPE, TG_SHAPE(7), TG_SHAPE(2, 0), TG_SHAPE(2, 1, 3)};
    uint8_t bytes[128];
    for (int i = 0; i < TG_COUNT_OF(bytes); i++)
        bytes[i] = (uint8_t)random_int(0, _i == TG_BOOL ? 1 : 255);
    for (int i = 0; i < TG_COUNT_OF(shapes); i++) {
        tg_buffer array = {bytes, _i, shapes[i]};
        ck_assert_int_eq(tg_buffer_save_npy(&array, "a.npy", NULL), TG_OK);
        uint32_t widened[7];
        for (int j = 0; j < TG_COUNT_OF(widened); j++)
            widened[j] = (uint32_t)(bytes[2 * j] | bytes[2 * j + 1] << 8) << 16;
        check_loads_as(_i == TG_BF16 ? (tg_buffer){widened, TG_F32, shapes[i]} : array);
    }
}
END_TEST

static const struct {
    const char *header;
    tg_status status;
    const char *message;
} faults[] = {
    {"{'descr': '<i2', 'shape': (7,)}", TG_ERR_FORMAT,
     "a.npy: the file is truncated: it has 12 of the 14 bytes of its elements"},
    {"{'descr': '|O', 'shape': (1,)}", TG_ERR_UNSUPPORTED,
     "a.npy: NumPy's dtype '|O' is not supported"},
    {"{'descr': [('a', '<i2')], 'shape': (1,)}", TG_ERR_UNSUPPORTED,
     "a.npy: the array holds records, not numbers"},
    {"{'descr': '<i2', 'shape': (-1,)}", TG_ERR_SHAPE, "a.npy: axis 0 has the length -1"},
    {"{'descr': '<i2', 'shape': (4294967296, 4294967296)}", TG_ERR_SHAPE,
     "a.npy: the size overflows at axis 1, of 4294967296"},
    {"{'descr': '<i2'}", TG_ERR_FORMAT, "a.npy: the header lacks 'descr' or 'shape'"},
    {"{'descr': '<i2', 'shape': (2,,)}", TG_ERR_FORMAT,
     "a.npy: the header is corrupt: expected a length before \",)}\""},
    {"{'descr': '<i2", TG_ERR_FORMAT, "a.npy: the header is corrupt: expected ' before \"\""},
};

START_TEST(a_bad_header_is_refused_with_its_cause)
{
    write_npy(1, faults[_i].header, matrix, sizeof matrix);
    check_refused(faults[_i].status, faults[_i].message);
}
END_TEST

START_TEST(other_files_are_named_for_what_they_are)
{
    check_refused(TG_ERR_IO, "cannot read a.npy: No such file or directory");
    write_text("a.npy", "");
    check_refused(TG_ERR_FORMAT, "a.npy: this is an empty file, not a NumPy array");
    write_text("a.npy", "PK\3\4");
    check_refused(TG_ERR_FORMAT, "a.npy: this is a zip archive, such as a PyTorch checkpoint or a "
                                 "NumPy .npz, not a NumPy array");
}
END_TEST

START_TEST(a_failed_save_leaves_nothing_behind)
{
    tg_error error;
    shell("mkdir a.npy");
    ck_assert_int_eq(tg_buffer_save_npy(&(tg_buffer){matrix, TG_I16}, "a.npy", &error), TG_ERR_IO);
    ck_assert_str_eq(error.message, "cannot write a.npy: Is a directory");
    ck_assert_int_eq(tg_buffer_save_npy(&(tg_buffer){NULL, TG_I16}, "b.npy", &error), TG_ERR_ARG);
    shell("test \"$(ls)\" = a.npy");
}
END_TEST

START_TEST(saving_over_a_file_keeps_its_permissions)
{
    const tg_buffer scalar = {matrix, TG_I16};
    umask(S_IWGRP | S_IWOTH);
    shell("touch private.npy shared.npy && chmod 600 private.npy && chmod 664 shared.npy");
    ck_assert_int_eq(tg_buffer_save_npy(&scalar, "private.npy", NULL), TG_OK);
    ck_assert_int_eq(tg_buffer_save_npy(&scalar, "shared.npy", NULL), TG_OK);
    ck_assert_int_eq(tg_buffer_save_npy(&scalar, "new.npy", NULL), TG_OK);
    shell("test \"$(stat -c %a private.npy shared.npy new.npy | xargs)\" = '600 664 644'");
}
END_TEST

void add_tests(TCase *tests)
{
    use_folder(tests);
    tcase_add_loop_test(tests, every_version_order_and_byte_order_gives_the_same_array, 0,
                        TG_COUNT_OF(spellings));
    tcase_add_test(tests, the_parts_of_a_complex_number_are_swapped_apart);
    tcase_add_test(tests, any_byte_but_zero_is_true);
    tcase_add_loop_test(tests, what_is_saved_loads_back, 0, TG_DTYPE_COUNT);
    tcase_add_loop_test(tests, a_bad_header_is_refused_with_its_cause, 0, TG_COUNT_OF(faults));
    tcase_add_test(tests, other_files_are_named_for_what_they_are);
    tcase_add_test(tests, a_failed_save_leaves_nothing_behind);
    tcase_add_test(tests, saving_over_a_file_keeps_its_permissions);
}
