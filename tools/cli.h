/* What the tools share: their command lines, their ways to fail, and opening a model. */
#ifndef TGRAPH_TOOLS_CLI_H
#define TGRAPH_TOOLS_CLI_H

#include "tgraph/tgraph.h"

#include <argp.h>

#define PRINTF_LIKE __attribute__((format(printf, 1, 2)))

/* Print a message and exit: with 1 for bad input, with 2 for bad usage. */
[[noreturn]] void fail(const char *format, ...) PRINTF_LIKE;
[[noreturn]] void fail_usage(const char *format, ...) PRINTF_LIKE;

void check_graph(const tg_graph *g);

/* The exit status of a tool that has done its job, unless its output could not be written. */
int finish(void);

/* Zeroed memory, or the tool fails. */
void *allocate(size_t count, size_t item_size);

/* A tg_progress, for a terminal on standard error. Erase it before printing anything. */
void show_progress(void *context, const char *activity, int done, int total);
void erase_progress(void);

/* What every tool is told. */
typedef struct {
    const char *model;
    tg_dimension *dimensions;
    int dimension_count;
    bool maps_external_data;
    const char **outputs; /* with room for one for each argument */
    int output_count;
    bool has_seed;
    int64_t seed;
} command_line;

/* The keys of options that have no letter start here. */
enum { FIRST_OPTION = 256 };

/* The parser of `tool` gets `request` as its input. Its texts make --help, and so the man page. */
command_line parse_command_line(int argc, char **argv, const struct argp *tool, void *request);

void free_command_line(command_line *line);

/* Cuts NAME=VALUE down to NAME, and returns VALUE. */
char *split_assignment(char *argument, const char *option, const char *form);

int64_t parse_integer(const char *text, const char *option, int64_t min, int64_t max);

bool has_suffix(const char *text, const char *suffix);

/* The graph of the model. Sets the `progress` and `outputs` of `options`, and its `dimensions` to
 * those left for the compiler. */
tg_graph *open_model(command_line *line, const tg_onnx_known_input *inputs, int input_count,
                     tg_compile_options *options);

#endif
