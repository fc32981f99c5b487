#include "choices.h"

#include "support/file.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static tg_arena lasting;
static strings dictionary;

static void read_dictionary(void *path)
{
    tg_bytes file = tg_file_read(&lasting, path);
    char *text = tg_format(&lasting, "%.*s", (int)file.size, (const char *)file.at);
    for (char *word; (word = strtok_r(text, "\"\n", &text));)
        TG_PUSH(&lasting, dictionary, word);
}

int LLVMFuzzerInitialize(const int *argc, char **const *argv)
{
    static const char flag[] = "-dict=";
    for (int i = 1; i < *argc; i++)
        if (!strncmp((*argv)[i], flag, strlen(flag)))
            tg_try(NULL, read_dictionary, (*argv)[i] + strlen(flag));
    return 0;
}

int below(size_t count)
{
    return (int)((size_t)random() % count);
}

int64_t awkward_integer(void)
{
    if (below(3))
        return below(4) ? below(8) - 2 : below(30);
    uint64_t magnitude = (UINT64_C(1) << below(64)) + (uint64_t)below(3) - 1;
    return (int64_t)(below(4) ? magnitude : -magnitude);
}

double awkward_real(void)
{
    static const double special[] = {NAN, INFINITY, -INFINITY, 1e-30, 1e30, 0.5};
    return below(2) ? special[below(TG_COUNT_OF(special))] : (double)awkward_integer();
}

char *any_word(strings known)
{
    if (dictionary.count && below(2))
        return ONE_OF(dictionary);
    return known.count && below(8) ? ONE_OF(known) : "";
}
