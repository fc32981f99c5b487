/* What the tools share: their command lines, their ways to fail, and opening a model. */
#ifndef TGRAPH_TOOLS_CLI_H
#define TGRAPH_TOOLS_CLI_H

#include "tgraph/tgraph.h"

#include <getopt.h>

#define PRINTF_LIKE __attribute__((format(printf, 1, 2)))

/* Print a message and exit: with 1 for bad input, with 2 for bad usage. */
_Noreturn void fail(const char *format, ...) PRINTF_LIKE;
_Noreturn void fail_usage(const char *format, ...) PRINTF_LIKE;

void check_graph(const tg_graph *g);

/* The exit status of a tool that has done its job, unless its output could not be written. */
int finish(void);

/* Zeroed memory, or the tool fails. */
void *allocate(size_t count, size_t item_size);

typedef struct {
    int argc;
    char **argv;
    const char *help;
    const char *short_options;
    const struct option *options; /* ending with COMMON_OPTIONS */

    /* Filled by next_option. */
    const char *model;
    tg_dimension *dimensions;
    int dimension_count;
} command_line;

enum { OPTION_HELP = 256, OPTION_VERSION, OPTION_DIM, FIRST_TOOL_OPTION };

/* clang-format off */
#define COMMON_OPTIONS \
    {"dim", required_argument, NULL, OPTION_DIM}, \
    {"help", no_argument, NULL, OPTION_HELP}, \
    {"version", no_argument, NULL, OPTION_VERSION}, \
    {0}
/* clang-format on */

#define COMMON_HELP                                                \
    "  --help              show this text\n"                       \
    "  --version           show the version\n"                     \
    "\n"                                                           \
    "MODEL is an ONNX file, or IR text if its name ends in .tg.\n" \
    "The exit status is 0 on success, 1 for bad input and 2 for bad usage.\n"

/* getopt_long, but it takes the common options and the model itself. Gives -1 at the end. */
int next_option(command_line *line);

/* Cuts NAME=VALUE down to NAME, and returns VALUE. */
char *split_assignment(char *argument, const char *option, const char *form);

int64_t parse_integer(const char *text, const char *option, int64_t min, int64_t max);

bool has_suffix(const char *text, const char *suffix);

/* The graph of the model. Sets the `dimensions` of `options` to those left for the compiler. */
tg_graph *open_model(command_line *line, const tg_onnx_known_input *inputs, int input_count,
                     tg_compile_options *options);

#endif
