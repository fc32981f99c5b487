/* The binary layout of DLPack 1.x. It is spelled out here because the header that Debian 12 has
 * lacks the versioned struct and bools. */
#ifndef TG_FORMATS_DLPACK_LAYOUT_H
#define TG_FORMATS_DLPACK_LAYOUT_H

#include <stdint.h>

enum { DL_MAJOR_VERSION = 1, DL_FLAG_READ_ONLY = 1 };

/* The devices whose memory a CPU reads without waiting for a stream. */
enum { DL_CPU = 1, DL_CUDA_HOST = 3, DL_ROCM_HOST = 11 };

enum { DL_INT = 0, DL_UINT = 1, DL_FLOAT = 2, DL_BFLOAT = 4, DL_COMPLEX = 5, DL_BOOL = 6 };

typedef struct {
    void *data;
    int32_t device_type, device_id;
    int32_t rank;
    uint8_t type_code, bits;
    uint16_t lanes;
    int64_t *shape;
    int64_t *strides; /* in elements; NULL if dense and row-major */
    uint64_t byte_offset;
} dl_tensor;

struct DLManagedTensor {
    dl_tensor tensor;
    void *context;
    void (*deleter)(struct DLManagedTensor *self);
};

/* Another major version keeps only the fields up to the deleter. */
struct DLManagedTensorVersioned {
    uint32_t major_version, minor_version;
    void *context;
    void (*deleter)(struct DLManagedTensorVersioned *self);
    uint64_t flags;
    dl_tensor tensor;
};

#endif
