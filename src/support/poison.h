/* Tells AddressSanitizer which bytes of a larger allocation must not be touched. In any other
 * build these do nothing. */
#ifndef TG_SUPPORT_POISON_H
#define TG_SUPPORT_POISON_H

/* GCC and Clang each have their own way to say that it is on. */
#ifdef __SANITIZE_ADDRESS__
#define TG_ADDRESS_SANITIZER
#elif defined(__has_feature)
#if __has_feature(address_sanitizer)
#define TG_ADDRESS_SANITIZER
#endif
#endif

#ifdef TG_ADDRESS_SANITIZER
#include <sanitizer/asan_interface.h>
#define TG_RED_ZONE 32
#define TG_POISON(bytes, size) __asan_poison_memory_region(bytes, size)
#define TG_UNPOISON(bytes, size) __asan_unpoison_memory_region(bytes, size)
#else
#define TG_RED_ZONE 0
#define TG_POISON(bytes, size) ((void)0)
#define TG_UNPOISON(bytes, size) ((void)0)
#endif

#endif
