/* Which sanitizer this build has, and how to tell AddressSanitizer that some bytes of a larger
 * allocation must not be touched. */
#ifndef TG_SUPPORT_SANITIZERS_H
#define TG_SUPPORT_SANITIZERS_H

#ifdef __SANITIZE_THREAD__
#define TG_HAS_THREAD_SANITIZER 1
#else
#define TG_HAS_THREAD_SANITIZER 0
#endif

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#define TG_HAS_ADDRESS_SANITIZER 1
#define TG_RED_ZONE 32
#define TG_POISON(bytes, size) __asan_poison_memory_region(bytes, size)
#define TG_UNPOISON(bytes, size) __asan_unpoison_memory_region(bytes, size)
#else
#define TG_HAS_ADDRESS_SANITIZER 0
#define TG_RED_ZONE 0
#define TG_POISON(bytes, size) ((void)0)
#define TG_UNPOISON(bytes, size) ((void)0)
#endif

#endif
