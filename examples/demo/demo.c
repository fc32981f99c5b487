/* Builds a small image classifier, shows what the compiler makes of it, runs it by JIT, and writes
 * it as an object file for standalone.c. */
#include "sample.h"

#include <stdlib.h>
#include <tgraph/tgraph.h>

enum { FEATURES = 16, MOST_WEIGHTS = FEATURES * COLOURS * 3 * 3 };

static void fill_with_noise(float *values, int count)
{
    for (int i = 0; i < count; i++)
        values[i] = (float)(drand48() - 0.5);
}

static tg_tensor *weights(tg_graph *g, tg_shape shape)
{
    float values[MOST_WEIGHTS];
    fill_with_noise(values, MOST_WEIGHTS);
    return tg_constant(g, TG_F32, shape, values);
}

static void build_network(tg_graph *g)
{
    tg_tensor *filters = weights(g, TG_SHAPE(FEATURES, COLOURS, 3, 3));
    tg_tensor *shifts = weights(g, TG_SHAPE(FEATURES));
    tg_tensor *classifier = weights(g, TG_SHAPE(FEATURES, CLASSES));

    tg_dim batch = tg_bounded_symbol(g, "batch", 1, 64);
    tg_tensor *x = tg_input(g, "images", TG_F32, TG_SHAPE(batch, COLOURS, SIDE, SIDE));
    x = tg_relu(tg_conv(x, filters, shifts, &(tg_conv_options){.padding = TG_INTS(1, 1)}));
    x = tg_mean(x, TG_AXES(2, 3), TG_DROP_AXES);
    tg_output(g, "probabilities", tg_softmax(tg_linear(x, classifier, NULL), -1));
}

static void show(tg_graph *g, const char *title, const char *after)
{
    char *text = tg_dump(g, TG_DUMP_IR, after, NULL);
    if (text)
        printf("== %s\n%s\n", title, text);
    free(text);
}

static bool run_by_jit(tg_graph *g, sample *s)
{
    tg_program *program = tg_compile(g, NULL);
    if (!program)
        return false;

    tg_buffer images = {s->images, TG_F32, TG_SHAPE(BATCH, COLOURS, SIDE, SIDE)};
    tg_buffer probabilities = {s->probabilities, TG_F32, TG_SHAPE(BATCH, CLASSES)};
    tg_error error;
    tg_status status = tg_program_run(program, &images, &probabilities, &error);
    tg_program_free(program);
    if (status) {
        fprintf(stderr, "demo: %s\n", error.message);
        return false;
    }
    printf("== The result by JIT\n");
    print_probabilities(s->probabilities);
    return true;
}

static bool save(const sample *s, const char *path)
{
    FILE *file = fopen(path, "wb");
    bool written = file && fwrite(s, sizeof *s, 1, file) == 1;
    if (!file || fclose(file) || !written) {
        perror(path);
        return false;
    }
    return true;
}

int main(int argc, char **argv)
{
    if (argc != 3) {
        fprintf(stderr, "usage: demo OBJECT.o SAMPLE\n");
        return 2;
    }
    tg_graph *g = tg_graph_new(NULL);
    build_network(g);
    show(g, "The graph as it was built", "input");
    show(g, "After fusion", "fuse");

    sample s;
    fill_with_noise(s.images, BATCH * COLOURS * SIDE * SIDE);
    bool done = run_by_jit(g, &s) && !tg_write_object(g, argv[1], NULL) && save(&s, argv[2]);
    if (tg_graph_error(g))
        fprintf(stderr, "demo: %s\n", tg_graph_error(g));
    tg_graph_free(g);
    return done ? EXIT_SUCCESS : EXIT_FAILURE;
}
