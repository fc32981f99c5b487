/* The vocabulary that all of tgraph shares: errors, dtypes, lengths and shapes. */
#ifndef TGRAPH_BASE_H
#define TGRAPH_BASE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define TG_API __attribute__((visibility("default")))
#define TG_NODISCARD __attribute__((warn_unused_result))

#ifdef __cplusplus
extern "C" {
#endif

typedef enum {
    TG_OK,
    TG_ERR_SHAPE,       /**< Ranks or lengths do not fit the operation. */
    TG_ERR_DTYPE,       /**< The operation is not defined on these dtypes. */
    TG_ERR_ARG,         /**< Any other bad argument. */
    TG_ERR_RANGE,       /**< The data holds a bad index, divisor or exponent. */
    TG_ERR_FORMAT,      /**< A file or text is malformed. */
    TG_ERR_UNSUPPORTED, /**< Well-formed input that tgraph does not handle, or past a limit. */
    TG_ERR_IO,          /**< A file could not be read or written. */
    TG_ERR_MEMORY,      /**< An allocation failed. */
    TG_ERR_INTERNAL,    /**< A fault in tgraph or LLVM. */
} tg_status;

/** Why a call failed. The message names the operation, the values and the cause. */
typedef struct {
    tg_status status;
    char message[2048];
} tg_error;

/** Element types. A bool is one byte, and a complex number is its real then its imaginary part. */
typedef enum {
    TG_F32,
    TG_F64,
    TG_F16,
    TG_BF16,
    TG_BOOL,
    TG_I8,
    TG_I16,
    TG_I32,
    TG_I64,
    TG_U8,
    TG_U16,
    TG_U32,
    TG_U64,
    TG_C64,
    TG_C128,
    TG_DTYPE_COUNT
} tg_dtype;

/** The name of a dtype, such as "f32", or NULL if there is no such dtype. */
TG_API const char *tg_dtype_name(tg_dtype dtype);

/** The bytes of one element, or 0 if there is no such dtype. */
TG_API size_t tg_dtype_size(tg_dtype dtype);

/** A length: a plain number, or a handle to an expression over a graph's symbolic dimensions.
 *  Equal expressions have equal handles. C's arithmetic works on plain numbers only. */
typedef int64_t tg_dim;

/** Plain lengths, and the bytes of any tensor, stay below this. */
#define TG_DIM_LIMIT (INT64_C(1) << 60)

#define TG_MAX_RANK 16

/** In a struct of options 0 asks for the default. Where that is another number, TG_ZERO says 0.
 *  TG_EXACTLY(x) is for a setting that may be 0, and evaluates `x` twice. */
#define TG_ZERO 1e-300
#define TG_EXACTLY(x) ((x) == 0 ? TG_ZERO : (x))

/** A short list of integers, passed by value. */
typedef struct {
    int count;
    int64_t at[TG_MAX_RANK];
} tg_ints;

typedef tg_ints tg_shape; /**< One tg_dim an axis. */
typedef tg_ints tg_axes;  /**< Axis numbers. In the API, negative ones count from the end. */

/** Hears of long work, on the thread that asked for it: of the `total` steps of `activity`, `done`
 *  are over. `report` may be NULL, and must not call tgraph. */
typedef struct {
    void (*report)(void *context, const char *activity, int done, int total);
    void *context;
} tg_progress;

#ifdef __cplusplus
}
extern "C++" {
template <typename... Items> inline tg_ints tg_ints_of(Items... items)
{
    return tg_ints{sizeof...(items), {static_cast<int64_t>(items)...}};
}
}
#define TG_INTS(...) tg_ints_of(__VA_ARGS__)
#define TG_NO_INTS tg_ints_of()
#else
#define TG_INTS(...) ((tg_ints){sizeof((int64_t[]){__VA_ARGS__}) / sizeof(int64_t), {__VA_ARGS__}})
#define TG_NO_INTS ((tg_ints){0, {0}})
#endif

#define TG_SHAPE(...) TG_INTS(__VA_ARGS__)
#define TG_AXES(...) TG_INTS(__VA_ARGS__)
#define TG_SCALAR_SHAPE TG_NO_INTS

#endif
