#include "api/object/object_header.h"

#include "api/object/c_names.h"
#include "support/text.h"

#include <inttypes.h>
#include <string.h>

static const char *const element_types[TG_DTYPE_COUNT] = {
    [TG_F32] = "float",    [TG_F64] = "double", [TG_F16] = "uint16_t", [TG_BF16] = "uint16_t",
    [TG_BOOL] = "bool",    [TG_I8] = "int8_t",  [TG_I16] = "int16_t",  [TG_I32] = "int32_t",
    [TG_I64] = "int64_t",  [TG_U8] = "uint8_t", [TG_U16] = "uint16_t", [TG_U32] = "uint32_t",
    [TG_U64] = "uint64_t", [TG_C64] = "float",  [TG_C128] = "double",
};

static const char opening[] =
    "#include <stdbool.h>\n"
    "#include <stddef.h>\n"
    "#include <stdint.h>\n"
    "\n"
    "#ifdef __cplusplus\n"
    "extern \"C\" {\n"
    "#endif\n"
    "\n"
    "#ifndef TG_THREADS_DEFINED\n"
    "#define TG_THREADS_DEFINED\n"
    "/* `parallel_for` calls `task(data, index)` once for each index below `tasks`, in any order, "
    "at\n"
    " * once or one at a time, and returns when all have returned. A run asks for `count` tasks. "
    "*/\n"
    "typedef struct {\n"
    "    void (*parallel_for)(void *pool, int tasks, void (*task)(void *data, int index), "
    "void *data);\n"
    "    void *pool;\n"
    "    int count;\n"
    "} tg_threads;\n"
    "#endif\n"
    "\n";

typedef struct {
    tg_ir *ir;
    const tg_object_contents *object;
    tg_text text;
    const char *upper_prefix;
} header;

typedef struct {
    const char *name, *identifier;
    const char *type, *extent; /* what stands before and after the identifier */
    const char *description;
} field;

static void add_field(header *h, field f)
{
    tg_arena *arena = &h->ir->arena;
    if (strcmp(f.name, f.identifier) != 0)
        f.description = tg_format(arena, "\"%s\", %s", f.name, f.description);
    tg_text_add(&h->text, "    %-32s /* %s */\n",
                tg_format(arena, "%s%s%s;", f.type, f.identifier, f.extent ? f.extent : ""),
                tg_c_comment(arena, f.description));
}

static void add_macro(header *h, const char *name, int64_t value, const char *comment)
{
    tg_text_add(&h->text, "/* %s */\n#define %s_%s %" PRId64 "\n\n", comment, h->upper_prefix, name,
                value);
}

static field describe_tensor(header *h, const tg_node *tensor, const char *qualifier,
                             const char *role)
{
    tg_arena *arena = &h->ir->arena;
    return (field){
        .type = tg_format(arena, "%s%s *", qualifier, element_types[tensor->type->dtype]),
        .description = tg_format(arena, "%s %s", role, tg_type_text(h->ir, tensor->type))};
}

static field describe_symbol(header *h, tg_dim symbol, const char *type, const char *lead)
{
    tg_range range = tg_expr_range(h->ir, symbol);
    return (field){.type = type,
                   .description = tg_format(&h->ir->arena, "%sfrom %" PRId64 " to %" PRId64, lead,
                                            range.min, range.max)};
}

static field describe(header *h, const tg_argument *argument)
{
    const tg_region *body = h->object->module->body;
    switch (argument->kind) {
    case TG_ARGUMENT_DIMENSION:
        return describe_symbol(h, h->object->module->symbols.at[argument->index], "int64_t ", "");
    case TG_ARGUMENT_INPUT:
        return describe_tensor(h, body->params.at[argument->index], "const ", "input");
    case TG_ARGUMENT_OUTPUT:
        return describe_tensor(h, body->results.at[argument->index], "", "output");
    case TG_ARGUMENT_LENGTH:
        return describe_symbol(h, body->results.at[argument->index]->attrs->length.symbol,
                               "int64_t *", "unless NULL, receives a length ");
    case TG_ARGUMENT_STATE:
        return (field){.type = "void *", .description = "what each run leaves for the next"};
    default:
        return (field){.type = "const void *", .description = "the whole file of weights"};
    }
}

static void add_arguments(header *h)
{
    tg_arena *arena = &h->ir->arena;
    const tg_argument *arguments = h->object->arguments.fields.at;
    int count = h->object->arguments.fields.count, own = 0;
    while (own < count && arguments[count - 1 - own].kind >= TG_ARGUMENT_STATE)
        own++;

    /* Our own fields stand last, but choose their identifiers first. */
    tg_names names = {};
    for (int i = 0; i < count; i++)
        TG_PUSH(arena, names, arguments[(i + count - own) % count].name);
    const char **identifiers = tg_c_identifiers(arena, names);

    tg_text_add(&h->text,
                "/* Tensors are dense and row-major. An output must overlap no other tensor. */\n"
                "typedef struct {\n");
    for (int i = 0; i < count; i++) {
        field f = describe(h, &arguments[i]);
        f.name = arguments[i].name;
        f.identifier = identifiers[(i + own) % count];
        add_field(h, f);
    }
    tg_text_add(&h->text, "} %s_args;\n\n", h->object->prefix);
}

