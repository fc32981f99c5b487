/* Your own C functions as operations of the graph. Compiled code calls them directly, on any of
 * its threads. An object file calls them by name, and leaves those names to the linker. */
#ifndef TGRAPH_FOREIGN_H
#define TGRAPH_FOREIGN_H

#include "tgraph/graph.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef void (*tg_c_address)(void);

/** Running in this process needs the address, and an object file needs the name: a C identifier
 *  of up to 127 characters. Whichever is missing gives TG_ERR_ARG when it is needed. */
typedef struct {
    tg_c_address address;
    const char *name;
} tg_c_function;

/** A function with both, as an initializer. */
#define TG_C_FUNCTION(function) {(tg_c_address)(function), #function}

/** Gives the address for a name that IR text loaded after this may call. Text can call no other
 *  function of this process. */
TG_API tg_status tg_provide_function(tg_graph *g, tg_c_function function);

/** A pure function of one or two numbers. The order and count of its calls are unspecified. */
typedef struct {
    tg_dtype dtype; /**< TG_F32 if it takes and returns float, TG_F64 if double. */
    tg_c_function function;
    tg_c_function derivatives[2]; /**< By each argument, with the same signature. Optional. */
} tg_c_kernel;

/** kernel(x), kernel(a, b) and kernel(x, scalar) on each element. The operands broadcast, and must
 *  promote to the kernel's dtype. */
TG_API TG_NODISCARD tg_tensor *tg_apply_c(tg_tensor *x, const tg_c_kernel *kernel);
TG_API TG_NODISCARD tg_tensor *tg_apply_c_binary(tg_tensor *a, tg_tensor *b,
                                                 const tg_c_kernel *kernel);
TG_API TG_NODISCARD tg_tensor *tg_apply_c_scalar(tg_tensor *x, double scalar,
                                                 const tg_c_kernel *kernel);

/** The same in place, as in in_place.h. */
TG_API tg_tensor *tg_apply_c_(tg_tensor *x, const tg_c_kernel *kernel);
TG_API tg_tensor *tg_apply_c_binary_(tg_tensor *x, tg_tensor *other, const tg_c_kernel *kernel);
TG_API tg_tensor *tg_apply_c_scalar_(tg_tensor *x, double scalar, const tg_c_kernel *kernel);

typedef enum {
    TG_PASS_VALUE,  /**< `tensor`, of rank 0, as a bool, integer, float or double. */
    TG_PASS_INPUT,  /**< A pointer to the dense, row-major elements of `tensor`, to read. */
    TG_PASS_OUTPUT, /**< A pointer to a result of `dtype` and `shape`, all of it to be written. */
    TG_PASS_RETURN, /**< The returned scalar, a result of `dtype`. It comes last, if at all. */
} tg_passing;

typedef struct {
    tg_passing passing;
    tg_dtype dtype;
    tg_tensor *tensor; /**< The call sets this for a result, to NULL on failure. */
    tg_shape shape;
} tg_c_argument;

/** Calls a function whose signature is spelled by up to 16 `arguments`.
 *
 *  A `pure` call may be merged with an equal one, dropped, or made once while compiling. Other
 *  calls are made in the order that they were recorded, once for each run or step of a loop,
 *  whenever a result of that call or of a later impure one is needed. After TG_ERR_RANGE, lazy
 *  calls whose arguments may be the cause are made only if their own results are needed. */
TG_API tg_status tg_call_c(tg_graph *g, tg_c_function function, tg_c_argument *arguments, int count,
                           bool pure);

#ifdef __cplusplus
}
#endif

#endif
