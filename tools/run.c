/* tgraph-run: compiles a model for the inputs that it is given, and runs it. */
#include "run.h"

#include <inttypes.h>
#include <jansson.h>
#include <stdlib.h>
#include <string.h>

enum { INPUT = FIRST_OPTION, OUTPUT_DIR, SYMBOLIC, THREADS, BENCH, PROFILE, TRACE, CHECK, JSON };
enum { MAX_THREADS = 1024, MAX_BENCH_SECONDS = 86400 };

static const struct argp_option tool_options[] = {
    {"input", INPUT, "NAME=FILE", 0, "an input, from a NumPy file or an ONNX tensor (.pb)"},
    {"output-dir", OUTPUT_DIR, "DIR", 0, "write each output to DIR/NAME.npy"},
    {"symbolic", SYMBOLIC, NULL, 0, "compile for every size, not just for those of the inputs"},
    {"threads", THREADS, "N", 0, "use at most N threads; by default one for each allowed core"},
    {"bench", BENCH, "SECONDS", 0, "run again and again for that long, and report the median"},
    {"profile", PROFILE, NULL, 0, "report each kernel's time, speed and share of the limit"},
    {"trace", TRACE, "FILE", 0, "write the profile to FILE, for Perfetto"},
    {"check", CHECK, NULL, 0, "compare with the interpreter, and name the first op that differs"},
    {"json", JSON, NULL, 0, "report by one JSON object, on the last line"},
    {0},
};

typedef struct {
    command_line line;
    tg_compile_options options;
    tg_onnx_known_input *inputs;
    const char **input_paths;
    int input_count;
    const char *output_folder, *trace_path;
    double bench_seconds;
    bool symbolic, profile, check, json;
} request;

static const tg_buffer *find_input(const request *asked, const char *name)
{
    for (int i = 0; i < asked->input_count; i++)
        if (strcmp(asked->inputs[i].name, name) == 0)
            return &asked->inputs[i].buffer;
    return NULL;
}

static void parse_input(request *asked, char *argument)
{
    const char *path = split_assignment(argument, "--input", "NAME=FILE");
    if (find_input(asked, argument))
        fail_usage("--input %s is given twice", argument);
    asked->input_paths[asked->input_count] = path;
    asked->inputs[asked->input_count++].name = argument;
}

static double parse_seconds(const char *text)
{
    char *end = NULL;
    double seconds = strtod(text, &end);
    if (*end || !(seconds > 0 && seconds <= MAX_BENCH_SECONDS))
        fail_usage("--bench takes seconds above 0 and up to %d, not '%s'", MAX_BENCH_SECONDS, text);
    return seconds;
}

