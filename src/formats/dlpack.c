#include "tgraph/dlpack.h"

#include "api/arrange.h"
#include "api/handle.h"
#include "api/realize.h"
#include "formats/dlpack_layout.h"
#include "tgraph/tensor.h"

#include <inttypes.h>
#include <stdckdint.h>
#include <stdlib.h>
#include <string.h>

static const uint8_t type_codes[TG_DTYPE_COUNT] = {
    [TG_F16] = DL_FLOAT, [TG_F32] = DL_FLOAT,   [TG_F64] = DL_FLOAT,    [TG_BF16] = DL_BFLOAT,
    [TG_I8] = DL_INT,    [TG_I16] = DL_INT,     [TG_I32] = DL_INT,      [TG_I64] = DL_INT,
    [TG_U8] = DL_UINT,   [TG_U16] = DL_UINT,    [TG_U32] = DL_UINT,     [TG_U64] = DL_UINT,
    [TG_BOOL] = DL_BOOL, [TG_C64] = DL_COMPLEX, [TG_C128] = DL_COMPLEX,
};

static uint8_t bits_of(tg_dtype dtype)
{
    return (uint8_t)(8 * tg_dtype_size(dtype));
}

/* Import */

typedef struct {
    struct DLManagedTensor *legacy; /* at most one of these two */
    struct DLManagedTensorVersioned *versioned;
    tg_access access;

    tg_buffer elements;
    const int64_t *strides;
} offer;

static const dl_tensor *open_managed(const offer *source)
{
    if (source->legacy)
        return &source->legacy->tensor;
    const struct DLManagedTensorVersioned *managed = source->versioned;
    if (!managed)
        tg_fail(TG_ERR_ARG, "the DLPack tensor is NULL");
    if (managed->major_version != DL_MAJOR_VERSION)
        tg_fail(TG_ERR_UNSUPPORTED,
                "the tensor is of DLPack %" PRIu32 ".%" PRIu32 ", but tgraph reads %d.x",
                managed->major_version, managed->minor_version, DL_MAJOR_VERSION);
    if (source->access == TG_ACCESS_WRITE && managed->flags & DL_FLAG_READ_ONLY)
        tg_fail(TG_ERR_ARG, "the tensor is read-only");
    return &managed->tensor;
}

static tg_dtype read_dtype(const dl_tensor *tensor)
{
    for (tg_dtype dtype = 0; dtype < TG_DTYPE_COUNT && tensor->lanes == 1; dtype++)
        if (type_codes[dtype] == tensor->type_code && bits_of(dtype) == tensor->bits)
            return dtype;
    tg_fail(TG_ERR_UNSUPPORTED, "tgraph has no dtype for DLPack's code %d, bits %d, lanes %d",
            tensor->type_code, tensor->bits, tensor->lanes);
}

static tg_shape read_shape(const dl_tensor *tensor)
{
    if (tensor->rank > TG_MAX_RANK)
        tg_fail(TG_ERR_UNSUPPORTED, "the tensor has %d axes, and the limit is %d", tensor->rank,
                TG_MAX_RANK);
    if (tensor->rank < 0 || (tensor->rank && !tensor->shape))
        tg_fail(TG_ERR_ARG, "the tensor has %d axes but no lengths", tensor->rank);
    tg_shape shape = {tensor->rank};
    for (int axis = 0; axis < shape.count; axis++) {
        shape.at[axis] = tensor->shape[axis];
        if (shape.at[axis] < 0 || shape.at[axis] >= TG_DIM_LIMIT)
            tg_fail(TG_ERR_SHAPE, "axis %d has the length %" PRId64, axis, shape.at[axis]);
    }
    return shape;
}

static void read_tensor(void *data)
{
    offer *source = data;
    const dl_tensor *tensor = open_managed(source);
    int device = tensor->device_type;
    if (device != DL_CPU && device != DL_CUDA_HOST && device != DL_ROCM_HOST)
        tg_fail(TG_ERR_UNSUPPORTED,
                "the tensor is on a device of DLPack's type %d; copy it to the CPU first", device);
    source->elements.dtype = read_dtype(tensor);
    source->elements.shape = read_shape(tensor);
    source->elements.data = tensor->data ? (char *)tensor->data + tensor->byte_offset : NULL;
    source->strides = tensor->strides;
}

static void delete_versioned(void *owner)
{
    struct DLManagedTensorVersioned *managed = owner;
    if (managed && managed->deleter)
        managed->deleter(managed);
}

static void delete_legacy(void *owner)
{
    struct DLManagedTensor *managed = owner;
    if (managed && managed->deleter)
        managed->deleter(managed);
}

