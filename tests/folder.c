#include "folder.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

void shell(const char *command)
{
    /* NOLINTNEXTLINE(bugprone-command-processor): the test's own command */
    ck_assert_msg(system(command) == 0, "failed: %s", command);
}

static void enter_folder(void)
{
    char folder[] = P_tmpdir "/tgraph-test-XXXXXX";
    ck_assert(mkdtemp(folder) && !chdir(folder) && !setenv("FOLDER", folder, 1));
}

static void remove_folder(void)
{
    shell("rm -r \"$FOLDER\"");
}

void use_folder(TCase *tests)
{
    tcase_add_checked_fixture(tests, enter_folder, remove_folder);
}

void write_bytes(const char *path, const void *bytes, size_t size)
{
    FILE *file = fopen(path, "w");
    ck_assert(file && fwrite(bytes, 1, size, file) == size && !fclose(file));
}

void write_text(const char *path, const char *text)
{
    write_bytes(path, text, strlen(text));
}
