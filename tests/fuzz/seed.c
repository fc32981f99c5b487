/* Fills the folders npy, onnx, safetensors and text, in the working directory, with the first
 * inputs of each target. The arguments are folders of ONNX's test cases. */
#include "formats/onnx/message.h"
#include "support/vec.h"
#include "tgraph/tgraph.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { LARGEST_SEED = 8 << 10, MOST_BAKED_BYTES = 128 };

static void keep(tg_arena *arena, const char *target, const char *name, tg_bytes contents)
{
    if (contents.size <= LARGEST_SEED)
        tg_file_write(arena, tg_format(arena, "%s/%s", target, name), &contents, 1);
}

static void keep_array(tg_arena *arena, const char *name, const char *path)
{
    tg_buffer array;
    if (tg_buffer_load_onnx(&array, path, NULL))
        return;
    tg_arena_defer(arena, free, array.data);
    if (tg_buffer_bytes(&array) > MOST_BAKED_BYTES)
        return;
    keep(arena, "onnx", tg_format(arena, "%s.pb", name), tg_file_read(arena, path));
    tg_graph *g = tg_graph_new(NULL);
    tg_tensor *x = tg_import(g, array.dtype, array.shape, array.data, NULL);
    tg_save_npy(x, tg_format(arena, "npy/%s", name));
    tg_save_safetensors(g, tg_format(arena, "safetensors/%s", name), (const char *[]){"a", "b"},
                        (tg_tensor *[]){x, x}, 2);
    tg_graph_free(g);
}

static void keep_text(tg_arena *arena, const char *name, tg_graph *g, const char *stage)
{
    char *text = tg_dump(g, TG_DUMP_IR, stage, NULL);
    tg_arena_defer(arena, free, text);
    if (text)
        keep(arena, "text", tg_format(arena, "%s_%s", name, stage), (tg_bytes){text, strlen(text)});
}

static void keep_model(tg_arena *arena, const char *name, const TgOnnx__ModelProto *model)
{
    uint8_t *bytes = tg_alloc(arena, tg_onnx__model_proto__get_packed_size(model), 1);
    size_t size = tg_onnx__model_proto__pack(model, bytes);
    keep(arena, "onnx", name, (tg_bytes){bytes, size});

    tg_graph *g = tg_graph_new(NULL);
    tg_load_onnx(g, bytes, size, NULL);
    keep_text(arena, name, g, "input");
    keep_text(arena, name, g, "fuse");
    tg_graph_free(g);
}

/* The cases give shapes and axes as inputs, where real models have initializers. So each is kept
 * once more with its small inputs baked in, which also gives the compiler constants to fold. */
static void keep_case(tg_arena *arena, void *folder)
{
    const char *name = basename(folder);
    tg_onnx_store store = {arena};
    TgOnnx__ModelProto *model =
        tg_onnx_unpack(&store, &tg_onnx__model_proto__descriptor,
                       tg_file_read(arena, tg_format(arena, "%s/model.onnx", (char *)folder)));
    if (!model || !model->graph)
        tg_fail(TG_ERR_FORMAT, "%s holds no model", name);
    keep_model(arena, name, model);

    TG_VEC(TgOnnx__TensorProto *) baked = {};
    for (size_t i = 0; i < model->graph->n_input; i++) {
        const char *path = tg_format(arena, "%s/test_data_set_0/input_%zu.pb", (char *)folder, i);
        if (access(path, R_OK))
            break;
        keep_array(arena, name, path);
        TgOnnx__TensorProto *input =
            tg_onnx_unpack(&store, &tg_onnx__tensor_proto__descriptor, tg_file_read(arena, path));
        if (input && input->has_raw_data && input->raw_data.len <= MOST_BAKED_BYTES)
            TG_PUSH(arena, baked, input);
    }
    if (!baked.count || model->graph->n_initializer)
        return;
    model->graph->initializer = baked.at;
    model->graph->n_initializer = (size_t)baked.count;
    keep_model(arena, tg_format(arena, "%s_baked", name), model);
}

int main(int argc, char **argv)
{
    tg_error error;
    for (int i = 1; i < argc; i++) {
        if (tg_try_in_arena(&error, keep_case, argv[i])) {
            fprintf(stderr, "%s\n", error.message);
            return EXIT_FAILURE;
        }
    }
    return EXIT_SUCCESS;
}
