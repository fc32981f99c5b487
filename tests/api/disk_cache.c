#include "api/code/disk_cache.h"
#include "folder.h"
#include "support/table.h"

#include <errno.h>
#include <glob.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#define FOLDER "home/cache"

enum { NOBODY = 65534, SIZE = 100 };

static enum { NO_ACCIDENT, DISK_FILLS, DISK_IS_FULL, PROCESS_IS_KILLED } accident;

/* Takes the place of the C library's. An accident leaves out all but the first part. */
ssize_t writev(int fd, const struct iovec *iovec, int count)
{
    if (accident == DISK_IS_FULL) {
        errno = ENOSPC;
        return -1;
    }
    ssize_t written = syscall(SYS_writev, fd, iovec, accident ? 1 : count);
    if (accident == PROCESS_IS_KILLED)
        raise(SIGKILL);
    return written;
}

static uid_t user_offset;

/* So does this, since only root could give files away. */
uid_t geteuid(void)
{
    return (uid_t)syscall(SYS_geteuid) + user_offset;
}

static tg_bytes value_for(tg_arena *arena, int64_t key, size_t size)
{
    return (tg_bytes){memset(tg_alloc(arena, size, 1), (int)key + 1, size), size};
}

static void add(int64_t key, size_t size)
{
    tg_arena arena = {};
    tg_disk_cache_add(&arena, FOLDER, (tg_bytes){&key, sizeof key}, value_for(&arena, key, size));
    tg_arena_free(&arena);
}

/* Aborts on a wrong value, since processes other than the test's own ask too. */
static bool has(int64_t key, size_t size)
{
    tg_arena arena = {};
    tg_bytes found = tg_disk_cache_find(&arena, FOLDER, (tg_bytes){&key, sizeof key});
    if (found.at &&
        (found.size != size || memcmp(found.at, value_for(&arena, key, size).at, size) != 0))
        abort();
    tg_arena_free(&arena);
    return found.at;
}

typedef struct {
    int count;
    int64_t bytes;
    char first[128];
} contents;

static contents list_files(void)
{
    glob_t files = {};
    glob(FOLDER "/*/*", 0, NULL, &files);
    contents all = {(int)files.gl_pathc};
    for (int i = all.count - 1; i >= 0; i--) {
        struct stat status;
        ck_assert(!stat(files.gl_pathv[i], &status));
        all.bytes += status.st_size;
        strncpy(all.first, files.gl_pathv[i], sizeof all.first - 1);
    }
    globfree(&files);
    return all;
}

static int64_t next_on_first_shelf(int64_t key)
{
    while (key++, tg_hash(&key, sizeof key, 0) % TG_SHELF_COUNT)
        continue;
    return key;
}

static int status_of(pid_t child)
{
    int status = 0;
    ck_assert_int_eq(waitpid(child, &status, 0), child);
    return status;
}

static void check_folder(const char *chosen, const char *caches, const char *expected)
{
    ck_assert(!(chosen ? setenv("TGRAPH_CACHE_DIR", chosen, 1) : unsetenv("TGRAPH_CACHE_DIR")));
    ck_assert(!setenv("XDG_CACHE_HOME", caches, 1) && !setenv("HOME", "/home/user", 1));
    tg_arena arena = {};
    ck_assert_pstr_eq(tg_disk_cache_folder(&arena), expected);
    tg_arena_free(&arena);
}

START_TEST(the_environment_chooses_the_folder)
{
    check_folder("mine", "/caches", "mine");
    check_folder("", "/caches", NULL);
    check_folder(NULL, "/caches", "/caches/tgraph");
    check_folder(NULL, "relative", "/home/user/.cache/tgraph");
}
END_TEST

START_TEST(what_is_added_is_found_and_only_its_user_may_read_it)
{
    umask(0);
    ck_assert(!has(1, SIZE));
    add(1, SIZE);
    ck_assert(has(1, SIZE) && !has(2, SIZE));
    shell("test -z \"$(find home -perm /077)\"");
}
END_TEST

