/* Which compilations share an entry of the disk cache, and what each leaves in memory. */
#include "api/code/executable.h"
#include "codegen/codegen.h"
#include "folder.h"
#include "graphs.h"
#include "passes/compiled.h"
#include "support/build_id.h"
#include "tgraph/tgraph.h"

#include <glob.h>
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum { LENGTH = 100 };

static void use_own_cache(void)
{
    ck_assert(!setenv("TGRAPH_CACHE_DIR", "cache", 1));
}

typedef struct {
    int count;
    ino_t inode_sum; /* changes when an entry is written again */
} entries;

static entries list_entries(void)
{
    glob_t files = {};
    glob("cache/*/*", 0, NULL, &files);
    entries all = {(int)files.gl_pathc};
    for (int i = 0; i < all.count; i++) {
        struct stat status;
        ck_assert(!stat(files.gl_pathv[i], &status));
        all.inode_sum += status.st_ino;
    }
    globfree(&files);
    return all;
}

static float halve(float x)
{
    return x / 2;
}

static float negate(float x)
{
    return -x;
}

/* function(x * weights) + addend, by a program whose weights are `first`, `first` + 1 and so on. */
static void check_formula(float (*function)(float), float first, float addend)
{
    float weights[LENGTH], x[LENGTH], y[LENGTH];
    for (int i = 0; i < LENGTH; i++) {
        weights[i] = first + (float)i;
        x[i] = 2;
    }
    tg_graph *g = tg_graph_new(NULL);
    tg_shape shape = TG_SHAPE(LENGTH);
    tg_tensor *product =
        tg_mul(tg_input(g, "x", TG_F32, shape), tg_constant(g, TG_F32, shape, weights));
    tg_c_kernel kernel = {TG_F32, {(tg_c_address)function}};
    tg_output(g, "y", tg_add_scalar(tg_apply_c(product, &kernel), addend));
    tg_error error = {};
    tg_program *program = tg_graph_into_program(g, NULL, &error);
    ck_assert_msg(program, "%s", error.message);
    ck_assert(!tg_program_run(program, &(tg_buffer){x, TG_F32, shape},
                              &(tg_buffer){y, TG_F32, shape}, NULL));
    for (int i = 0; i < LENGTH; i++)
        ck_assert_float_eq(y[i], function(2 * weights[i]) + addend);
    tg_program_free(program);
}

START_TEST(one_entry_serves_other_weights_and_functions_but_not_other_scalars)
{
    check_formula(halve, 1, 3);
    entries before = list_entries();
    check_formula(negate, 50, 3);
    ck_assert_int_eq(list_entries().count, 1);
    ck_assert_uint_eq(list_entries().inode_sum, before.inode_sum);
    check_formula(negate, 50, 4);
    ck_assert_int_eq(list_entries().count, 2);
}
END_TEST

/* ThreadSanitizer cannot record a write to what a file mapped read-only. */
[[gnu::no_sanitize("thread")]] static void change_in_memory(tg_bytes build_id)
{
    ck_assert(build_id.size);
    char *byte = (char *)build_id.at;
    size_t lead = (uintptr_t)byte % (size_t)sysconf(_SC_PAGESIZE);
    /* NOLINTNEXTLINE(clang-analyzer-security.MmapWriteExec): the page may also hold code */
    ck_assert(!mprotect(byte - lead, lead + 1, PROT_READ | PROT_WRITE | PROT_EXEC));
    *byte ^= 1;
}

START_TEST(another_build_of_tgraph_or_llvm_has_entries_of_its_own)
{
    check_formula(halve, 1, 3);
    change_in_memory(tg_build_id((const void *)tg_compile));
    check_formula(halve, 1, 3);
    change_in_memory(tg_this_llvm().id);
    check_formula(halve, 1, 3);
    ck_assert_int_eq(list_entries().count, 3);
}
END_TEST

