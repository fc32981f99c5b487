#include "support/pages.h"

#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

enum { SMALLEST_DISCARDED = 128 << 10 }; /* where glibc starts to map blocks */

void tg_discard_pages(void *bytes, size_t size)
{
    if (size < SMALLEST_DISCARDED)
        return;
    size_t page = (size_t)sysconf(_SC_PAGESIZE), lead = -(uintptr_t)bytes % page;
    if (size > lead)
        (void)madvise((char *)bytes + lead, (size - lead) / page * page, MADV_DONTNEED);
}
