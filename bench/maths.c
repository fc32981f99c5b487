/* Prints the tables of docs/numerics.md: the errors, or the speeds, of the inline maths functions.
 */
#include "codegen/accuracy.h"
#include "ir/element.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static const tg_dtype dtypes[] = {TG_F32, TG_F64};

/* A stride of 1 tries every f32. The count of samples shrinks with the stride too. */
static double worst_ulp(const tg_target *target, tg_op op, tg_dtype dtype, int stride)
{
    double ulp = sample_error(target, op, dtype, (1 << 28) / stride).ulp;
    if (dtype == TG_F32 && tg_op_input_count(op) == 1)
        ulp = fmax(ulp, scan_error(target, op, stride).ulp);
    return ulp;
}

static double seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

/* For an element, with the arrays in the first cache. */
static double nanoseconds(const tg_target *target, tg_op op, tg_dtype dtype)
{
    enum { COUNT = 1024, CALLS = 100, TRIALS = 20 };
    alignas(64) static double x[COUNT], y[COUNT], result[COUNT];
    for (int i = 0; i < COUNT; i++) {
        tg_element_set(dtype, x, i, 0.01 + 4 * drand48());
        tg_element_set(dtype, y, i, 0.01 + 4 * drand48());
    }
    tg_ir ir = {};
    map_function *run =
        compile_map(&ir, target, (map_spec){op, dtype, dtype, target->vector_bytes / 4});
    double best = INFINITY;
    for (int trial = 0; trial < TRIALS; trial++) {
        double start = seconds();
        for (int call = 0; call < CALLS; call++)
            run((const void *[]){x, y}, result, COUNT);
        best = fmin(best, seconds() - start);
    }
    tg_ir_free(&ir);
    return 1e9 * best / CALLS / COUNT;
}

/* A stride of 0 asks for speeds. */
static void print_table(void *data)
{
    int stride = *(int *)data;
    tg_ir ir = {};
    const tg_target *targets[] = {runnable_target(&ir, HOST), runnable_target(&ir, BASELINE)};
    printf("| Op |");
    for (int i = 0; i < 4; i++)
        printf(" %s, %s |", tg_dtype_name(dtypes[i / 2]), targets[i % 2]->cpu);
    printf("\n| --- | --- | --- | --- | --- |\n");

    for (int row = 0; row < MATHS_FUNCTIONS; row++) {
        tg_op op = maths_ops[row];
        printf("| `%s` |", tg_op_text(op));
        for (int i = 0; i < 4; i++)
            printf(" %.2f |", stride ? worst_ulp(targets[i % 2], op, dtypes[i / 2], stride)
                                     : nanoseconds(targets[i % 2], op, dtypes[i / 2]));
        printf("\n");
        fflush(stdout);
    }
    tg_ir_free(&ir);
}

int main(int argc, char **argv)
{
    int stride = argc == 3 && !strcmp(argv[1], "errors") ? (int)strtol(argv[2], NULL, 10) : 0;
    if (stride <= 0 && (argc != 2 || strcmp(argv[1], "speeds") != 0)) {
        fprintf(stderr, "usage: %s errors STRIDE | speeds\n", argv[0]);
        return 2;
    }
    tg_error error;
    if (!tg_try(&error, print_table, &stride))
        return 0;
    fprintf(stderr, "%s\n", error.message);
    return 1;
}
