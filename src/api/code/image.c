#include "api/code/image.h"

#include "codegen/codegen.h"
#include "support/build_id.h"

#include <string.h>

/* In place of the number of an external, for a global whose bytes follow. */
enum { OWN_BYTES = -1 };

static void free_jit(void *jit)
{
    tg_jit_free(jit);
}

static_assert(sizeof(tg_target) == 80 && offsetof(tg_target, cores) == 72,
              "a new field of a target belongs in the key");

bool tg_put_image_origin(tg_words *key, const tg_target *target)
{
    tg_bytes build = tg_build_id((const void *)free_jit);
    tg_put_bytes(key, build.at, build.size);
    tg_llvm_build llvm = tg_this_llvm();
    tg_put_bytes(key, llvm.version, sizeof llvm.version);
    tg_put_bytes(key, llvm.id.at, llvm.id.size);

    tg_put_text(key, target->triple);
    tg_put_text(key, target->cpu);
    tg_put_text(key, target->features);
    int64_t numbers[] = {target->level,
                         target->vector_bytes,
                         target->vector_registers,
                         target->has_fma,
                         tg_serves_gdb(),
                         target->byte_products.group,
                         target->byte_products.rows,
                         target->byte_products.small_quads,
                         target->l1_bytes,
                         target->l2_bytes,
                         target->cores};
    tg_put_bytes(key, numbers, sizeof numbers);
    return build.size;
}

static void put_sizes(tg_words *image, const tg_ir *ir, const tg_driver *driver)
{
    tg_put_word(image, driver->plan.steps.count);
    tg_put_word(image, driver->plan.stages.count);
    for (int stage = 0; stage < driver->plan.stages.count; stage++) {
        tg_put_dim(image, ir, driver->stage_sizes[stage].shared_bytes);
        tg_put_dim(image, ir, driver->stage_sizes[stage].bytes_per_thread);
    }
}

static void take_sizes(tg_word_reader *image, tg_ir *ir, tg_executable *executable)
{
    executable->step_count = (int)tg_take_word(image);
    int64_t stage_count = tg_take_word(image);
    executable->stage_sizes = TG_NEW(&ir->arena, tg_stage_size, stage_count);
    for (int stage = 0; stage < stage_count; stage++) {
        executable->stage_sizes[stage].shared_bytes = tg_take_dim(image, ir);
        executable->stage_sizes[stage].bytes_per_thread = tg_take_dim(image, ir);
    }
}

static void put_messages(tg_words *image, tg_names messages)
{
    tg_put_word(image, messages.count);
    TG_EACH (message, messages)
        tg_put_text(image, *message);
}

static tg_names take_messages(tg_word_reader *image, tg_arena *arena)
{
    tg_names messages = {};
    for (int64_t count = tg_take_word(image); count > 0; count--)
        TG_PUSH(arena, messages, tg_format(arena, "%s", tg_take_text(image)));
    return messages;
}

static void put_parts(tg_words *image, tg_parts parts)
{
    tg_put_word(image, parts.count);
    TG_EACH (part, parts) {
        tg_put_text(image, part->routine);
        tg_put_bytes(image, part->object.bytes, part->object.size);
    }
}

static tg_parts take_parts(tg_word_reader *image, tg_arena *scratch)
{
    tg_parts parts = {};
    for (int64_t count = tg_take_word(image); count > 0; count--) {
        const char *routine = tg_take_text(image);
        tg_bytes object = tg_take_bytes(image);
        TG_PUSH(scratch, parts, (tg_part){routine, {object.at, object.size}});
    }
    return parts;
}

static void put_globals(tg_words *image, tg_globals globals, const tg_externals *externals)
{
    tg_put_word(image, globals.count);
    TG_EACH (global, globals) {
        const tg_external *external = tg_map_get(&externals->by_address, global->bytes);
        tg_put_text(image, global->name);
        tg_put_word(image, external ? external->number : OWN_BYTES);
        if (!external)
            tg_put_bytes(image, global->bytes, global->size);
    }
}

/* Takes the caller's reference. */
static void *hold(tg_executable *executable, tg_ir *ir, tg_blob *blob)
{
    tg_blob_defer(&ir->arena, blob);
    TG_PUSH(&ir->arena, executable->constants, blob);
    return blob->bytes;
}

static const void *take_address(tg_word_reader *image, tg_executable *executable, tg_ir *ir,
                                const tg_externals *externals)
{
    int64_t number = tg_take_word(image);
    if (number == OWN_BYTES) {
        tg_bytes own = tg_take_bytes(image);
        return memcpy(hold(executable, ir, tg_blob_new(own.size)), own.at, own.size);
    }
    const tg_external *external = externals->list.at[number];
    if (external->blob)
        hold(executable, ir, tg_blob_retain(external->blob));
    return external->address;
}

static tg_globals take_globals(tg_word_reader *image, tg_executable *executable, tg_ir *ir,
                               tg_arena *scratch, const tg_externals *externals)
{
    tg_globals globals = {};
    for (int64_t count = tg_take_word(image); count > 0; count--) {
        const char *name = tg_take_text(image);
        TG_PUSH(scratch, globals,
                (tg_global){name, take_address(image, executable, ir, externals)});
    }
    return globals;
}

tg_bytes tg_image_of(tg_arena *arena, const tg_ir *ir, const tg_target *target,
                     const tg_driver *driver, const tg_externals *externals)
{
    tg_words image = {arena};
    put_sizes(&image, ir, driver);
    put_messages(&image, driver->faults.messages);
    put_parts(&image, tg_emit_parts(arena, target, &driver->unit, tg_core_count()));
    put_globals(&image, driver->unit.globals, externals);
    return tg_bytes_of_words(&image);
}

void tg_load_image(tg_executable *executable, tg_ir *ir, tg_arena *scratch, tg_bytes image,
                   const tg_externals *externals)
{
    tg_word_reader reader = {image.at};
    take_sizes(&reader, ir, executable);
    executable->fault_messages = take_messages(&reader, &ir->arena);
    tg_parts parts = take_parts(&reader, scratch);
    tg_jit *jit = tg_jit_load(parts, take_globals(&reader, executable, ir, scratch, externals));
    tg_arena_defer(&ir->arena, free_jit, jit);
    executable->entry = (tg_driver_entry *)tg_jit_find(jit, TG_DRIVER_ENTRY);
}
