/* Compile a graph once, then run it many times, from many threads, on your own buffers. */
#ifndef TGRAPH_PROGRAM_H
#define TGRAPH_PROGRAM_H

#include "tgraph/graph.h"
#include "tgraph/threads.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct tg_program tg_program;

/** A symbolic dimension and its inclusive bounds. Equal bounds make it a plain number. */
typedef struct {
    const char *name;
    int64_t min, max;
} tg_dimension;

/** What to compile. */
typedef struct {
    const tg_dimension *dimensions; /**< Narrower bounds for some of the graph's dimensions. */
    int dimension_count;
    const char *const *outputs; /**< Which named outputs to compute; by default all. */
    int output_count;
    tg_progress progress; /**< A program keeps it, for tg_program_interpret and tg_program_check. */

    /* For tg_compile. */
    int threads;            /**< The most that a run uses; by default one for each allowed core. */
    const tg_threads *pool; /**< In place of the library's pool. It must outlive the program. */
    bool profile;           /**< Whether tg_program_profile may be called. */

    /* For tg_write_object and tg_dump. */
    const char *target; /**< An LLVM triple; by default this machine's. */
    const char *cpu;    /**< An LLVM CPU name, or "native" for this machine's. An object takes
                             several, with commas between, and by default runs on any CPU. A dump
                             is by default for this machine, or for the baseline of `target`. */

    /* For tg_write_object. */
    const char *weights;  /**< The path of a file for the weights, in place of the object. */
    bool flush_denormals; /**< Runs treat denormal inputs and results as zero. */
} tg_compile_options;

/** Compiles the named outputs of `g` as a function of its named inputs.
 *
 *  The program shares the graph's constants and needs nothing else of it, so either may be freed
 *  first. Returns NULL on failure, and leaves the cause in tg_graph_error. */
TG_API TG_NODISCARD tg_program *tg_compile(tg_graph *g, const tg_compile_options *options);

/** Compiles `g` and frees it, even on failure, when it returns NULL and fills `error`.
 *
 *  Each weight is freed as soon as it is packed, so this takes about half the memory of tg_compile,
 *  then and afterwards. The program cannot be interpreted or checked. */
TG_API TG_NODISCARD tg_program *
tg_graph_into_program(tg_graph *g, const tg_compile_options *options, tg_error *error);

/** Frees a program that is not running. Accepts NULL. */
TG_API void tg_program_free(tg_program *program);

/** An input or output of a program. */
typedef struct {
    const char *name;
    const char *type; /**< Such as "f32[batch,784]". */
    tg_dtype dtype;
    tg_shape shape; /**< -1 where a length is symbolic. */
    int partner;    /**< For a state, the number of the output or input paired with it; else -1. */
} tg_port;

typedef struct {
    const tg_port *inputs, *outputs;
    const tg_dimension *dimensions; /**< Those still symbolic. No bound shows as TG_DIM_LIMIT. */
    int input_count, output_count, dimension_count;
} tg_signature;

/** What a program takes and gives. It lives as long as the program. */
TG_API const tg_signature *tg_program_signature(const tg_program *program);

/** The caller's memory as a dense, row-major tensor, aligned for its dtype. */
typedef struct {
    void *data;
    tg_dtype dtype;
    tg_shape shape;
} tg_buffer;

/** The bytes of a buffer's elements. */
TG_API size_t tg_buffer_bytes(const tg_buffer *buffer);

/* The calls below take one buffer for each input and output, in the signature's order, and work out
 * the symbolic dimensions from the shapes of the inputs. Any number of threads may make them at
 * once. On failure they fill `error`, which may be NULL. */

/** Sets the dtype and shape of each output, and gives the scratch memory that a run would use
 *  unless `workspace_bytes` is NULL. Neither reads nor changes any `data`. A length that depends on
 *  tg_computed_length is given as -1, and memory that depends on one is not counted. */
TG_API TG_NODISCARD tg_status tg_program_infer(tg_program *program, const tg_buffer *inputs,
                                               tg_buffer *outputs, size_t *workspace_bytes,
                                               tg_error *error);

/** Computes the outputs, which must overlap neither each other nor the inputs. The output of a
 *  state is the exception: it goes to the buffer of its input, and its own `data` is that or NULL.
 *
 *  An output with a computed length must have the shape that the run finds for it.
 *  Copies nothing, and allocates only when its workspace is too small, or has long been too large.
 *  A bad index, divisor or exponent in the data gives TG_ERR_RANGE and no outputs. After any
 *  failure the states are as they were. */
TG_API TG_NODISCARD tg_status tg_program_run(tg_program *program, const tg_buffer *inputs,
                                             const tg_buffer *outputs, tg_error *error);

/** Runs a program without being told its outputs, as one with computed lengths in them needs.
 *  Fills `outputs`, each with new memory that you release with free(), or for a state with NULL.
 *  On failure every `data` is NULL. */
TG_API TG_NODISCARD tg_status tg_program_produce(tg_program *program, const tg_buffer *inputs,
                                                 tg_buffer *outputs, tg_error *error);

/** tg_program_run by the slow reference interpreter, on the graph as it was before any pass. */
TG_API TG_NODISCARD tg_status tg_program_interpret(tg_program *program, const tg_buffer *inputs,
                                                   const tg_buffer *outputs, tg_error *error);

/** Runs the program and the interpreter, and gives the largest error of an output, as a share of
 *  that output's magnitude, unless `largest_error` is NULL. States are left unchanged.
 *
 *  An error that is too large for its dtype gives TG_ERR_INTERNAL, and a message that names the
 *  first operation that differs. Finding it compiles and runs parts of the graph several times. */
TG_API TG_NODISCARD tg_status tg_program_check(tg_program *program, const tg_buffer *inputs,
                                               double *largest_error, tg_error *error);

/** One call of a kernel. The strings live as long as the program. */
typedef struct {
    const char *name;       /**< Of its routine in dumps. Equal kernels share one. */
    const char *operations; /**< Such as "dot_general add maximum". */
    const char *types;      /**< Such as "f32[8,64], f32[64,16] -> f32[8,16]". */
    int64_t tasks;          /**< The pieces that threads share. */
    double seconds;         /**< The median over the runs. */
    double flops;           /**< Arithmetic operations on elements. */
    double bytes;           /**< What it reads of its operands and writes of its results. */
    /** The time that its flops would take at the measured peak of multiply-adds, and its bytes at
     *  the measured speed of the cache or memory that holds them. */
    double arithmetic_seconds, memory_seconds;
} tg_kernel_profile;

/** How many kernel calls a run makes. */
TG_API int tg_program_kernel_count(const tg_program *program);

/** Runs a program compiled with `profile` `runs` times, timing the kernels where they stand in the
 *  run, and fills tg_program_kernel_count entries of `kernels` in that order. Measuring the
 *  machine takes up to half a second more. */
TG_API TG_NODISCARD tg_status tg_program_profile(tg_program *program, const tg_buffer *inputs,
                                                 const tg_buffer *outputs, int runs,
                                                 tg_kernel_profile *kernels, tg_error *error);

/** Writes a profile to a file that Perfetto and Chrome's trace viewer open, as one run in which
 * each kernel takes its median time. */
TG_API TG_NODISCARD tg_status tg_profile_save_trace(const tg_kernel_profile *kernels, int count,
                                                    const char *path, tg_error *error);

#ifdef __cplusplus
}
#endif

#endif
