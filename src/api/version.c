#include "tgraph/version.h"

#define DIGITS(number) #number
#define DOTTED(major, minor, patch) DIGITS(major) "." DIGITS(minor) "." DIGITS(patch)

const char *tg_version(void)
{
    return DOTTED(TG_VERSION_MAJOR, TG_VERSION_MINOR, TG_VERSION_PATCH);
}