static void add_state(header *h)
{
    tg_arena *arena = &h->ir->arena;
    const tg_module *module = h->object->module;
    const tg_arguments *arguments = &h->object->arguments;
    tg_names names = {};
    TG_EACH (state, arguments->states)
        TG_PUSH(arena, names, module->input_names.at[state->pair.input]);
    const char **identifiers = tg_c_identifiers(arena, names);

    tg_text_add(&h->text, "/* The layout of the state. Each tensor starts its array. */\n"
                          "typedef struct {\n");
    for (int i = 0; i < names.count; i++) {
        const tg_state_field *state = &arguments->states.at[i];
        const tg_type *type = module->body->params.at[state->pair.input]->type;
        int64_t parts = tg_dtype_is(type->dtype, TG_COMPLEX) ? 2 : 1;
        int64_t length = state->size * parts / (int64_t)tg_dtype_size(type->dtype);
        add_field(h, (field){names.at[i], identifiers[i],
                             tg_format(arena, "%s ", element_types[type->dtype]),
                             tg_format(arena, "[%" PRId64 "]", length), tg_type_text(h->ir, type)});
    }
    tg_text_add(&h->text, "} %s_state;\n\n", h->object->prefix);
    add_macro(h, "STATE_BYTES", arguments->state_bytes, "Its size. Align it to 64 bytes.");
    tg_text_add(&h->text,
                "/* Sets a state to zeros, as at the start of a stream. */\n"
                "void %s_reset(void *state);\n\n",
                h->object->prefix);
}

static void add_functions(tg_text *text, const char *prefix)
{
    tg_text_add(text,
                "/* The workspace for the dimensions in `args` on `thread_count` threads. */\n"
                "size_t %1$s_workspace_bytes(const %1$s_args *args, int thread_count);\n"
                "\n"
                "/* Returns 0 or an error code. `threads` is NULL for the calling thread alone.\n"
                " * A run that fails leaves any state as it was.\n"
                " * Calls with separate workspaces may run at once. */\n"
                "int %1$s_run(const %1$s_args *args, void *workspace, const tg_threads *threads);\n"
                "\n"
                "/* The meaning of an error code, as static text. */\n"
                "const char *%1$s_error(int code);\n",
                prefix);
}

static const char *in_upper_case(tg_arena *arena, const char *word)
{
    char *upper = tg_format(arena, "%s", word);
    for (char *at = upper; *at; at++)
        if (*at >= 'a' && *at <= 'z')
            *at += 'A' - 'a';
    return upper;
}

static void add_opening(header *h)
{
    const tg_object_contents *object = h->object;
    tg_text_add(&h->text, "/* Generated by tgraph for %s, with code for ",
                object->variants.at[0].target->triple);
    TG_EACH (variant, object->variants)
        tg_text_add(&h->text, "%s%s", variant > object->variants.at ? ", " : "",
                    variant->target->cpu);
    tg_text_add(&h->text, ".%s */\n#ifndef TG_OBJECT_%s_H\n#define TG_OBJECT_%s_H\n\n%s",
                object->flushes_denormals ? "\n * A run treats denormals as zero." : "",
                object->prefix, object->prefix, opening);
}

const char *tg_object_header(tg_ir *ir, const tg_object_contents *object, int64_t workspace_bytes,
                             int64_t stack_bytes)
{
    header h = {ir, object, {&ir->arena}, in_upper_case(&ir->arena, object->prefix)};
    add_opening(&h);
    add_arguments(&h);
    if (object->arguments.states.count)
        add_state(&h);
    if (object->weights_file)
        add_macro(&h, "WEIGHTS_BYTES",
                  (int64_t)(sizeof *object->weights_file + object->weights_file->size),
                  "The size of the file of weights. Check it, since a run cannot.");
    add_macro(&h, "WORKSPACE_BYTES", workspace_bytes,
              "Enough for one thread at any dimensions. Align a workspace to 64 bytes.");
    add_macro(&h, "STACK_BYTES", stack_bytes,
              "The most stack that a run takes on any thread, beside that of C functions.");
    add_functions(&h.text, object->prefix);
    tg_text_add(&h.text, "\n#ifdef __cplusplus\n}\n#endif\n\n#endif\n");
    return h.text.bytes;
}