START_TEST(what_others_could_have_written_is_not_used)
{
    const char *const paths[] = {FOLDER, FOLDER "/*", FOLDER "/*/*"};
    add(1, SIZE);
    ck_assert(!setenv("PART", paths[_i], 1));
    shell("chmod g+w $PART");
    ck_assert(!has(1, SIZE));
    shell("chmod g-w,o+w $PART");
    ck_assert(!has(1, SIZE));
    shell("chmod o-w $PART");
    ck_assert(has(1, SIZE));
}
END_TEST

START_TEST(a_folder_that_is_not_private_is_not_written_to)
{
    shell("mkdir -p -m 777 " FOLDER);
    add(1, SIZE);
    shell("rmdir " FOLDER);
}
END_TEST

START_TEST(the_folder_of_another_user_is_not_used)
{
    add(1, SIZE);
    user_offset = 1;
    add(2, SIZE);
    ck_assert(!has(1, SIZE));
    ck_assert_int_eq(list_files().count, 1);
}
END_TEST

START_TEST(a_read_only_folder_still_gives_what_it_has)
{
    add(1, SIZE);
    shell("chmod -R a-w home && chmod a+x .");
    bool is_root = !geteuid(); /* who could write there anyway */
    if (is_root) {
        shell("chown -R 65534 home");
        ck_assert(!seteuid(NOBODY));
    }
    add(2, SIZE);
    bool has_old = has(1, SIZE), has_new = has(2, SIZE);
    ck_assert(!is_root || !seteuid(0));
    ck_assert(has_old && !has_new);
    shell("chmod -R u+w home");
}
END_TEST

START_TEST(a_damaged_or_cut_entry_is_a_miss_and_is_replaced)
{
    add(1, SIZE);
    contents all = list_files();
    tg_arena arena = {};
    tg_bytes file = tg_file_read(&arena, all.first);
    char *bytes = memcpy(tg_alloc(&arena, file.size + 1, 1), file.at, file.size);
    for (size_t at = 0; at < file.size; at++) {
        bytes[at] ^= 1;
        write_bytes(all.first, bytes, file.size);
        ck_assert(!has(1, SIZE));
        bytes[at] ^= 1;
        write_bytes(all.first, bytes, at);
        ck_assert(!has(1, SIZE));
    }
    write_bytes(all.first, bytes, file.size + 1);
    ck_assert(!has(1, SIZE));
    add(1, SIZE);
    ck_assert(has(1, SIZE));
    tg_arena_free(&arena);
}
END_TEST

/* As when two hashes collide. */
START_TEST(a_sound_entry_for_another_key_is_a_miss)
{
    add(1, SIZE);
    ck_assert(!rename(list_files().first, "other"));
    add(2, SIZE);
    ck_assert(!rename("other", list_files().first));
    ck_assert(!has(2, SIZE));
}
END_TEST

START_TEST(a_pipe_in_place_of_an_entry_is_a_miss)
{
    add(1, SIZE);
    contents all = list_files();
    ck_assert(!unlink(all.first) && !mkfifo(all.first, S_IRWXU));
    ck_assert(!has(1, SIZE));
}
END_TEST

START_TEST(a_full_disk_leaves_no_file)
{
    accident = _i;
    add(1, SIZE);
    ck_assert_int_eq(list_files().count, 0);
}
END_TEST

START_TEST(a_limit_on_the_size_of_files_does_not_end_the_process)
{
    pid_t child = fork();
    if (!child) {
        setrlimit(RLIMIT_FSIZE, &(struct rlimit){0, 0});
        add(1, SIZE);
        _exit(0);
    }
    ck_assert_int_eq(status_of(child), 0);
    ck_assert_int_eq(list_files().count, 0);
}
END_TEST

START_TEST(a_kill_in_mid_write_leaves_a_draft_that_goes_in_its_turn)
{
    int64_t key = next_on_first_shelf(0);
    pid_t child = fork();
    if (!child) {
        accident = PROCESS_IS_KILLED;
        add(key, SIZE);
        _exit(0);
    }
    ck_assert_int_eq(WTERMSIG(status_of(child)), SIGKILL);
    ck_assert(!has(key, SIZE));
    shell("touch -c -d yesterday " FOLDER "/*/*");
    contents left = list_files();
    ck_assert_int_eq(left.count, 1);

    for (int i = 0; i < TG_SHELF_ENTRIES; i++, key = next_on_first_shelf(key)) {
        add(key, SIZE);
        ck_assert(has(key, SIZE));
    }
    ck_assert(access(left.first, F_OK));
}
END_TEST

