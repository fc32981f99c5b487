/* Telling users what a file is, when it is not what they took it for. */
#ifndef TG_FORMATS_IDENTIFY_H
#define TG_FORMATS_IDENTIFY_H

#include "support/reader.h"

/* Fails with TG_ERR_FORMAT. `expected` is such as "an ONNX model". */
[[noreturn]] void tg_refuse_file(const void *bytes, size_t size, const char *expected);
[[noreturn]] void tg_refuse_reader(const tg_reader *file, const char *expected);

#endif
