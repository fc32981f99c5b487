/* The tensors of an optimizer on their way to and from files and the states of programs. */
#include "api/gradients/sweep.h"
#include "api/training/optimizer.h"
#include "tgraph/tgraph.h"

#include <string.h>

tg_status tg_save_checkpoint(tg_optimizer *optimizer, const char *path)
{
    tg_graph *g = tg_optimizer_graph(optimizer);
    if (!g)
        return TG_ERR_ARG;
    for (int i = 0; optimizer->is_in_program && i < optimizer->tensors.count; i++)
        if (optimizer->tensors.at[i]->training_runs != tg_training_runs(g))
            return tg_graph_fail(g, TG_ERR_ARG,
                                 "save_checkpoint: a program has trained its own copy of \"%s\"; "
                                 "fetch that with tg_copy_from_states first",
                                 optimizer->names.at[i]);
    return tg_save_safetensors(g, path, optimizer->names.at, optimizer->tensors.at,
                               optimizer->tensors.count);
}

/* A file, or else the input buffers of a program. */
typedef struct {
    tg_optimizer *optimizer;
    const char *path;
    const tg_safetensors *file;
    const tg_signature *ports;
    const tg_buffer *inputs;
    tg_map entries; /* by name: a buffer, or anything for a file */
} store;

static void list_entries(store *s, tg_arena *arena)
{
    tg_optimizer_check_idle(s->optimizer);
    for (int i = 0; s->file && i < tg_safetensors_count(s->file); i++) {
        const char *name = tg_safetensors_name(s->file, i);
        tg_map_set(arena, &s->entries, name, strlen(name), name);
    }
    if (!s->file && (!s->ports || !s->inputs))
        tg_fail(TG_ERR_ARG, "the %s is NULL", s->ports ? "list of inputs" : "program");
    for (int i = 0; !s->file && i < s->ports->input_count; i++) {
        const char *name = s->ports->inputs[i].name;
        tg_map_set(arena, &s->entries, name, strlen(name), &s->inputs[i]);
    }
}

static bool has_entry(const store *s, const char *name)
{
    return tg_map_find(&s->entries, name, strlen(name));
}

static void check_type(const store *s, const char *name, const tg_type *found, const tg_tensor *x)
{
    tg_ir *ir = &x->graph->ir;
    const tg_type *wanted = x->value->type;
    if (found != wanted)
        tg_fail(found->dtype == wanted->dtype ? TG_ERR_SHAPE : TG_ERR_DTYPE,
                "\"%s\" is %s in the %s but must be %s", name, tg_type_text(ir, found),
                s->file ? "file" : "inputs", tg_type_text(ir, wanted));
}

static const tg_buffer *buffer_for(const store *s, const char *name, const tg_tensor *x)
{
    const tg_buffer *buffer = tg_map_find(&s->entries, name, strlen(name));
    if (!buffer)
        tg_fail(TG_ERR_ARG, "the program has no state \"%s\"; record its step anew", name);
    check_type(s, name, tg_ir_type(&x->graph->ir, buffer->dtype, &buffer->shape), x);
    if (!buffer->data && tg_buffer_bytes(buffer))
        tg_fail(TG_ERR_ARG, "the buffer of \"%s\" has no data", name);
    return buffer;
}

static tg_tensor *read_tensor(const store *s, const char *name, const tg_tensor *like)
{
    tg_graph *g = like->graph;
    if (!s->file) {
        const tg_buffer *buffer = buffer_for(s, name, like);
        return tg_sound(g, tg_from_data(g, buffer->dtype, buffer->shape, buffer->data));
    }
    tg_tensor *saved = tg_sound(g, tg_safetensors_tensor(s->file, name));
    check_type(s, name, saved->value->type, like);
    return saved;
}

/* A parameter that has missed no step has no count of its own, here or in the store. */
static void restore(tg_tape *tape, void *data)
{
    store *s = data;
    tg_optimizer *o = s->optimizer;
    list_entries(s, &tape->arena);
    tg_map stand_ins = {};
    for (int i = 0; o->counts_steps && i < o->parameters.count; i++) {
        const tg_moments *moments = &o->moments.at[i];
        if (!moments->steps && has_entry(s, moments->steps_name))
            tg_optimizer_count_apart(o, i, o->steps);
        else if (moments->steps && !has_entry(s, moments->steps_name))
            tg_map_put(&tape->arena, &stand_ins, moments->steps, TG_STEPS_NAME);
    }

    tg_tensor **read = TG_NEW(&tape->arena, tg_tensor *, o->tensors.count);
    for (int i = 0; i < o->tensors.count; i++) {
        const char *stand_in = tg_map_get(&stand_ins, o->tensors.at[i]);
        read[i] = read_tensor(s, stand_in ? stand_in : o->names.at[i], o->tensors.at[i]);
    }
    for (int i = 0; i < o->tensors.count; i++)
        tg_assign(o->tensors.at[i], read[i]);
}

static void load(tg_tape *tape, void *data)
{
    store *s = data;
    s->file = tg_open_safetensors(tape->graph, s->path, NULL);
    if (s->file)
        restore(tape, s);
}

static void fill_states(tg_tape *tape, void *data)
{
    store *s = data;
    const tg_optimizer *o = s->optimizer;
    list_entries(s, &tape->arena);
    for (int i = 0; i < o->tensors.count; i++)
        buffer_for(s, o->names.at[i], o->tensors.at[i]);
    if (tg_realize_all(o->tensors.at, o->tensors.count))
        return;
    for (int i = 0; i < o->tensors.count; i++) {
        const tg_buffer *buffer = buffer_for(s, o->names.at[i], o->tensors.at[i]);
        tg_read(o->tensors.at[i], buffer->data, tg_buffer_bytes(buffer));
    }
    tg_optimizer_mark_current(o);
}

static tg_status in_scope(const char *call, void (*body)(tg_tape *, void *), store s)
{
    tg_graph *g = tg_optimizer_graph(s.optimizer);
    tg_scope_begin(g);
    tg_status status = tg_with_tape(g, call, body, &s);
    tg_scope_end(g);
    return status;
}

tg_status tg_load_checkpoint(tg_optimizer *optimizer, const char *path)
{
    return in_scope("load_checkpoint", load, (store){optimizer, path});
}

tg_status tg_copy_to_states(tg_optimizer *optimizer, const tg_program *program,
                            const tg_buffer *inputs)
{
    return in_scope("copy_to_states", fill_states,
                    (store){optimizer, .ports = tg_program_signature(program), inputs});
}

tg_status tg_copy_from_states(tg_optimizer *optimizer, const tg_program *program,
                              const tg_buffer *inputs)
{
    return in_scope("copy_from_states", restore,
                    (store){optimizer, .ports = tg_program_signature(program), inputs});
}
