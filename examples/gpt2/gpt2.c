/* Greedy text generation with GPT-2, from a safetensors file such as distilbert/distilgpt2's.
 *
 *     gpt2 MODEL.safetensors COUNT TOKEN...
 *
 * prints the COUNT token numbers that follow the given ones. One compiled program reads the prompt
 * and then each new token, and updates the keys and values of earlier tokens in place. */
#include <tgraph/tgraph.h>

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { HEAD_WIDTH = 64, LONGEST_NAME = 64 };
enum { TOKENS, POSITION, FIRST_CACHE }; /* the program's inputs */

typedef struct {
    tg_graph *g;
    const tg_safetensors *file;
    const char *prefix; /* of every name in the file */
    int layer;
    tg_dim context, heads; /* the most tokens, and the heads of attention */
    tg_dim past, fresh;    /* the tokens in the caches, and those of this run */
} model;

static bool has_tensor(const tg_safetensors *file, const char *name)
{
    for (int i = 0; i < tg_safetensors_count(file); i++)
        if (!strcmp(tg_safetensors_name(file, i), name))
            return true;
    return false;
}

typedef struct {
    char at[LONGEST_NAME];
} name;

/* Of the present layer, if there is one. */
static name name_of(const model *m, const char *part, const char *kind)
{
    name n;
    if (m->layer < 0)
        snprintf(n.at, sizeof n.at, "%s%s.%s", m->prefix, part, kind);
    else
        snprintf(n.at, sizeof n.at, "%sh.%d.%s.%s", m->prefix, m->layer, part, kind);
    return n;
}

static tg_tensor *parameter(const model *m, const char *part, const char *kind)
{
    return tg_safetensors_tensor(m->file, name_of(m, part, kind).at);
}

static tg_tensor *linear(const model *m, const char *part, tg_tensor *x)
{
    return tg_linear(x, parameter(m, part, "weight"), parameter(m, part, "bias"));
}

static tg_tensor *norm(const model *m, const char *part, tg_tensor *x)
{
    return tg_layer_norm(x, -1, parameter(m, part, "weight"), parameter(m, part, "bias"), 1e-5);
}

/* Appends the fresh keys or values to their cache, and gives all there are so far. */
static tg_tensor *remember(const model *m, const char *kind, tg_tensor *fresh)
{
    name n = name_of(m, "cache", kind);
    tg_tensor *cache = tg_input(m->g, n.at, TG_F32, TG_SHAPE(1, m->heads, m->context, HEAD_WIDTH));
    cache = tg_dynamic_update_slice(cache, fresh, TG_INTS(0, 0, m->past, 0), NULL);
    tg_output_state(m->g, n.at, cache);
    return tg_narrow(cache, 2, 0, tg_dim_add(m->g, m->past, m->fresh));
}

static tg_tensor *attend(const model *m, tg_tensor *x)
{
    tg_tensor *all = tg_reshape(linear(m, "attn.c_attn", x), TG_SHAPE(1, m->fresh, -1, HEAD_WIDTH));
    tg_tensor *parts[3];
    tg_split(tg_swap_axes(all, 1, 2), 1, NULL, 3, parts);
    tg_tensor *keys = remember(m, "keys", parts[1]), *values = remember(m, "values", parts[2]);
    tg_attention_options causal = {.causal = TG_CAUSAL_BOTTOM_RIGHT};
    tg_tensor *mixed = tg_swap_axes(tg_attention(parts[0], keys, values, &causal), 1, 2);
    return linear(m, "attn.c_proj", tg_reshape(mixed, tg_shape_of(x)));
}

static tg_tensor *block(const model *m, tg_tensor *x)
{
    x = tg_add(x, attend(m, norm(m, "ln_1", x)));
    tg_tensor *hidden = tg_gelu_tanh(linear(m, "mlp.c_fc", norm(m, "ln_2", x)));
    return tg_add(x, linear(m, "mlp.c_proj", hidden));
}

