/* What the pool needs of the processor. The C library has the floating-point mode only in libm,
 * which programs that link an object do without. */
#ifndef TG_RUNTIME_PROCESSOR_H
#define TG_RUNTIME_PROCESSOR_H

#include <stdint.h>

#if defined(__x86_64__)

static inline void tg_relax(void)
{
    __builtin_ia32_pause();
}

/* Rounding, traps and the treatment of denormals. */
static inline uint64_t tg_float_mode(void)
{
    enum { RAISED_EXCEPTIONS = 0x3f };
    return __builtin_ia32_stmxcsr() & ~(unsigned)RAISED_EXCEPTIONS;
}

static inline void tg_set_float_mode(uint64_t mode)
{
    __builtin_ia32_ldmxcsr((unsigned)mode);
}

#elif defined(__aarch64__)

static inline void tg_relax(void)
{
    __asm__ volatile("isb");
}

static inline uint64_t tg_float_mode(void)
{
    uint64_t mode;
    __asm__ volatile("mrs %0, fpcr" : "=r"(mode));
    return mode;
}

static inline void tg_set_float_mode(uint64_t mode)
{
    __asm__ volatile("msr fpcr, %0" : : "r"(mode));
}

#else
#error "tgraph runs on x86-64 and AArch64"
#endif

#endif
