/* Quotas of control groups, on copies of the files that Linux shows. */
#include "../../runtime/cores.h"

#include "folder.h"

#include <limits.h>

#define V1(folder, quota)                                                            \
    "mkdir -p cpu/" folder " && echo " quota " >cpu/" folder "/cpu.cfs_quota_us && " \
    "echo 100000 >cpu/" folder "/cpu.cfs_period_us; "
#define V2(folder, limit) "mkdir -p " folder " && echo " limit " >" folder "/cpu.max; "

static const struct {
    const char *membership, *files;
    int cores;
} cases[] = {
    {"0::/\n", V2(".", "300000 100000"), 3},
    {"0::/a/b\n", V2("a/b", "max 100000"), INT_MAX},
    {"0::/a/b\n", V2("a/b", "150000 100000"), 2},
    {"0::/a/b\n", V2("a/b", "1000 100000"), 1},
    {"0::/a/b\n", V2("a/b", "max 100000") V2("a", "200000 50000") V2("c", "1 1"), 4},
    {"0::/a/b\n", V2("a/b", "200000 100000") V2("a", "800000 100000"), 2},
    {"0::/pod:1/my app\n", V2("'pod:1/my app'", "500000 100000"), 5},
    {"0::/a\n", V2("a", "100000 0"), INT_MAX},
    {"0::/a\n", V2("a", "100000"), INT_MAX},
    {"3:cpu,cpuacct:/a\n0::/\n", V1("a", "250000"), 3},
    {"3:cpuacct,cpu:/a/b\n", V1("a/b", "-1") V1("a", "600000"), 6},
    {"3:cpu:/a\n", V1("a", "-1"), INT_MAX},
    {"4:cpuset:/a\n3:cpu:/b\n", V1("a", "100000"), INT_MAX},
    {"3:cpu,cpuacct:/docker/1f2e\n", V1(".", "200000"), 2},
    {"nonsense\n\n0:\n", "true", INT_MAX},
};

START_TEST(the_tightest_quota_counts)
{
    write_text("membership", cases[_i].membership);
    shell(cases[_i].files);
    ck_assert_int_eq(tg_quota_cores("membership", "."), cases[_i].cores);
}
END_TEST

START_TEST(a_system_without_control_groups_has_no_quota)
{
    ck_assert_int_eq(tg_quota_cores("missing", "."), INT_MAX);
}
END_TEST

void add_tests(TCase *tests)
{
    use_folder(tests);
    tcase_add_loop_test(tests, the_tightest_quota_counts, 0, sizeof cases / sizeof *cases);
    tcase_add_test(tests, a_system_without_control_groups_has_no_quota);
}
