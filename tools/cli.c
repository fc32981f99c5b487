#include "cli.h"

#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { EXIT_BAD_INPUT = 1, EXIT_BAD_USAGE = 2 };

static __attribute__((format(printf, 1, 0))) void complain(const char *format, va_list args)
{
    erase_progress();
    fprintf(stderr, "%s: ", program_invocation_short_name);
    vfprintf(stderr, format, args);
    fputc('\n', stderr);
}

void fail(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    complain(format, args);
    va_end(args);
    exit(EXIT_BAD_INPUT);
}

void fail_usage(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    complain(format, args);
    va_end(args);
    argp_help(&(struct argp){}, stderr, ARGP_HELP_SEE, program_invocation_short_name);
    exit(EXIT_BAD_USAGE);
}

void check_graph(const tg_graph *g)
{
    if (tg_graph_status(g) != TG_OK)
        fail("%s", g ? tg_graph_error(g) : "out of memory");
}

int finish(void)
{
    erase_progress();
    if (fflush(stdout) || ferror(stdout))
        fail("cannot write the output: %s", strerror(errno));
    return EXIT_SUCCESS;
}

void *allocate(size_t count, size_t item_size)
{
    void *memory = calloc(count ? count : 1, item_size);
    if (!memory)
        fail("out of memory");
    return memory;
}

char *split_assignment(char *argument, const char *option, const char *form)
{
    char *sign = strchr(argument, '=');
    if (!sign || sign == argument || !sign[1])
        fail_usage("%s takes %s, not '%s'", option, form, argument);
    *sign = '\0';
    return sign + 1;
}

int64_t parse_integer(const char *text, const char *option, int64_t min, int64_t max)
{
    char *end = NULL;
    int64_t value = strtoll(text, &end, 10);
    if (end == text || *end || value < min || value > max)
        fail_usage("%s takes a whole number from %" PRId64 " to %" PRId64 ", not '%s'", option, min,
                   max, text);
    return value;
}

bool has_suffix(const char *text, const char *suffix)
{
    size_t length = strlen(text);
    return length >= strlen(suffix) && strcasecmp(text + length - strlen(suffix), suffix) == 0;
}

static bool has_dimension(const command_line *line, const char *name)
{
    for (int i = 0; i < line->dimension_count; i++)
        if (strcmp(line->dimensions[i].name, name) == 0)
            return true;
    return false;
}

static void add_dimension(command_line *line, tg_dimension dimension)
{
    line->dimensions =
        reallocarray(line->dimensions, line->dimension_count + 1UL, sizeof dimension);
    if (!line->dimensions)
        fail("out of memory");
    line->dimensions[line->dimension_count++] = dimension;
}

static void parse_dimension(command_line *line, char *argument)
{
    char *low = split_assignment(argument, "--dim", "NAME=N or NAME=MIN..MAX");
    char *dots = strstr(low, "..");
    if (dots)
        *dots = '\0';
    int64_t min = parse_integer(low, "--dim", 0, TG_DIM_LIMIT - 1);
    int64_t max = dots ? parse_integer(dots + 2, "--dim", min, TG_DIM_LIMIT - 1) : min;
    if (has_dimension(line, argument))
        fail_usage("--dim %s is given twice", argument);
    add_dimension(line, (tg_dimension){argument, min, max});
}

enum { DIM = FIRST_OPTION, OUTPUT, SEED, MAP };

static const struct argp_option common_options[] = {
    {"dim", DIM, "NAME=N", 0, "fix a symbolic dimension, or bound it by NAME=MIN..MAX"},
    {"map", MAP, NULL, 0, "map external data, which must then stay unchanged, and do not copy it"},
    {"output", OUTPUT, "NAME", 0, "compute this output, and only those so named"},
    {"seed", SEED, "N", 0, "let an ONNX model draw the same random numbers at each run"},
    {0},
};

static const struct argp closing_notes = {
    .doc = "\vMODEL is an ONNX file, or IR text if its name ends in .tg.\n\n"
           "The exit status is 0 on success, 1 for bad input and 2 for bad usage.",
};

typedef struct {
    command_line line;
    void *request;
} parse;

