#include "support/entropy.h"

#include "support/error.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

uint64_t tg_entropy(void)
{
    uint64_t bits = 0;
    if (getentropy(&bits, sizeof bits))
        tg_fail(TG_ERR_IO, "cannot draw a random key: %s", strerror(errno));
    return bits;
}
