#ifndef TG_SUPPORT_ENTROPY_H
#define TG_SUPPORT_ENTROPY_H

#include <stdint.h>

/* Unpredictable bits from the system. Failures unwind. */
uint64_t tg_entropy(void);

#endif
