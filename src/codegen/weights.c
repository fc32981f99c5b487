#include "codegen/weights.h"

#include "support/blob.h"
#include "support/numbers.h"

#include <assert.h>
#include <elf.h>
#include <string.h>

/* Code reaches data by signed offsets of 32 bits, and needs some of that range for itself. */
static const int64_t LARGEST_SIZE = (INT64_C(2048) - 128) << 20;

/* LLVM writes no bytes for a section of the first name, and linkers sort by the second, which takes
 * its place and so is as long. */
typedef struct {
    const char *symbol, *reserved, *filled;
} placement;

static const placement weights_place = {TG_WEIGHTS, ".bss.ro.tgraph", ".rodata.tgraph"};

/* Linux maps a whole huge page of a file for one byte of it, if the addresses are aligned as the
 * offsets are. That suits weights, but would count all of a table as used for a few rows. On x86-64
 * the GNU linker puts this section after the zeroed data, where the two are out of step. */
static const placement tables_place = {TG_TABLES, ".bss.lro.tgraph", ".lrodata.tgraph"};

static bool is_appended(const tg_target *target, tg_pieces weights)
{
    return tg_format_of(target) == TG_ELF && tg_pieces_size(weights);
}

static void add_block(tg_emitter *e, const placement *place, tg_pieces weights)
{
    int64_t size = tg_pieces_size(weights);
    if (is_appended(e->target, weights)) {
        LLVMTypeRef type = LLVMArrayType2(LLVMInt8TypeInContext(e->context), (uint64_t)size);
        tg_value room = tg_llvm_table(e, place->symbol, LLVMConstNull(type));
        LLVMSetGlobalConstant(room, false); /* or LLVM could fold loads from it into zeros */
        LLVMSetSection(room, place->reserved);
        return;
    }
    tg_value *parts = TG_NEW(e->arena, tg_value, weights.count);
    for (int i = 0; i < weights.count; i++)
        parts[i] =
            LLVMConstStringInContext2(e->context, weights.at[i].at, weights.at[i].size, true);
    tg_llvm_table(e, place->symbol,
                  LLVMConstStructInContext(e->context, parts, (unsigned)weights.count, true));
}

void tg_add_weights(tg_emitter *e, tg_object_data data)
{
    int64_t size = tg_pieces_size(data.weights) + tg_pieces_size(data.tables);
    if (size > LARGEST_SIZE)
        tg_fail(TG_ERR_UNSUPPORTED,
                "%lld MiB of weights are more than the %lld MiB that an object holds: ask for a "
                "separate file of weights",
                (long long)tg_ceil_div(size, 1 << 20), (long long)(LARGEST_SIZE >> 20));
    add_block(e, &weights_place, data.weights);
    if (data.tables.count)
        add_block(e, &tables_place, data.tables);
}

static void claim_section(char *file, const placement *place, int64_t start)
{
    const Elf64_Ehdr *header = (const void *)file;
    Elf64_Shdr *sections = (void *)(file + header->e_shoff);
    char *names = file + sections[header->e_shstrndx].sh_offset;
    for (Elf64_Shdr *section = sections; section < sections + header->e_shnum; section++) {
        if (strcmp(names + section->sh_name, place->reserved) != 0)
            continue;
        assert(strlen(place->filled) == strlen(place->reserved));
        memcpy(names + section->sh_name, place->filled, strlen(place->filled) + 1);
        section->sh_type = SHT_PROGBITS;
        section->sh_flags = SHF_ALLOC;
        section->sh_offset = (uint64_t)start;
        return;
    }
    tg_fail(TG_ERR_INTERNAL, "LLVM did not reserve room for the weights");
}

static void append_block(tg_arena *arena, tg_pieces *file, char *code, const placement *place,
                         tg_pieces weights)
{
    claim_section(code, place, tg_pieces_align(arena, file, tg_pieces_size(*file), TG_ALIGNMENT));
    TG_EACH (piece, weights)
        TG_PUSH(arena, *file, *piece);
}

tg_pieces tg_complete_object(tg_arena *arena, const tg_target *target, tg_code object,
                             tg_object_data data)
{
    tg_pieces file = {};
    if (tg_format_of(target) != TG_ELF) {
        TG_PUSH(arena, file, (tg_bytes){object.bytes, object.size});
        return file;
    }
    char *code = tg_arena_copy(arena, object.bytes, object.size);
    TG_PUSH(arena, file, (tg_bytes){code, object.size});
    if (is_appended(target, data.weights))
        append_block(arena, &file, code, &weights_place, data.weights);
    if (is_appended(target, data.tables))
        append_block(arena, &file, code, &tables_place, data.tables);
    return file;
}
