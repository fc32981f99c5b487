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
    "  --state IN=OUT      keep the output OUT as the next run's input IN\n"
    "  --target TRIPLE     compile for another architecture or system\n"
    "  --cpu CPU[,CPU...]  hold code for these CPUs, or for \"native\"; by default\n"
    "                      the object runs on any, and at full speed on most\n"
    "  --weights FILE      write the weights to FILE, for the program to map\n"
    "  --flush-denormals   treat denormal numbers as zero during a run\n" COMMON_HELP;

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

typedef struct {
    const char *input, *output;
} state;

static bool is_chosen(const tg_compile_options *options, const char *output)
{
    for (int i = 0; i < options->output_count; i++)
        if (!strcmp(options->outputs[i], output))
            return true;
    return !options->output_count;
}

int main(int argc, char **argv)
{
    command_line line = {argc, argv, help, "o:", long_options};
    const char **outputs = allocate((size_t)argc, sizeof *outputs);
    tg_compile_options options = {.outputs = outputs};
    state *states = allocate((size_t)argc, sizeof *states);
    int state_count = 0;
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
            options.cpu = optarg;
            break;
        case STATE:
            states[state_count].output = split_assignment(optarg, "--state", "INPUT=OUTPUT");
            states[state_count++].input = optarg;
            break;
        case WEIGHTS:
            options.weights = optarg;
            break;
        case FLUSH_DENORMALS:
            options.flush_denormals = true;
            break;
        }
    }
    if (!path)
        fail_usage("-o NAME.o is missing");

    tg_graph *g = open_model(&line, NULL, 0, &options);
    for (const state *pair = states; pair < states + state_count; pair++) {
        if (tg_pair_state(g, pair->input, pair->output) != TG_OK)
            check_graph(g);
        if (!is_chosen(&options, pair->output))
            outputs[options.output_count++] = pair->output;
    }
    if (tg_write_object(g, path, &options) != TG_OK)
        check_graph(g);

    tg_graph_free(g);
    free(line.dimensions);
    free(states);
    free(outputs);
    return finish();
}
