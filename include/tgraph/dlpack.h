/* Sharing memory with NumPy, PyTorch and the other libraries that speak DLPack.
 *
 * The structs are those of DLPack's own header, which only code that looks inside them needs. The
 * "legacy" calls are for the struct from before DLPack 1.0, which has no version and no flags. */
#ifndef TGRAPH_DLPACK_H
#define TGRAPH_DLPACK_H

#include "tgraph/program.h"

#ifdef __cplusplus
extern "C" {
#endif

struct DLManagedTensor;
struct DLManagedTensorVersioned;

typedef struct {
    bool constant; /**< Gives a tensor as tg_constant does, not as tg_from_data does. */
} tg_dlpack_options;

/** A tensor that borrows the memory of `managed`, with any strides, as tg_import does.
 *
 *  Takes `managed` over: its deleter is called once, when nothing needs the memory any more, or at
 *  once on failure. Until then the elements must not change. tgraph never writes to them.
 *  TG_ERR_UNSUPPORTED for another device, dtype or major version. */
TG_API TG_NODISCARD tg_tensor *tg_from_dlpack(tg_graph *g, struct DLManagedTensorVersioned *managed,
                                              const tg_dlpack_options *options);
TG_API TG_NODISCARD tg_tensor *tg_from_legacy_dlpack(tg_graph *g, struct DLManagedTensor *managed,
                                                     const tg_dlpack_options *options);

/** Realizes `x` and shares its elements, dense and row-major, or gives NULL on failure.
 *
 *  They are read-only, and keep their values whatever becomes of `x` and its graph, until the
 *  deleter is called, which any thread may do. Memory that tg_import borrowed stays borrowed for
 *  that long. */
TG_API TG_NODISCARD struct DLManagedTensorVersioned *tg_to_dlpack(tg_tensor *x);
TG_API TG_NODISCARD struct DLManagedTensor *tg_to_legacy_dlpack(tg_tensor *x);

typedef enum { TG_ACCESS_READ, TG_ACCESS_WRITE } tg_access;

/** Points `buffer` at the memory of `managed`, for a program to read as an input, or to write as an
 *  output or state. `managed` stays yours. Besides the failures of tg_from_dlpack, TG_ERR_ARG if it
 *  is not dense and row-major, or is read-only but to be written. */
TG_API TG_NODISCARD tg_status tg_buffer_from_dlpack(tg_buffer *buffer,
                                                    const struct DLManagedTensorVersioned *managed,
                                                    tg_access access, tg_error *error);

#ifdef __cplusplus
}
#endif

#endif
