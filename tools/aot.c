/* tgraph-aot: compiles a model to an object file and a header. */
#include "cli.h"

#include <stdlib.h>
#include <string.h>

enum { TARGET = FIRST_OPTION, CPU, STATE, WEIGHTS, FLUSH_DENORMALS };

static const struct argp_option tool_options[] = {
    {NULL, 'o', "NAME.o", 0, "the object to write; NAME starts each of its symbols"},
    {"state", STATE, "INPUT=OUTPUT", 0, "keep OUTPUT as the next run's INPUT"},
    {"target", TARGET, "TRIPLE", 0, "compile for another architecture or system"},
    {"cpu", CPU, "CPU[,CPU...]", 0,
     "hold code for these CPUs, or for \"native\"; by default the object runs on any, and at full "
     "speed on most"},
    {"weights", WEIGHTS, "FILE", 0, "write the weights to FILE, for the program to map"},
    {"flush-denormals", FLUSH_DENORMALS, NULL, 0, "treat denormal numbers as zero during a run"},
    {0},
};

typedef struct {
    const char *input, *output;
} state_pair;

typedef struct {
    const char *path;
    tg_compile_options options;
    state_pair *states;
    int state_count;
} request;

static error_t take_option(int key, char *argument, struct argp_state *state)
{
    request *asked = state->input;
    switch (key) {
    case 'o':
        asked->path = argument;
        return 0;
    case TARGET:
        asked->options.target = argument;
        return 0;
    case CPU:
        asked->options.cpu = argument;
        return 0;
    case STATE:
        asked->states[asked->state_count++] =
            (state_pair){argument, split_assignment(argument, "--state", "INPUT=OUTPUT")};
        return 0;
    case WEIGHTS:
        asked->options.weights = argument;
        return 0;
    case FLUSH_DENORMALS:
        asked->options.flush_denormals = true;
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

static const struct argp tool = {
    tool_options, take_option, "-o NAME.o",
    "Compiles a model to NAME.o and declares it in NAME.h. They need nothing else. "
    "Every symbolic dimension needs a length or a bound."};

static bool is_chosen(const tg_compile_options *options, const char *output)
{
    for (int i = 0; i < options->output_count; i++)
        if (!strcmp(options->outputs[i], output))
            return true;
    return !options->output_count;
}

int main(int argc, char **argv)
{
    request asked = {.states = allocate((size_t)argc, sizeof *asked.states)};
    command_line line = parse_command_line(argc, argv, &tool, &asked);
    if (!asked.path)
        fail_usage("-o NAME.o is missing");

    tg_graph *g = open_model(&line, NULL, 0, &asked.options);
    for (const state_pair *pair = asked.states; pair < asked.states + asked.state_count; pair++) {
        tg_pair_state(g, pair->input, pair->output);
        if (!is_chosen(&asked.options, pair->output))
            line.outputs[asked.options.output_count++] = pair->output;
    }
    tg_error error;
    if (tg_graph_into_object(g, asked.path, &asked.options, &error) != TG_OK)
        fail("%s", error.message);

    free_command_line(&line);
    free(asked.states);
    return finish();
}