static error_t take_option(int key, char *argument, struct argp_state *state)
{
    request *asked = state->input;
    switch (key) {
    case INPUT:
        parse_input(asked, argument);
        return 0;
    case OUTPUT_DIR:
        asked->output_folder = argument;
        return 0;
    case SYMBOLIC:
        asked->symbolic = true;
        return 0;
    case THREADS:
        asked->options.threads = (int)parse_integer(argument, "--threads", 1, MAX_THREADS);
        return 0;
    case BENCH:
        asked->bench_seconds = parse_seconds(argument);
        return 0;
    case PROFILE:
        asked->options.profile = asked->profile = true;
        return 0;
    case TRACE:
        asked->options.profile = true;
        asked->trace_path = argument;
        return 0;
    case CHECK:
        asked->check = true;
        return 0;
    case JSON:
        asked->json = true;
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

static const struct argp tool = {
    tool_options, take_option,
    .doc = "Compiles a model for the inputs that it is given, and runs it."};

static request parse_request(int argc, char **argv)
{
    request asked = {
        .inputs = allocate((size_t)argc, sizeof *asked.inputs),
        .input_paths = allocate((size_t)argc, sizeof *asked.input_paths),
    };
    asked.line = parse_command_line(argc, argv, &tool, &asked);
    return asked;
}

static void free_request(request *asked)
{
    for (int i = 0; i < asked->input_count; i++)
        free(asked->inputs[i].buffer.data);
    free(asked->inputs);
    free(asked->input_paths);
    free_command_line(&asked->line);
}

static void match_inputs(const request *asked, tg_graph *g)
{
    for (int i = 0; i < asked->input_count; i++)
        tg_graph_find_input(g, asked->inputs[i].name);
    check_graph(g);
    for (int i = 0; i < tg_graph_input_count(g); i++) {
        const char *name = tg_graph_input_name(g, i);
        if (!find_input(asked, name))
            fail("the input '%s' is not given; add --input %s=FILE", name, name);
    }
}

/* Frees the graph. Only the interpreter needs the weights as they were. */
static tg_program *compile(tg_graph *g, const request *asked)
{
    if (asked->check) {
        tg_program *program = tg_compile(g, &asked->options);
        check_graph(g);
        tg_graph_free(g);
        return program;
    }
    tg_error error;
    tg_program *program = tg_graph_into_program(g, &asked->options, &error);
    if (!program)
        fail("%s", error.message);
    return program;
}

static session open_session(request *asked)
{
    int known_count = asked->symbolic ? 0 : asked->input_count;
    tg_graph *g = open_model(&asked->line, asked->inputs, known_count, &asked->options);
    match_inputs(asked, g);
    session run = {compile(g, asked)};

    run.signature = tg_program_signature(run.program);
    run.inputs = allocate((size_t)run.signature->input_count, sizeof *run.inputs);
    for (int i = 0; i < run.signature->input_count; i++)
        run.inputs[i] = *find_input(asked, run.signature->inputs[i].name);
    run.outputs = allocate((size_t)run.signature->output_count, sizeof *run.outputs);
    return run;
}

/* The first run makes the buffers of the outputs, whose lengths may depend on the data. */
static void run_first(const session *run)
{
    tg_error error;
    if (tg_program_produce(run->program, run->inputs, run->outputs, &error) != TG_OK)
        fail("%s", error.message);
    for (int i = 0; i < run->signature->output_count; i++)
        if (run->signature->outputs[i].partner >= 0)
            run->outputs[i].data = run->inputs[run->signature->outputs[i].partner].data;
}

static double check_outputs(const session *run)
{
    double largest = 0;
    tg_error error;
    if (tg_program_check(run->program, run->inputs, &largest, &error) != TG_OK)
        fail("%s", error.message);
    return largest;
}

static void close_session(session *run)
{
    for (int i = 0; i < run->signature->output_count; i++)
        if (run->signature->outputs[i].partner < 0)
            free(run->outputs[i].data);
    free(run->outputs);
    free(run->inputs);
    tg_program_free(run->program);
}

void run_once(const session *run)
{
    tg_error error;
    if (tg_program_run(run->program, run->inputs, run->outputs, &error) != TG_OK)
        fail("%s", error.message);
}

typedef struct {
    double first_result_ms, check_error;
    benchmark timing;
    profile profile;
} findings;

static void report_as_text(const request *asked, const session *run, const findings *found)
{
    for (int i = 0; i < run->signature->output_count; i++)
        printf("%s: %s\n", run->signature->outputs[i].name, run->signature->outputs[i].type);
    printf("first result after %.1f ms\n", found->first_result_ms);
    if (found->timing.runs)
        printf("median %.4g ms, least %.4g ms, of %" PRId64 " runs\n", found->timing.median_ms,
               found->timing.least_ms, found->timing.runs);
    if (asked->check)
        printf("agrees with the interpreter; the largest error is %.1e\n", found->check_error);
}

static void report_as_json(const request *asked, const findings *found)
{
    json_t *report = json_pack("{s:f}", "first_result_ms", found->first_result_ms);
    if (found->timing.runs) {
        json_object_set_new(report, "runs", json_integer(found->timing.runs));
        json_object_set_new(report, "median_ms", json_real(found->timing.median_ms));
        json_object_set_new(report, "least_ms", json_real(found->timing.least_ms));
    }
    if (asked->check)
        json_object_set_new(report, "check_error", json_real(found->check_error));
    if (json_dumpf(report, stdout, JSON_REAL_PRECISION(6)))
        fail("cannot write the report");
    putchar('\n');
    json_decref(report);
}

int main(int argc, char **argv)
{
    request asked = parse_request(argc, argv);
    for (int i = 0; i < asked.input_count; i++)
        asked.inputs[i].buffer = read_array(asked.input_paths[i]);

    double start = now_ms();
    session run = open_session(&asked);
    run_first(&run);
    findings found = {.first_result_ms = now_ms() - start};

    if (asked.output_folder)
        write_outputs(&run, asked.output_folder);
    if (asked.bench_seconds > 0)
        found.timing = run_benchmark(&run, asked.bench_seconds);
    if (asked.options.profile)
        found.profile = take_profile(&run);
    if (asked.trace_path)
        write_trace(&found.profile, asked.trace_path);
    if (asked.check)
        found.check_error = check_outputs(&run);

    erase_progress();
    if (asked.profile)
        print_profile(&found.profile);
    if (asked.json)
        report_as_json(&asked, &found);
    else
        report_as_text(&asked, &run, &found);

    free(found.profile.kernels);
    close_session(&run);
    free_request(&asked);
    return finish();
}