START_TEST(a_full_shelf_drops_what_went_unused_for_longest)
{
    const int capacity = _i ? 3 : TG_SHELF_ENTRIES;
    const size_t size = _i ? TG_SHELF_BYTES / 4 : SIZE;
    int64_t used = next_on_first_shelf(0), key = used;
    for (int i = 0; i < capacity; i++, key = next_on_first_shelf(key))
        add(key, size);
    shell("touch -d yesterday " FOLDER "/*/*");
    ck_assert(has(used, size));
    for (int i = 1; i < capacity; i++, key = next_on_first_shelf(key))
        add(key, size);
    ck_assert(has(used, size) && !has(next_on_first_shelf(used), size));
    ck_assert_int_eq(list_files().count, capacity);
    ck_assert_int_le(list_files().bytes, TG_SHELF_BYTES);
}
END_TEST

START_TEST(making_room_spares_other_files_and_refuses_what_cannot_fit)
{
    shell("mkdir -p -m 700 " FOLDER " " FOLDER "/shelf-00");
    shell("truncate -s 20M " FOLDER "/shelf-00/notes");
    int64_t key = next_on_first_shelf(0);
    add(key, SIZE);
    add(next_on_first_shelf(key), TG_SHELF_BYTES);
    ck_assert(has(key, SIZE));
    ck_assert_int_eq(list_files().count, 2);
}
END_TEST

/* The entries are so large that the processes also evict each other's. */
START_TEST(processes_share_a_folder)
{
    enum { KEYS = 12, ROUNDS = 40, LARGE = TG_SHELF_BYTES / 8 };
    pid_t children[4];
    for (int i = 0; i < TG_COUNT_OF(children); i++) {
        children[i] = fork();
        if (children[i])
            continue;
        random_seed((uint64_t)i);
        int hits = 0;
        for (int round = 0; round < ROUNDS; round++) {
            int64_t key = 0;
            for (int64_t steps = random_int(1, KEYS); steps > 0; steps--)
                key = next_on_first_shelf(key);
            if (has(key, LARGE))
                hits++;
            else
                add(key, LARGE);
        }
        _exit(!hits);
    }
    for (int i = 0; i < TG_COUNT_OF(children); i++)
        ck_assert_int_eq(status_of(children[i]), 0);
    add(next_on_first_shelf(0), LARGE);
    ck_assert_int_le(list_files().bytes, TG_SHELF_BYTES);
}
END_TEST

void add_tests(TCase *tests)
{
    use_folder(tests);
    tcase_add_test(tests, the_environment_chooses_the_folder);
    tcase_add_test(tests, what_is_added_is_found_and_only_its_user_may_read_it);
    tcase_add_loop_test(tests, what_others_could_have_written_is_not_used, 0, 3);
    tcase_add_test(tests, a_folder_that_is_not_private_is_not_written_to);
    tcase_add_test(tests, the_folder_of_another_user_is_not_used);
    tcase_add_test(tests, a_read_only_folder_still_gives_what_it_has);
    tcase_add_test(tests, a_damaged_or_cut_entry_is_a_miss_and_is_replaced);
    tcase_add_test(tests, a_sound_entry_for_another_key_is_a_miss);
    tcase_add_test(tests, a_pipe_in_place_of_an_entry_is_a_miss);
    tcase_add_loop_test(tests, a_full_disk_leaves_no_file, DISK_FILLS, DISK_IS_FULL + 1);
    tcase_add_test(tests, a_limit_on_the_size_of_files_does_not_end_the_process);
    tcase_add_test(tests, a_kill_in_mid_write_leaves_a_draft_that_goes_in_its_turn);
    tcase_add_loop_test(tests, a_full_shelf_drops_what_went_unused_for_longest, 0, 2);
    tcase_add_test(tests, making_room_spares_other_files_and_refuses_what_cannot_fit);
    tcase_add_test(tests, processes_share_a_folder);
}
