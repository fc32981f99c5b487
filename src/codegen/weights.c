#include "codegen/weights.h"

#include "support/blob.h"
#include "support/numbers.h"

#include <assert.h>
#include <elf.h>
#include <string.h>

/* Code reaches data by signed offsets of 32 bits, and needs some of that range for itself. */
static const int64_t LARGEST_SIZE = (INT64_C(2048) - 128) << 20;

/* LLVM writes no bytes for a section of the first name, and linkers sort by the second. */
static const char RESERVED[] = ".bss.ro.tgraph", FILLED[] = ".rodata.tgraph";
static_assert(sizeof RESERVED == sizeof FILLED, "the section is renamed in place");

static bool is_appended(const tg_target *target, tg_pieces weights)
{
    return tg_format_of(target) == TG_ELF && tg_pieces_size(weights);
}

void tg_add_weights(tg_emitter *e, tg_pieces weights)
{
    int64_t size = tg_pieces_size(weights);
    if (size > LARGEST_SIZE)
        tg_fail(TG_ERR_UNSUPPORTED,
                "%lld MiB of weights are more than the %lld MiB that an object holds: ask for a "
                "separate file of weights",
                (long long)tg_ceil_div(size, 1 << 20), (long long)(LARGEST_SIZE >> 20));
    if (is_appended(e->target, weights)) {
        LLVMTypeRef type = LLVMArrayType2(LLVMInt8TypeInContext(e->context), (uint64_t)size);
        tg_value room = tg_llvm_table(e, TG_WEIGHTS, LLVMConstNull(type));
        LLVMSetGlobalConstant(room, false); /* or LLVM could fold loads from it into zeros */
        LLVMSetSection(room, RESERVED);
        return;
    }
    tg_value *parts = TG_NEW(e->arena, tg_value, weights.count);
    for (int i = 0; i < weights.count; i++)
        parts[i] =
            LLVMConstStringInContext2(e->context, weights.at[i].at, weights.at[i].size, true);
    tg_llvm_table(e, TG_WEIGHTS,
                  LLVMConstStructInContext(e->context, parts, (unsigned)weights.count, true));
}

static void claim_section(char *file, int64_t start)
{
    const Elf64_Ehdr *header = (const void *)file;
    Elf64_Shdr *sections = (void *)(file + header->e_shoff);
    char *names = file + sections[header->e_shstrndx].sh_offset;
    for (Elf64_Shdr *section = sections; section < sections + header->e_shnum; section++) {
        if (strcmp(names + section->sh_name, RESERVED) != 0)
            continue;
        memcpy(names + section->sh_name, FILLED, sizeof FILLED);
        section->sh_type = SHT_PROGBITS;
        section->sh_flags = SHF_ALLOC;
        section->sh_offset = (uint64_t)start;
        return;
    }
    tg_fail(TG_ERR_INTERNAL, "LLVM did not reserve room for the weights");
}

tg_pieces tg_complete_object(tg_arena *arena, const tg_target *target, tg_code object,
                             tg_pieces weights)
{
    tg_pieces file = {0};
    if (!is_appended(target, weights)) {
        TG_PUSH(arena, file, (tg_bytes){object.bytes, object.size});
        return file;
    }
    char *code = tg_arena_copy(arena, object.bytes, object.size);
    TG_PUSH(arena, file, (tg_bytes){code, object.size});
    claim_section(code, tg_pieces_align(arena, &file, (int64_t)object.size, TG_ALIGNMENT));
    TG_EACH (piece, weights)
        TG_PUSH(arena, file, *piece);
    return file;
}
