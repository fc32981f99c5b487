/* For checking layers against naive loops. */
#ifndef TG_TESTS_NN_LAYERS_H
#define TG_TESTS_NN_LAYERS_H

#include "ir/type.h"
#include "tensors.h"

enum { MOST_OPERANDS = 5, RANDOM_CASES = 12 };

/* Sets of axes, as bits. */
enum { AXIS_0 = 1, AXIS_1 = 2, AXIS_2 = 4, EVERY_AXIS = 0xffff };

typedef struct {
    tg_tensor *(*apply)(tg_tensor *const *in, const void *options);
    const void *options;
    tg_tensor *in[MOST_OPERANDS];     /* NULL where absent */
    unsigned symbolic[MOST_OPERANDS]; /* the axes that may have symbolic lengths */
} layer;

/* Checks the layer on its operands, then as a program in which each symbolic axis has a symbol of
 * its own and operands without one are constants. Each runs interpreted and compiled. */
void check_layer(const layer *tested, tg_shape shape, const double *expected);

/* Seeds the generator, and gives a float dtype: mostly f32. */
tg_dtype begin_case(int number);

int64_t awkward_length(int64_t least); /* 0, 1, 7, 17 and the like */
tg_ints random_ints(int count, int64_t min, int64_t max);
tg_tensor *maybe(tg_tensor *x); /* x or NULL */

/* The elements of x. For NULL, `count` times `otherwise`. */
const double *elements_or(tg_tensor *x, int64_t count, double otherwise);
const double *elements(tg_tensor *x);

/* Row-major positions. An index outside the shape has the offset -1. */
tg_ints index_at(int64_t offset, tg_shape shape);
int64_t offset_of(tg_ints index, tg_shape shape);

tg_shape image_shape(tg_dim batch, tg_dim channels, tg_shape plane);

#endif
