/* The structs through which the user of an object passes a run its data. */
#ifndef TG_PASSES_OBJECT_ARGUMENTS_H
#define TG_PASSES_OBJECT_ARGUMENTS_H

#include "ir/module.h"

typedef enum {
    TG_ARGUMENT_DIMENSION, /* the value of the symbol `index` */
    TG_ARGUMENT_INPUT,
    TG_ARGUMENT_OUTPUT,
    TG_ARGUMENT_LENGTH, /* the output `index`, which is a computed length and may be NULL */
    TG_ARGUMENT_STATE,
    TG_ARGUMENT_WEIGHTS,
} tg_argument_kind;

/* A field of PREFIX_args, which is one word. */
typedef struct {
    tg_argument_kind kind;
    int index;
    const char *name;
} tg_argument;

/* A field of PREFIX_state, with room for the largest dimensions. */
typedef struct {
    tg_state pair;
    int64_t offset, size; /* multiples of TG_ALIGNMENT */
} tg_state_field;

typedef struct {
    TG_VEC(tg_argument) fields;
    TG_VEC(tg_state_field) states;
    int64_t state_bytes;
} tg_arguments;

/* Fails with TG_ERR_ARG if the state is too large. */
tg_arguments tg_arguments_of(tg_ir *ir, const tg_module *module, bool takes_weights);

#endif
