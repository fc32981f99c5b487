/* The files of other tools: ONNX models, and arrays from NumPy and ONNX. */
#ifndef TGRAPH_FORMATS_H
#define TGRAPH_FORMATS_H

#include "tgraph/program.h"

#ifdef __cplusplus
extern "C" {
#endif

/* ONNX models */

/** What is known of one input of a model, beyond what the model says. */
typedef struct {
    const char *name;
    /** Its dtype and shape. `data` may be NULL. If it is not, the graph is specialized to these
     *  elements, which may then decide shapes, axes and branches: give each run the same. */
    tg_buffer buffer;
    /** If not NULL, the model reads this tensor of the graph, and `buffer` is not used. The graph
     *  then gets no input of that name, and the dynamic axes take the tensor's lengths. */
    tg_tensor *tensor;
} tg_onnx_known_input;

typedef struct {
    const tg_dimension *dimensions; /**< Lengths or bounds for some of the dynamic axes. */
    int dimension_count;
    const tg_onnx_known_input *inputs; /**< Inputs to specialize on, or to feed. */
    int input_count;
    /** The key of the model's random operators, such as an input of the graph. Without one, each
     *  run of a program or an object draws new numbers, except in operators that have a seed. */
    tg_tensor *random_key;
    /** Maps the files of external data, as `map` of tg_file_options does, and on its terms. */
    bool map_external_data;
} tg_onnx_options;

/** Adds the inputs and outputs of a model to `g`, under the model's names.
 *
 *  A dynamic axis becomes the symbol of its name, or INPUT_AXIS if it has none. Weights become
 *  constants, and no file is needed afterwards. TG_ERR_UNSUPPORTED lists every operator that is
 *  missing, TG_ERR_FORMAT tells of a damaged file, and TG_ERR_IO of one that changed while it was
 *  read. After a failure `g` may hold some of the inputs. */
TG_API tg_status tg_load_onnx_file(tg_graph *g, const char *path, const tg_onnx_options *options);

/** The same from memory, which is not needed afterwards. Refuses a model with external data. */
TG_API tg_status tg_load_onnx(tg_graph *g, const void *bytes, size_t size,
                              const tg_onnx_options *options);

/* Tensors in files. A tensor does not depend on its file once it is made. A file that was saved is
 * on the disk when the call returns. The graph keeps any error. */

typedef struct {
    bool constant; /**< Gives tensors as tg_constant does, not as tg_from_data does. */
    /** Borrows the pages of a safetensors file, which processes then share. Do not write into the
     *  file while its tensors or their programs live; saving over it is safe, since that replaces
     *  it. Bools, and elements that the file misaligns, are copied. */
    bool map;
} tg_file_options;

/** An open safetensors file. Like a tensor, it belongs to the innermost scope or else its graph. */
typedef struct tg_safetensors tg_safetensors;

/** Opens a file and checks its whole table. TG_ERR_FORMAT tells of a damaged one. */
TG_API TG_NODISCARD tg_safetensors *tg_open_safetensors(tg_graph *g, const char *path,
                                                        const tg_file_options *options);

/** Closes the file ahead of its scope, and frees its names and metadata. Its tensors stay valid.
 *  Accepts NULL. */
TG_API void tg_close_safetensors(tg_safetensors *file);

/** Tensors are numbered in the order of their data. A bad index has the name NULL. */
TG_API int tg_safetensors_count(const tg_safetensors *file);
TG_API const char *tg_safetensors_name(const tg_safetensors *file, int index);

/** The text that the file's metadata has for `key`, or NULL. */
TG_API const char *tg_safetensors_metadata(const tg_safetensors *file, const char *key);

/** Reads the tensor of that name into the innermost scope. TG_ERR_ARG if there is none,
 *  TG_ERR_UNSUPPORTED if tgraph lacks its dtype, as it does the 8-bit floats, and TG_ERR_IO if the
 *  file was written into since it was opened. */
TG_API TG_NODISCARD tg_tensor *tg_safetensors_tensor(const tg_safetensors *file, const char *name);

/** Realizes the tensors and writes them under their names, which must be distinct and UTF-8. The
 *  file appears whole or not at all. The format lacks c128, so that is TG_ERR_DTYPE. */
TG_API tg_status tg_save_safetensors(tg_graph *g, const char *path, const char *const *names,
                                     tg_tensor *const *tensors, int count);

/** A NumPy file as a tensor, and back, as for buffers below. */
TG_API TG_NODISCARD tg_tensor *tg_load_npy(tg_graph *g, const char *path,
                                           const tg_file_options *options);
TG_API tg_status tg_save_npy(tg_tensor *x, const char *path);

/* Buffers. On failure these calls fill `error`, which may be NULL, and change nothing else. */

/** Points `data` at uninitialized memory for the buffer's dtype and shape. It is aligned to 64
 *  bytes, on which kernels run fastest. Release it with free(). */
TG_API TG_NODISCARD tg_status tg_buffer_allocate(tg_buffer *buffer, tg_error *error);

/** Reads a NumPy file of any version, order and byte order, into memory as above. */
TG_API TG_NODISCARD tg_status tg_buffer_load_npy(tg_buffer *buffer, const char *path,
                                                 tg_error *error);

/** The same for a serialized ONNX TensorProto, such as the .pb files of ONNX's test data. */
TG_API TG_NODISCARD tg_status tg_buffer_load_onnx(tg_buffer *buffer, const char *path,
                                                  tg_error *error);

/** Writes a NumPy file, whole or not at all. NumPy lacks bf16, so that becomes f32. */
TG_API TG_NODISCARD tg_status tg_buffer_save_npy(const tg_buffer *buffer, const char *path,
                                                 tg_error *error);

#ifdef __cplusplus
}
#endif

#endif