/* The caches are the first outputs, and the next token is the last. */
static void build(tg_graph *g, const char *path)
{
    model m = {g, tg_open_safetensors(g, path, &(tg_file_options){.constant = true}), .layer = -1};
    m.prefix = has_tensor(m.file, "wte.weight") ? "" : "transformer.";
    tg_tensor *words = parameter(&m, "wte", "weight"), *places = parameter(&m, "wpe", "weight");
    m.context = tg_length(places, 0);
    m.heads = tg_length(places, 1) / HEAD_WIDTH;
    m.fresh = tg_bounded_symbol(g, "fresh", 1, m.context);
    tg_tensor *tokens = tg_input(g, "tokens", TG_I64, TG_SHAPE(m.fresh));
    m.past = tg_computed_length(tg_input(g, "position", TG_I64, TG_SCALAR_SHAPE), "past",
                                tg_dim_sub(g, m.context, m.fresh));

    tg_tensor *x = tg_add(tg_embedding(words, tokens), tg_narrow(places, 0, m.past, m.fresh));
    for (m.layer = 0; has_tensor(m.file, name_of(&m, "ln_1", "weight").at); m.layer++)
        x = block(&m, x);
    m.layer = -1;
    tg_tensor *last = norm(&m, "ln_f", tg_narrow(x, 0, tg_dim_sub(g, m.fresh, 1), 1));
    tg_output(g, "next", tg_argmax(tg_matmul(last, tg_transpose(words)), 1, TG_DROP_AXES));
}

static _Noreturn void fail(int status, const char *message)
{
    fprintf(stderr, "gpt2: %s\n", message);
    exit(status);
}

static void *zeroed(size_t count, size_t size)
{
    void *memory = calloc(count, size);
    if (!memory)
        fail(1, "out of memory");
    return memory;
}

static int64_t number_in(const char *text)
{
    char *end;
    int64_t number = strtoll(text, &end, 10);
    if (end == text || *end || number < 0)
        fail(2, "the count and the tokens must be whole numbers");
    return number;
}

static double milliseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

static void generate(tg_program *program, int64_t *tokens, int64_t fresh, int64_t count)
{
    const tg_signature *signature = tg_program_signature(program);
    tg_buffer *inputs = zeroed((size_t)signature->input_count, sizeof *inputs);
    tg_buffer *outputs = zeroed((size_t)signature->output_count, sizeof *outputs);
    for (int i = FIRST_CACHE; i < signature->input_count; i++) {
        inputs[i] = (tg_buffer){NULL, TG_F32, signature->inputs[i].shape};
        inputs[i].data = zeroed(tg_buffer_bytes(&inputs[i]), 1);
    }
    int64_t position = 0, next = 0;
    inputs[POSITION] = (tg_buffer){&position, TG_I64, TG_SCALAR_SHAPE};
    outputs[signature->output_count - 1] = (tg_buffer){&next, TG_I64, TG_SHAPE(1)};

    double start = milliseconds();
    for (int64_t i = 0; i < count; i++) {
        tg_error error;
        inputs[TOKENS] = (tg_buffer){tokens, TG_I64, TG_SHAPE(fresh)};
        if (tg_program_run(program, inputs, outputs, &error))
            fail(1, error.message);
        printf("%" PRId64 "%c", next, i + 1 < count ? ' ' : '\n');
        position += fresh;
        tokens[0] = next;
        fresh = 1;
    }
    fprintf(stderr, "%" PRId64 " tokens in %.0f ms\n", count, milliseconds() - start);

    for (int i = FIRST_CACHE; i < signature->input_count; i++)
        free(inputs[i].data);
    free(inputs);
    free(outputs);
}

int main(int argc, char **argv)
{
    enum { FIRST_TOKEN = 3 };
    if (argc <= FIRST_TOKEN)
        fail(2, "usage: gpt2 MODEL.safetensors COUNT TOKEN...");
    int64_t count = number_in(argv[2]), *tokens = zeroed((size_t)argc, sizeof *tokens);
    for (int i = FIRST_TOKEN; i < argc; i++)
        tokens[i - FIRST_TOKEN] = number_in(argv[i]);

    tg_graph *g = tg_graph_new(NULL);
    build(g, argv[1]);
    tg_program *program = tg_compile(g, NULL);
    if (!program)
        fail(1, tg_graph_error(g));
    tg_graph_free(g);

    generate(program, tokens, argc - FIRST_TOKEN, count);
    tg_program_free(program);
    free(tokens);
    return 0;
}
