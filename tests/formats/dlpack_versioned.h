/* DLPack's own header, and what version 1.0 added if that header is older. */
#ifndef TG_TESTS_FORMATS_DLPACK_VERSIONED_H
#define TG_TESTS_FORMATS_DLPACK_VERSIONED_H

#include <dlpack/dlpack.h>

#ifndef DLPACK_MAJOR_VERSION
enum { kDLBool = 6, DLPACK_FLAG_BITMASK_READ_ONLY = 1 };

typedef struct DLManagedTensorVersioned {
    struct {
        uint32_t major, minor;
    } version;
    void *manager_ctx;
    void (*deleter)(struct DLManagedTensorVersioned *self);
    uint64_t flags;
    DLTensor dl_tensor;
} DLManagedTensorVersioned;
#endif

#endif
