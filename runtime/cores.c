#include "cores.h"

#include "tgraph/threads.h"

#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Where a version of control groups is mounted, and where it keeps its two numbers. */
typedef struct {
    const char *mount;
    const char *quota_file, *period_file;
    int period_word;
} layout;

static const layout version_1 = {"/cpu", "cpu.cfs_quota_us", "cpu.cfs_period_us", 0};
static const layout version_2 = {"", "cpu.max", "cpu.max", 1};

/* Not positive if the file is missing or sets no limit, which it spells "max" or -1. */
static long long read_number(const char *folder, const char *name, int word)
{
    char path[PATH_MAX], words[2][24] = {""};
    if (snprintf(path, sizeof path, "%s/%s", folder, name) >= (int)sizeof path)
        return 0;
    FILE *file = fopen(path, "re");
    if (!file)
        return 0;
    int count = fscanf(file, "%23s %23s", words[0], words[1]);
    fclose(file);
    return word < count ? strtoll(words[word], NULL, 10) : 0;
}

static int fewer(int cores, long long limit)
{
    return limit < cores ? (int)limit : cores;
}

/* A group is also bound by those above it. A container may see its own group at the top of the
 * mount although its path is longer, so missing folders do not end the climb. */
static int limit_by_group(int cores, const layout *version, const char *mounts, const char *group)
{
    char folder[PATH_MAX];
    if (snprintf(folder, sizeof folder, "%s%s%s", mounts, version->mount, group) >=
        (int)sizeof folder)
        return cores;
    const char *below_mount = folder + strlen(mounts) + strlen(version->mount);
    for (;;) {
        long long quota = read_number(folder, version->quota_file, 0);
        long long period =
            quota > 0 ? read_number(folder, version->period_file, version->period_word) : 0;
        if (period > 0)
            cores = fewer(cores, (quota - 1) / period + 1);
        char *last = strrchr(below_mount, '/');
        if (!last)
            return cores;
        *last = '\0';
    }
}

static bool lists_cpu(char *controllers)
{
    while (controllers)
        if (!strcmp(strsep(&controllers, ","), "cpu"))
            return true;
    return false;
}

/* Each line is NUMBER:CONTROLLERS:GROUP, and version 2 lists no controllers. */
int tg_quota_cores(const char *membership, const char *mounts)
{
    int cores = INT_MAX;
    FILE *file = fopen(membership, "re");
    if (!file)
        return cores;
    for (char line[PATH_MAX]; fgets(line, sizeof line, file);) {
        char *rest = line;
        strsep(&rest, ":");
        char *controllers = strsep(&rest, ":");
        const char *group = strsep(&rest, "\n");
        if (group && !*controllers)
            cores = limit_by_group(cores, &version_2, mounts, group);
        else if (group && lists_cpu(controllers))
            cores = limit_by_group(cores, &version_1, mounts, group);
    }
    fclose(file);
    return cores;
}

int tg_core_count(void)
{
    cpu_set_t allowed[8]; /* Linux is built for at most 8192 cores */
    if (sched_getaffinity(0, sizeof allowed, allowed))
        return 1;
    return fewer(CPU_COUNT_S(sizeof allowed, allowed),
                 tg_quota_cores("/proc/self/cgroup", "/sys/fs/cgroup"));
}