static tg_tensor *borrow(tg_graph *g, const char *call, offer source,
                         const tg_dlpack_options *options)
{
    /* After a failure here tg_import fails too, and releases the tensor. */
    tg_graph_try(g, call, read_tensor, &source);
    const tg_import_options how = {
        .constant = options && options->constant,
        .strides = source.strides,
        .borrow = true,
        .release = source.legacy ? delete_legacy : delete_versioned,
        .owner = source.legacy ? (void *)source.legacy : (void *)source.versioned,
    };
    return tg_import(g, source.elements.dtype, source.elements.shape, source.elements.data, &how);
}

tg_tensor *tg_from_dlpack(tg_graph *g, struct DLManagedTensorVersioned *managed,
                          const tg_dlpack_options *options)
{
    return borrow(g, "from_dlpack", (offer){.versioned = managed}, options);
}

tg_tensor *tg_from_legacy_dlpack(tg_graph *g, struct DLManagedTensor *managed,
                                 const tg_dlpack_options *options)
{
    return borrow(g, "from_legacy_dlpack", (offer){.legacy = managed}, options);
}

/* Producers give any stride to an axis that is never stepped along. */
static void read_dense_tensor(void *data)
{
    offer *source = data;
    read_tensor(source);
    const tg_shape *shape = &source->elements.shape;
    if (!source->strides || tg_ints_find(shape, 0) >= 0)
        return;
    int64_t dense = 1;
    for (int axis = shape->count - 1; axis >= 0; axis--) {
        if (shape->at[axis] > 1 && source->strides[axis] != dense)
            tg_fail(TG_ERR_ARG,
                    "the tensor is not dense and row-major: axis %d has the stride %" PRId64
                    ", not %" PRId64,
                    axis, source->strides[axis], dense);
        if (ckd_mul(&dense, dense, shape->at[axis]))
            tg_fail(TG_ERR_SHAPE, "the tensor has too many elements");
    }
}

tg_status tg_buffer_from_dlpack(tg_buffer *buffer, const struct DLManagedTensorVersioned *managed,
                                tg_access access, tg_error *error)
{
    if (!buffer)
        return tg_set_error(error, TG_ERR_ARG, "the buffer is NULL");
    offer source = {.versioned = (struct DLManagedTensorVersioned *)managed, .access = access};
    tg_status status = tg_try(error, read_dense_tensor, &source);
    if (!status)
        *buffer = source.elements;
    return status;
}

/* Export */

/* All that a consumer sees. Of the graph it keeps only the blob, which is safe in any thread, and
 * which no write in place reuses while it is shared. */
typedef struct {
    struct DLManagedTensor legacy;
    struct DLManagedTensorVersioned versioned;
    tg_shape shape;
    tg_ints strides;
    tg_blob *blob;
    alignas(TG_LARGEST_ELEMENT) char element[TG_LARGEST_ELEMENT]; /* of a value that has no blob */
} loan;

static void free_loan(loan *shared)
{
    tg_blob_release(shared->blob);
    free(shared);
}

static void free_legacy(struct DLManagedTensor *managed)
{
    free_loan(managed->context);
}

static void free_versioned(struct DLManagedTensorVersioned *managed)
{
    free_loan(managed->context);
}

static loan *share(const char *call, tg_tensor *x)
{
    if (tg_realize_for(call, &x, 1))
        return NULL;
    loan *shared = malloc(sizeof *shared);
    if (!shared) {
        tg_graph_fail(x->graph, TG_ERR_MEMORY, "%s: out of memory", call);
        return NULL;
    }
    const tg_value *value = x->value;
    size_t size = tg_value_size(value);
    shared->shape = value->type->shape;
    shared->strides = tg_dense_strides(&x->graph->ir, &shared->shape);
    shared->blob = value->blob ? tg_blob_retain(value->blob) : NULL;
    void *bytes = value->blob ? value->bytes : memcpy(shared->element, value->bytes, size);

    const dl_tensor tensor = {
        .data = size ? bytes : NULL,
        .device_type = DL_CPU,
        .rank = shared->shape.count,
        .type_code = type_codes[value->type->dtype],
        .bits = bits_of(value->type->dtype),
        .lanes = 1,
        .shape = shared->shape.at,
        .strides = shared->strides.at,
    };
    shared->legacy = (struct DLManagedTensor){tensor, shared, free_legacy};
    shared->versioned = (struct DLManagedTensorVersioned){
        DL_MAJOR_VERSION, 0, shared, free_versioned, DL_FLAG_READ_ONLY, tensor};
    return shared;
}

struct DLManagedTensorVersioned *tg_to_dlpack(tg_tensor *x)
{
    loan *shared = share("to_dlpack", x);
    return shared ? &shared->versioned : NULL;
}

struct DLManagedTensor *tg_to_legacy_dlpack(tg_tensor *x)
{
    loan *shared = share("to_legacy_dlpack", x);
    return shared ? &shared->legacy : NULL;
}
