/* tgraph-dump: shows what the compiler makes of a model. */
#include "cli.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { AFTER = FIRST_OPTION, LIST_PASSES, EMIT, TARGET, CPU };

static const struct argp_option tool_options[] = {
    {"after", AFTER, "PASS", 0, "stop after that pass"},
    {"list-passes", LIST_PASSES, NULL, 0, "name the passes, in order"},
    {"emit", EMIT, "FORMAT", 0, "ir (the default), llvm, asm, dot, stats, changes or signature"},
    {"target", TARGET, "TRIPLE", 0, "compile for another architecture or system"},
    {"cpu", CPU, "CPU", 0, "compile for another CPU, by its name in LLVM"},
    {0},
};

typedef struct {
    tg_compile_options options;
    tg_dump_format format;
    const char *after;
} request;

static tg_dump_format parse_format(const char *name)
{
    static const char *const names[] = {
        [TG_DUMP_IR] = "ir",
        [TG_DUMP_DOT] = "dot",
        [TG_DUMP_LLVM] = "llvm",
        [TG_DUMP_ASM] = "asm",
        [TG_DUMP_STATS] = "stats",
        [TG_DUMP_CHANGES] = "changes",
        [TG_DUMP_SIGNATURE] = "signature",
    };
    for (tg_dump_format format = 0; format < sizeof names / sizeof *names; format++)
        if (strcmp(name, names[format]) == 0)
            return format;
    fail_usage("--emit takes ir, llvm, asm, dot, stats, changes or signature, not '%s'", name);
}

static const char *parse_pass(const char *name)
{
    for (int i = 0; tg_stage_name(i); i++)
        if (strcmp(name, tg_stage_name(i)) == 0)
            return name;
    fail_usage("there is no pass '%s'; --list-passes names them", name);
}

static error_t take_option(int key, char *argument, struct argp_state *state)
{
    request *asked = state->input;
    switch (key) {
    case AFTER:
        asked->after = parse_pass(argument);
        return 0;
    case LIST_PASSES:
        for (int i = 0; tg_stage_name(i); i++)
            puts(tg_stage_name(i));
        exit(finish());
    case EMIT:
        asked->format = parse_format(argument);
        return 0;
    case TARGET:
        asked->options.target = argument;
        return 0;
    case CPU:
        asked->options.cpu = argument;
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

static const struct argp tool = {
    tool_options, take_option,
    .doc = "Shows what the compiler makes of a model; by default, its graph of fused kernels."};

int main(int argc, char **argv)
{
    request asked = {.format = TG_DUMP_IR};
    command_line line = parse_command_line(argc, argv, &tool, &asked);

    tg_graph *g = open_model(&line, NULL, 0, &asked.options);
    char *text = tg_dump(g, asked.format, asked.after, &asked.options);
    check_graph(g);
    erase_progress();
    fputs(text, stdout);

    free(text);
    tg_graph_free(g);
    free_command_line(&line);
    return finish();
}
