/* Prints a unit vector for each line of standard input, by a sentence model such as
 * all-MiniLM-L6-v2. The dot product of two vectors tells how alike their lines are in meaning. */
#include "wordpiece.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tgraph/tgraph.h>

static bool fail(const char *subject, const char *cause)
{
    fprintf(stderr, "embed: %s: %s\n", subject, cause);
    return false;
}

/* One program for all lengths: the model on one sentence, then the mean over its tokens. */
static tg_program *compile(const char *path, tg_error *error)
{
    tg_graph *g = tg_graph_new(NULL);
    tg_dim length = tg_bounded_symbol(g, "length", 2, MOST_TOKENS);
    tg_tensor *ids = tg_input(g, "tokens", TG_I64, TG_SHAPE(1, length));
    tg_onnx_known_input inputs[] = {{"input_ids", .tensor = ids},
                                    {"attention_mask", .tensor = tg_ones_like(ids)},
                                    {"token_type_ids", .tensor = tg_zeros_like(ids)}};
    tg_load_onnx_file(g, path, &(tg_onnx_options){.inputs = inputs, .input_count = 3});

    tg_tensor *by_token = tg_graph_find_output(g, tg_graph_output_name(g, 0));
    tg_tensor *mean = tg_mean(by_token, TG_AXES(0, 1), TG_DROP_AXES);
    const char *output = "unit_vector";
    tg_output(g, output, tg_cast(tg_normalize(mean, 0), TG_F32));
    return tg_graph_into_program(g, &(tg_compile_options){.outputs = &output, .output_count = 1},
                                 error);
}

static bool print_embedding(tg_program *program, tokens *sentence)
{
    tg_buffer input = {sentence->at, TG_I64, TG_SHAPE(1, sentence->count)}, output;
    tg_error error;
    if (tg_program_produce(program, &input, &output, &error))
        return fail("the model", error.message);
    const float *vector = output.data;
    for (int64_t i = 0; i < output.shape.at[0]; i++)
        printf(i ? " %.8f" : "%.8f", vector[i]);
    putchar('\n');
    free(output.data);
    return fflush(stdout) == 0 || fail("standard output", strerror(errno));
}

static bool embed_lines(tg_program *program, const vocabulary *known)
{
    char *line = NULL;
    size_t capacity = 0;
    bool is_fine = true;
    ssize_t size;
    for (long number = 1; is_fine && (size = getline(&line, &capacity, stdin)) >= 0; number++) {
        tokens sentence;
        is_fine = tokenize(known, line, (size_t)size, &sentence);
        if (is_fine)
            is_fine = print_embedding(program, &sentence);
        else
            fprintf(stderr, "embed: line %ld is not UTF-8\n", number);
    }
    free(line);
    return is_fine && (feof(stdin) || fail("standard input", strerror(errno)));
}

int main(int argc, char **argv)
{
    if (argc != 3) {
        fputs("usage: embed MODEL.onnx VOCAB.txt <SENTENCES\n", stderr);
        return 2;
    }
    const char *cause;
    vocabulary *known = read_vocabulary(argv[2], &cause);
    if (!known)
        return !fail(argv[2], cause);

    tg_error error;
    tg_program *program = compile(argv[1], &error);
    bool is_fine = program ? embed_lines(program, known) : fail("the model", error.message);
    tg_program_free(program);
    free_vocabulary(known);
    return !is_fine;
}
