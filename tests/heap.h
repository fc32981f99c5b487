/* How much memory malloc has handed out. A sanitizer has an allocator of its own, and knows. */
#ifndef TG_TESTS_HEAP_H
#define TG_TESTS_HEAP_H

#include "support/sanitizers.h"

#include <malloc.h>

#define HAS_SANITIZED_HEAP (TG_HAS_ADDRESS_SANITIZER || TG_HAS_THREAD_SANITIZER)
#if HAS_SANITIZED_HEAP
#include <sanitizer/allocator_interface.h>
#endif

static inline size_t heap_bytes(void)
{
#if HAS_SANITIZED_HEAP
    return __sanitizer_get_current_allocated_bytes();
#else
    struct mallinfo2 heap = mallinfo2();
    return heap.uordblks + heap.hblkhd;
#endif
}

/* The most that the heap has grown since the first call. */
static inline size_t heap_growth(void)
{
    static size_t first, most;
    size_t now = heap_bytes();
    first = first ? first : now;
    most = now > most ? now : most;
    return most - first;
}

#endif
