#include "support/build_id.h"

#include "support/fork.h"
#include "support/numbers.h"

#include <link.h>
#include <string.h>

typedef struct {
    uintptr_t address;
    tg_bytes id;
} search;

static tg_bytes find_in_notes(const char *notes, const ElfW(Phdr) * segment)
{
    int64_t alignment = tg_greater((int64_t)segment->p_align, 4);
    for (int64_t at = 0; at + sizeof(ElfW(Nhdr)) <= segment->p_memsz;) {
        const ElfW(Nhdr) *note = (const void *)(notes + at);
        int64_t contents = tg_round_up(at + (int64_t)sizeof *note + note->n_namesz, alignment);
        if (note->n_type == NT_GNU_BUILD_ID && note->n_namesz == sizeof ELF_NOTE_GNU &&
            !memcmp(note + 1, ELF_NOTE_GNU, sizeof ELF_NOTE_GNU))
            return (tg_bytes){notes + contents, note->n_descsz};
        at = tg_round_up(contents + note->n_descsz, alignment);
    }
    return (tg_bytes){};
}

static int look_in_file(struct dl_phdr_info *file, size_t size, void *data)
{
    (void)size;
    search *s = data;
    bool holds_address = false;
    for (int i = 0; i < file->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &file->dlpi_phdr[i];
        holds_address |= segment->p_type == PT_LOAD &&
                         s->address - (file->dlpi_addr + segment->p_vaddr) < segment->p_memsz;
    }
    for (int i = 0; holds_address && i < file->dlpi_phnum && !s->id.size; i++) {
        const ElfW(Phdr) *segment = &file->dlpi_phdr[i];
        if (segment->p_type == PT_NOTE)
            /* NOLINTNEXTLINE(performance-no-int-to-ptr): the loader gives addresses as integers */
            s->id = find_in_notes((const char *)(file->dlpi_addr + segment->p_vaddr), segment);
    }
    return holds_address;
}

tg_bytes tg_build_id(const void *address)
{
    search s = {(uintptr_t)address};
    tg_delay_forks(); /* the C library does not release its lock in a child */
    dl_iterate_phdr(look_in_file, &s);
    tg_allow_forks();
    return s.id;
}
