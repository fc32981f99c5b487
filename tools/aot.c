/* tgraph-aot: compiles a model to an object file and a header. */
#include "cli.h"

#include <stdlib.h>
#include <string.h>

static const char help[] =
    "usage: tgraph-aot MODEL -o NAME.o [OPTION]...\n"
    "Compiles a model to NAME.o and declares it in NAME.h. They need nothing else.\n"
    "\n"
    "  -o NAME.o           the object to write; NAME starts each of its symbols\n"
    "  --dim NAME=N        fix a symbolic dimension, or bound it by NAME=MIN..MAX;\n"
    "                      every one needs either\n"
    "  --output NAME       compute this output, and only those so named\n"
    "  --target TRIPLE     compile for another architecture or system\n"
    "  --cpu CPU           compile for another CPU, by its name in LLVM\n" COMMON_HELP;

enum { OUTPUT = FIRST_TOOL_OPTION, TARGET, CPU, STATE, WEIGHTS, FLUSH_DENORMALS };

static const struct option long_options[] = {
    {"output", required_argument, NULL, OUTPUT},
    {"target", required_argument, NULL, TARGET},
    {"cpu", required_argument, NULL, CPU},
    {"state", required_argument, NULL, STATE},
    {"weights", required_argument, NULL, WEIGHTS},
    {"flush-denormals", no_argument, NULL, FLUSH_DENORMALS},
    COMMON_OPTIONS,
};

int main(int argc, char **argv)
{
    command_line line = {argc, argv, help, "o:", long_options};
    const char **outputs = allocate((size_t)argc, sizeof *outputs);
    tg_compile_options options = {.outputs = outputs};
    const char *path = NULL;
    for (int option; (option = next_option(&line)) != -1;) {
        switch (option) {
        case 'o':
            path = optarg;
            break;
        case OUTPUT:
            outputs[options.output_count++] = optarg;
            break;
        case TARGET:
            options.target = optarg;
            break;
        case CPU:
            if (strchr(optarg, ','))
                fail_usage("--cpu with several CPUs is not supported yet");
            options.cpu = optarg;
            break;
        case STATE:
            fail_usage("--state is not supported yet");
        case WEIGHTS:
            fail_usage("--weights is not supported yet");
        case FLUSH_DENORMALS:
            fail_usage("--flush-denormals is not supported yet");
        }
    }
    if (!path)
        fail_usage("-o NAME.o is missing");

    tg_graph *g = open_model(&line, NULL, 0, &options);
    if (tg_write_object(g, path, &options) != TG_OK)
        check_graph(g);

    tg_graph_free(g);
    free(line.dimensions);
    free(outputs);
    return finish();
}
