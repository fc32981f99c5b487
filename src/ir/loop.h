/* The loop IR: routines of structured loops over explicit vectors, in SSA form. It knows no
 * instruction set, and a vector may have any number of lanes. */
#ifndef TG_IR_LOOP_H
#define TG_IR_LOOP_H

#include "ir/op.h"

/* Beside the real dtypes and bool, which is a byte in memory and true unless zero. */
#define TG_POINTER TG_DTYPE_COUNT

typedef struct {
    tg_dtype dtype;
    int lanes; /* 1 for a scalar, 0 for no value */
} tg_value_type;

typedef enum {
    /* Pure: these are merged when equal, and sit in the outermost block that has their operands. */
    TG_DO_CONSTANT,    /* `number` holds the bits of each lane, zero-extended */
    TG_DO_ARGUMENT,    /* the routine's argument `number` */
    TG_DO_ADDRESS,     /* of `symbol` */
    TG_DO_ELEMENTWISE, /* `op` on operands of equal lanes. Never traps: an integer divisor of 0
                          or a negative integer exponent gives some value. */
    TG_DO_MUL_ADD,     /* in[0] * in[1] + in[2], rounded once or twice */
    TG_DO_DOT_ADD, /* the i32 in[2], plus in each lane the exact sum of a run of products of in[0]
                      and in[1], which have as many times its lanes, of i8, u8 or i16. If `number`
                      is 1, in[1] is within 64 either way. */
    TG_DO_SPLIT,   /* each lane of the integer in[0] as several narrower ones, in memory's order */
    TG_DO_LANES,   /* 0, 1, 2, ... */
    TG_DO_SPLAT,   /* the scalar in[0] in every lane */
    TG_DO_SHUFFLE, /* lane i is lane picks[i] of in[0] followed by in[1], of equal lanes */
    TG_DO_OFFSET,  /* the pointer in[0] plus the scalar in[1] times `number` bytes */
    TG_DO_LOAD,    /* from in[0]. Lanes that the mask in[1] turns off give zero and touch no
                      memory. A mask is optional, and may be one scalar for all lanes. */
    TG_DO_GATHER,  /* lane i is element in[1][i] (i32 or i64) from in[0], under the mask in[2] */

    /* The rest run where they were put, in order. */
    TG_DO_PIN,        /* in[0] again: loads through it see the stores before it */
    TG_DO_STORE,      /* in[1] to in[0], under the mask in[2] */
    TG_DO_SCATTER,    /* lane i of in[2] to element in[1][i] from in[0], under the mask in[3] */
    TG_DO_PREFETCH,   /* the line at in[0], which may be any address */
    TG_DO_LOCAL,      /* `number` bytes of the routine's stack, aligned to 64 */
    TG_DO_LOOP,       /* `body` for in[0] <= i < in[1], in steps of `number`. Its value is i. */
    TG_DO_CARRY,      /* heads a loop's body: in[0] on the first trip, then the last trip's in[1] */
    TG_DO_FINAL,      /* follows a loop: what its carry in[0] would be on one more trip */
    TG_DO_BREAK_IF,   /* if in[0], leaves the innermost loop with its carries as this trip began */
    TG_DO_IF,         /* `body` if in[0] */
    TG_DO_CALL,       /* the C function at in[0], on the other operands */
    TG_DO_ATOMIC_ADD, /* adds in[1] at in[0], acquiring and releasing, and gives the old value */
    TG_DO_AWAIT,      /* spins until the integer at in[0] is at least in[1], acquiring */
    TG_DO_RETURN,     /* with in[0], if any. Ends its block. */
} tg_instr_kind;

typedef struct tg_instr tg_instr;

typedef struct tg_block {
    TG_VEC(tg_instr *) instrs;
    tg_instr *owner; /* the loop or `if`; NULL for a routine's body */
    struct tg_block *parent;
    int depth;
} tg_block;

struct tg_instr {
    tg_instr_kind kind;
    tg_op op;
    tg_value_type type;
    int id; /* below its routine's instr_count */
    int64_t number;
    const int *picks;
    const char *symbol; /* a routine or global of the unit, or else an external name */
    tg_block *body;
    tg_block *home;
    int in_count;
    tg_instr **in;
};

typedef struct {
    const char *name;
    bool exported;
    tg_value_type result;
    TG_VEC(tg_value_type) params;
    tg_block body; /* may hold pure instructions that nothing uses */
    int instr_count;
} tg_routine;

/* A symbol with this prefix is the C function named by the rest, whatever the unit calls its own.
 */
#define TG_C_SYMBOL "c."

/* The symbols of the weights inside an object, and of those that a run reads only here and there:
 * read-only bytes, aligned to 64. */
#define TG_WEIGHTS "tg.weights"
#define TG_TABLES "tg.tables"

/* Routines that the code generator supplies.
 *     int32_t cpu_level(void);
 * gives the highest level of target that the processor can run.
 *     int64_t swap_denormal_mode(int64_t mode);
 * sets how this thread treats denormals, and gives the mode that it replaced.
 *     uint64_t fresh_key(void);
 * gives another number at each call, on any thread and in any process. */
#define TG_CPU_LEVEL "tg.cpu_level"
#define TG_SWAP_DENORMAL_MODE "tg.swap_denormal_mode"
#define TG_FRESH_KEY "tg.fresh_key"
enum { TG_FLUSH_DENORMALS = -1 };

/* Read-only bytes. */
typedef struct {
    const char *name;
    const void *bytes;
    size_t size;
} tg_global;

typedef TG_VEC(tg_global) tg_globals;

/* What becomes one object file. */
typedef struct {
    TG_VEC(const tg_routine *) routines;
    tg_globals globals;
} tg_unit;

#endif
