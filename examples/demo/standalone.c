/* Runs the demo's network from its object file. This program has no part of tgraph in it. */
#include "net.h"
#include "sample.h"

#include <stdlib.h>

static _Alignas(64) char workspace[NET_WORKSPACE_BYTES];

static bool load(sample *s, const char *path)
{
    FILE *file = fopen(path, "rb");
    if (!file)
        return false;
    bool whole = fread(s, sizeof *s, 1, file) == 1;
    fclose(file);
    return whole;
}

int main(int argc, char **argv)
{
    sample s;
    if (argc != 2 || !load(&s, argv[1])) {
        fprintf(stderr, "usage: standalone SAMPLE, with a file that the demo wrote\n");
        return 2;
    }

    float probabilities[BATCH * CLASSES];
    net_args args = {.batch = BATCH, .images = s.images, .probabilities = probabilities};
    int code = net_run(&args, workspace, NULL);
    if (code) {
        fprintf(stderr, "standalone: %s\n", net_error(code));
        return EXIT_FAILURE;
    }
    print_probabilities(probabilities);

    int differences = 0;
    for (int i = 0; i < BATCH * CLASSES; i++)
        differences += probabilities[i] != s.probabilities[i];
    printf("%d of %d values differ from the JIT's\n", differences, BATCH * CLASSES);
    return differences ? EXIT_FAILURE : EXIT_SUCCESS;
}