/* Its workspace has a symbolic size, which an entry must bring along. */
static const char two_products[] = "dim n\n"
                                   "input %a: f32[n,40]\n"
                                   "input %b: f32[40,40]\n"
                                   "%0 = dot_general(%a, %b, lhs_contract=[1], rhs_contract=[0])\n"
                                   "%1 = abs(%0)\n"
                                   "%2 = dot_general(%1, %1, lhs_contract=[1], rhs_contract=[1])\n"
                                   "output y = %2\n";

static void compile_for_each_target(tg_ir *ir, const void *unused)
{
    (void)unused;
    tg_module module = parse_text(ir, two_products);
    tg_target targets[] = {*tg_host_target(), *tg_host_target(), *tg_host_target(),
                           *tg_host_target(), *tg_host_target()};
    targets[1].cpu = tg_find_target(&ir->arena, NULL, NULL)->cpu;
    targets[2].features = tg_format(&ir->arena, "%s,", targets[2].features);
    targets[3].l2_bytes /= 2;
    targets[4].cores++;
    for (int i = 0; i < TG_COUNT_OF(targets); i++)
        check_compiled(ir, &targets[i], &module, TG_SHAPE(1, 70));
    ck_assert_int_eq(list_entries().count, TG_COUNT_OF(targets));
}

START_TEST(another_cpu_has_entries_of_its_own)
{
    run_in_ir(compile_for_each_target, NULL);
    entries before = list_entries();
    run_in_ir(compile_for_each_target, NULL);
    ck_assert_uint_eq(list_entries().inode_sum, before.inode_sum);
}
END_TEST

static void compare_with_observed(tg_ir *ir, const void *unused)
{
    (void)unused;
    tg_module module = parse_text(ir, two_products);
    size_t start = ir->arena.total;
    tg_executable_new(ir, &module, (tg_executable_options){});
    size_t plain = ir->arena.total - start;
    ck_assert(tg_executable_new(ir, &module, (tg_executable_options){.observed = true})->driver);
    ck_assert_uint_lt(10 * plain, ir->arena.total - start);
    ck_assert_int_eq(list_entries().count, 1);
}

START_TEST(only_observed_code_keeps_the_work_of_the_passes)
{
    run_in_ir(compare_with_observed, NULL);
}
END_TEST

static int count_lines(const char *path)
{
    FILE *file = fopen(path, "re");
    ck_assert_ptr_nonnull(file);
    int count = 0;
    for (int c; (c = getc(file)) != EOF;)
        count += c == '\n';
    fclose(file);
    return count;
}

/* PROGRAMS=10000 makes a long run of it. Each is compiled, then found in the cache. */
START_TEST(programs_that_are_freed_leave_memory_and_mappings_flat)
{
    enum { WARM_UP = 20, SLACK_BYTES = 256 << 10, SLACK_MAPPINGS = 8 };
    const char *asked = getenv("PROGRAMS");
    int count = asked ? (int)strtol(asked, NULL, 10) : 40, mappings = 0;
    size_t bytes = 0;
    for (int i = -WARM_UP; i < count; i++) {
        if (i == 0) {
            mappings = count_lines("/proc/self/maps");
            bytes = mallinfo2().uordblks;
        }
        check_formula(halve, 1, (float)i);
        check_formula(negate, 2, (float)i);
    }
    ck_assert_int_le(count_lines("/proc/self/maps"), mappings + SLACK_MAPPINGS);
    ck_assert_uint_le(mallinfo2().uordblks, bytes + SLACK_BYTES);
}
END_TEST

void add_tests(TCase *tests)
{
    use_folder(tests);
    tcase_add_checked_fixture(tests, use_own_cache, NULL);
    tcase_add_test(tests, one_entry_serves_other_weights_and_functions_but_not_other_scalars);
    tcase_add_test(tests, another_build_of_tgraph_or_llvm_has_entries_of_its_own);
    tcase_add_test(tests, another_cpu_has_entries_of_its_own);
    tcase_add_test(tests, only_observed_code_keeps_the_work_of_the_passes);
    tcase_add_test(tests, programs_that_are_freed_leave_memory_and_mappings_flat);
}
