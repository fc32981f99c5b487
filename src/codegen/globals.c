#include "codegen/globals.h"

#include "support/numbers.h"

#include <assert.h>
#include <elf.h>
#include <string.h>

enum { ALIGNMENT = 64 };

/* Code reaches data by signed offsets of 32 bits, and needs some of that range for itself. */
static const int64_t LARGEST_TOTAL = (INT64_C(2048) - 128) << 20;

/* LLVM writes no bytes for a section of the first name, and linkers sort by the second. */
static const char RESERVED[] = ".bss.ro.tgraph", FILLED[] = ".rodata.tgraph";
static_assert(sizeof RESERVED == sizeof FILLED, "the section is renamed in place");

static int64_t room_for(const tg_global *global)
{
    return tg_round_up(tg_greater((int64_t)global->size, 1), ALIGNMENT);
}

static int64_t total_room(const tg_unit *unit)
{
    int64_t total = 0;
    TG_EACH (global, unit->globals)
        total += room_for(global);
    return total;
}

void tg_reserve_globals(tg_emitter *e, const tg_unit *unit)
{
    int64_t total = total_room(unit);
    if (total > LARGEST_TOTAL)
        tg_fail(TG_ERR_UNSUPPORTED,
                "%lld MiB of constants are more than the %lld MiB that an object file holds",
                (long long)tg_ceil_div(total, 1 << 20), (long long)(LARGEST_TOTAL >> 20));

    TG_EACH (global, unit->globals) {
        LLVMTypeRef type =
            LLVMArrayType2(LLVMInt8TypeInContext(e->context), (uint64_t)room_for(global));
        /* Not marked constant, or LLVM could fold loads from it into zeros. */
        tg_value room = LLVMAddGlobal(e->module, type, global->name);
        LLVMSetInitializer(room, LLVMConstNull(type));
        LLVMSetLinkage(room, LLVMInternalLinkage);
        LLVMSetAlignment(room, ALIGNMENT);
        LLVMSetSection(room, RESERVED);
    }
}

static void claim_section(char *file, int64_t start, int64_t size)
{
    const Elf64_Ehdr *header = (const void *)file;
    Elf64_Shdr *sections = (void *)(file + header->e_shoff);
    char *names = file + sections[header->e_shstrndx].sh_offset;
    for (Elf64_Shdr *section = sections; section < sections + header->e_shnum; section++) {
        if (strcmp(names + section->sh_name, RESERVED) != 0 || section->sh_size != (uint64_t)size)
            continue;
        memcpy(names + section->sh_name, FILLED, sizeof FILLED);
        section->sh_type = SHT_PROGBITS;
        section->sh_flags = SHF_ALLOC;
        section->sh_offset = (uint64_t)start;
        return;
    }
    tg_fail(TG_ERR_INTERNAL, "LLVM did not reserve room for the constants");
}

tg_code tg_append_globals(tg_arena *arena, tg_code object, const tg_unit *unit)
{
    int64_t start = tg_round_up((int64_t)object.size, ALIGNMENT), size = total_room(unit);
    char *file = tg_alloc(arena, (size_t)(start + size), 1);
    memcpy(file, object.bytes, object.size);
    claim_section(file, start, size);

    /* LLVM lays globals out in the order of the module. */
    char *next = file + start;
    TG_EACH (global, unit->globals) {
        if (global->size)
            memcpy(next, global->bytes, global->size);
        next += room_for(global);
    }
    return (tg_code){file, (size_t)(start + size)};
}
