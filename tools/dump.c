/* tgraph-dump: shows what the compiler makes of a model. */
#include "cli.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char help[] =
    "usage: tgraph-dump MODEL [OPTION]...\n"
    "Shows what the compiler makes of a model; by default, its graph of fused kernels.\n"
    "\n"
    "  --after PASS        stop after that pass\n"
    "  --list-passes       name the passes, in order\n"
    "  --emit FORMAT       ir (the default), llvm, asm, dot or stats\n"
    "  --dim NAME=N        fix a symbolic dimension, or bound it by NAME=MIN..MAX\n"
    "  --target TRIPLE     compile for another architecture or system\n"
    "  --cpu CPU           compile for another CPU, by its name in LLVM\n" COMMON_HELP;

enum { AFTER = FIRST_TOOL_OPTION, LIST_PASSES, EMIT, TARGET, CPU };

static const struct option long_options[] = {
    {"after", required_argument, NULL, AFTER}, {"list-passes", no_argument, NULL, LIST_PASSES},
    {"emit", required_argument, NULL, EMIT},   {"target", required_argument, NULL, TARGET},
    {"cpu", required_argument, NULL, CPU},     COMMON_OPTIONS,
};

static tg_dump_format parse_format(const char *name)
{
    static const char *const names[] = {
        [TG_DUMP_IR] = "ir",   [TG_DUMP_DOT] = "dot",     [TG_DUMP_LLVM] = "llvm",
        [TG_DUMP_ASM] = "asm", [TG_DUMP_STATS] = "stats",
    };
    for (tg_dump_format format = 0; format < sizeof names / sizeof *names; format++)
        if (strcmp(name, names[format]) == 0)
            return format;
    fail_usage("--emit takes ir, llvm, asm, dot or stats, not '%s'", name);
}

static const char *parse_pass(const char *name)
{
    for (int i = 0; tg_stage_name(i); i++)
        if (strcmp(name, tg_stage_name(i)) == 0)
            return name;
    fail_usage("there is no pass '%s'; --list-passes names them", name);
}

int main(int argc, char **argv)
{
    command_line line = {argc, argv, help, "", long_options};
    tg_compile_options options = {0};
    tg_dump_format format = TG_DUMP_IR;
    const char *after = NULL;
    for (int option; (option = next_option(&line)) != -1;) {
        switch (option) {
        case AFTER:
            after = parse_pass(optarg);
            break;
        case LIST_PASSES:
            for (int i = 0; tg_stage_name(i); i++)
                puts(tg_stage_name(i));
            exit(finish());
        case EMIT:
            format = parse_format(optarg);
            break;
        case TARGET:
            options.target = optarg;
            break;
        case CPU:
            options.cpu = optarg;
            break;
        }
    }

    tg_graph *g = open_model(&line, NULL, 0, &options);
    char *text = tg_dump(g, format, after, &options);
    check_graph(g);
    fputs(text, stdout);

    free(text);
    tg_graph_free(g);
    free(line.dimensions);
    return finish();
}