static error_t take_common_option(int key, char *argument, struct argp_state *state)
{
    parse *parsed = state->input;
    switch (key) {
    case ARGP_KEY_INIT:
        state->child_inputs[0] = parsed->request;
        return 0;
    case DIM:
        parse_dimension(&parsed->line, argument);
        return 0;
    case MAP:
        parsed->line.maps_external_data = true;
        return 0;
    case OUTPUT:
        parsed->line.outputs[parsed->line.output_count++] = argument;
        return 0;
    case SEED:
        parsed->line.seed = parse_integer(argument, "--seed", 0, INT64_MAX - 1);
        parsed->line.has_seed = true;
        return 0;
    case ARGP_KEY_ARG:
        if (parsed->line.model)
            fail_usage("'%s' is one model too many", argument);
        parsed->line.model = argument;
        return 0;
    case ARGP_KEY_NO_ARGS:
        fail_usage("no model is given");
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

static void print_version(FILE *stream, struct argp_state *state)
{
    fprintf(stream, "%s %s\n", state->name, tg_version());
}

static const struct argp_option *find_option(const struct argp_option *options, const char *word)
{
    size_t length = strcspn(word + 2, "=");
    for (const struct argp_option *option = options; option->key; option++) {
        bool is_named = option->name && strlen(option->name) == length &&
                        !strncmp(option->name, word + 2, length);
        if (word[1] == '-' ? is_named : word[1] == option->key && !word[2])
            return option;
    }
    return NULL;
}

/* argp takes any unique prefix for an option, so one tool's option could pass for another's. */
static void refuse_abbreviations(int argc, char **argv, const struct argp *tool)
{
    static const struct argp_option built_in[] = {
        {"help", '?'}, {"usage", -1}, {"version", 'V'}, {0}};
    const struct argp_option *lists[] = {tool->options, common_options, built_in};
    for (int i = 1; i < argc && strcmp(argv[i], "--") != 0; i++) {
        const char *word = argv[i];
        if (word[0] != '-' || !word[1])
            continue;
        const struct argp_option *option = NULL;
        for (size_t list = 0; !option && list < sizeof lists / sizeof *lists; list++)
            option = find_option(lists[list], word);
        if (!option && word[1] == '-')
            fail_usage("unrecognized option '%s'", word);
        i += option && option->arg && !strchr(word, '=');
    }
}

command_line parse_command_line(int argc, char **argv, const struct argp *tool, void *request)
{
    refuse_abbreviations(argc, argv, tool);
    argp_err_exit_status = EXIT_BAD_USAGE;
    argp_program_version_hook = print_version;
    const struct argp_child parts[] = {{tool}, {&closing_notes}, {0}};
    const struct argp whole = {common_options, take_common_option, "MODEL", .children = parts};
    parse parsed = {{.outputs = allocate((size_t)argc, sizeof *parsed.line.outputs)}, request};
    error_t error = argp_parse(&whole, argc, argv, 0, NULL, &parsed);
    if (error)
        fail("%s", strerror(error));
    return parsed.line;
}

void free_command_line(command_line *line)
{
    free(line->dimensions);
    free(line->outputs);
}

/* Fixes each symbol that is a whole length of this input. A run checks all the rest. */
static void specialize(command_line *line, tg_graph *g, const tg_onnx_known_input *input)
{
    tg_shape shape = tg_shape_of(tg_graph_find_input(g, input->name));
    for (int axis = 0; axis < shape.count && shape.count == input->buffer.shape.count; axis++) {
        if (tg_dim_is_number(shape.at[axis]))
            continue;
        const char *name = tg_dim_text(g, shape.at[axis]);
        check_graph(g);
        int64_t length = input->buffer.shape.at[axis];
        if (!strpbrk(name, "+-*/(\"") && !has_dimension(line, name))
            add_dimension(line, (tg_dimension){name, length, length});
    }
}

tg_graph *open_model(command_line *line, const tg_onnx_known_input *inputs, int input_count,
                     tg_compile_options *options)
{
    options->progress.report = show_progress;
    options->outputs = line->outputs;
    options->output_count = line->output_count;
    show_progress(NULL, "reading the model", 0, 1);
    tg_graph *g = tg_graph_new(NULL);
    if (has_suffix(line->model, ".tg")) {
        if (line->has_seed)
            fail_usage("--seed is for ONNX models");
        tg_load_text_file(g, line->model);
        check_graph(g);
        for (int i = 0; i < input_count; i++)
            specialize(line, g, &inputs[i]);
        options->dimensions = line->dimensions;
        options->dimension_count = line->dimension_count;
    } else {
        tg_onnx_options known = {line->dimensions, line->dimension_count, inputs, input_count,
                                 .map_external_data = line->maps_external_data};
        known.random_key = line->has_seed ? tg_random_key(g, (uint64_t)line->seed) : NULL;
        tg_load_onnx_file(g, line->model, &known);
        check_graph(g);
    }
    return g;
}
