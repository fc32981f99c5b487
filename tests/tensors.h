/* For tests of tensor calls. Every check of values evaluates twice, by the interpreter and by
 * compiled code, and leaves its tensor unrealized. */
#ifndef TG_TESTS_TENSORS_H
#define TG_TESTS_TENSORS_H

#include "harness.h"
#include "tgraph/tgraph.h"

/* A new graph for each test, once add_tests has called use_graph. It must end with no error. */
extern tg_graph *graph;
void use_graph(TCase *tests);

typedef struct {
    const double *at;
    int64_t count;
} numbers;

#define NUMBERS(...)                          \
    ((numbers){(const double[]){__VA_ARGS__}, \
               sizeof((const double[]){__VA_ARGS__}) / sizeof(double)})
#define NO_NUMBERS ((numbers){})

/* Zeroed memory that lasts until the test ends. */
double *new_numbers(int64_t count);

int64_t count_in(tg_shape shape);

/* Data tensors. Values convert as tg_cast does. */
tg_tensor *tensor_of(tg_dtype dtype, tg_shape shape, numbers values);
tg_tensor *random_tensor(tg_dtype dtype, tg_shape shape, double min, double max);
tg_tensor *counting_tensor(tg_dtype dtype, tg_shape shape); /* 0, 1, 2, ... */
#define TENSOR(dtype, shape, ...) tensor_of(dtype, shape, NUMBERS(__VA_ARGS__))
#define VECTOR(dtype, ...) TENSOR(dtype, TG_SHAPE(NUMBERS(__VA_ARGS__).count), __VA_ARGS__)

/* The elements by the interpreter, and the type as in "f32[2,3]". Both last until the test ends. */
numbers numbers_of(tg_tensor *x);
const char *type_of(tg_tensor *x);

/* An element passes within tolerance * max(1, |expected|). NaN matches NaN. */
bool is_close(double actual, double expected, double tolerance);
void check_numbers(tg_tensor *x, numbers expected, double tolerance, const char *file, int line);
#define CHECK_NUMBERS(x, expected, tolerance) \
    check_numbers(x, expected, tolerance, __FILE__, __LINE__)

#define CHECK_CLOSE(x, type, tolerance, ...)                     \
    do {                                                         \
        tg_tensor *checked = (x);                                \
        ck_assert_str_eq(type_of(checked), type);                \
        CHECK_NUMBERS(checked, NUMBERS(__VA_ARGS__), tolerance); \
    } while (0)
#define CHECK_TENSOR(x, type, ...) CHECK_CLOSE(x, type, 0, __VA_ARGS__)

/* That the graph holds this error, which is then cleared. */
void check_error(tg_status status, const char *message, const char *file, int line);
#define CHECK_ERROR(status, message) check_error(status, message, __FILE__, __LINE__)

/* That a call gives NULL and this error. */
#define CHECK_REFUSED(call, status, message) \
    do {                                     \
        ck_assert_ptr_null(call);            \
        CHECK_ERROR(status, message);        \
    } while (0)

/* That computing `x` fails with `status`, both ways. */
void check_run_fails(tg_tensor *x, tg_status status, const char *file, int line);
#define CHECK_RUN_FAILS(x, status) check_run_fails(x, status, __FILE__, __LINE__)

#endif
