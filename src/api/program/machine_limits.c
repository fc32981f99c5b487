#include "api/program/machine_limits.h"

#include "codegen/codegen.h"
#include "ir/loop_build.h"
#include "support/blob.h"
#include "support/clock.h"
#include "support/numbers.h"

#include <math.h>
#include <string.h>

enum {
    MOST_CHAINS = 24, /* of multiply-adds, which must outnumber those that a core has in flight */
    STREAMS = 8,      /* a core reads memory faster from several places at once */
    LEAST_SIZE_BITS = 14,
    MOST_SIZE_BITS = 29, /* far beyond the caches */
    TRIALS = 5,
};

static const double LEAST_TRIAL_SECONDS = 1e-3;

/* Repeats its work on `memory`, or on nothing, and writes a vector to `result`. */
typedef void probe(int64_t repeats, const char *memory, int64_t stream_bytes, void *result);

struct tg_machine {
    tg_arena *arena;
    const tg_threads *threads;
    const tg_target *target;
    probe *multiply, *read;
    tg_blob *memory;
    double bandwidths[MOST_SIZE_BITS + 1];
};

typedef struct {
    tg_builder b;
    tg_value_type vector;
    tg_instr *repeats, *memory, *stream_bytes, *result;
} probe_builder;

static probe_builder begin_probe(tg_ir *ir, const tg_target *target, const char *name)
{
    probe_builder p = {tg_begin_routine(ir, name, TG_NO_VALUE),
                       {TG_F32, target->vector_bytes / (int)sizeof(float)}};
    p.b.routine->exported = true;
    p.repeats = tg_do_argument(&p.b, TG_I64);
    p.memory = tg_do_argument(&p.b, TG_POINTER);
    p.stream_bytes = tg_do_argument(&p.b, TG_I64);
    p.result = tg_do_argument(&p.b, TG_POINTER);
    return p;
}

/* Ends the loop of `carries`, and uses them, so that LLVM keeps them all. */
static void store_sum(probe_builder *p, tg_instr *const *carries, int count)
{
    tg_end(&p->b);
    tg_instr *sum = tg_do_bits(&p->b, p->vector, 0);
    for (int i = 0; i < count; i++)
        sum = tg_do_binary(&p->b, TG_OP_ADD, sum, tg_do_final(&p->b, carries[i]));
    tg_do_store(&p->b, p->result, sum, NULL);
}

static int chain_count(const tg_target *target)
{
    return (int)tg_lesser(target->vector_registers - 2, MOST_CHAINS);
}

static const tg_routine *build_multiply(tg_ir *ir, const tg_target *target)
{
    probe_builder p = begin_probe(ir, target, "multiply");
    tg_builder *b = &p.b;
    tg_instr *zero = tg_do_load(b, p.vector, p.result, NULL), *chains[MOST_CHAINS];
    int count = chain_count(target);
    tg_begin_loop(b, tg_do_int(b, 0), p.repeats, 1);
    /* Different starts keep LLVM from merging the chains. */
    for (int i = 0; i < count; i++)
        chains[i] = tg_do_carry(b, tg_do_bits(b, p.vector, (uint64_t)(i + 100) << 23));
    for (int i = 0; i < count; i++)
        tg_set_next(b, chains[i], tg_do_mul_add(b, chains[i], zero, chains[i]));
    store_sum(&p, chains, count);
    return b->routine;
}

static const tg_routine *build_read(tg_ir *ir, const tg_target *target)
{
    probe_builder p = begin_probe(ir, target, "read");
    tg_builder *b = &p.b;
    tg_instr *sums[STREAMS];
    tg_begin_loop(b, tg_do_int(b, 0), p.repeats, 1);
    tg_instr *memory = tg_do_pin(b, p.memory);
    tg_instr *at = tg_begin_loop(b, tg_do_int(b, 0), p.stream_bytes, target->vector_bytes);
    for (int i = 0; i < STREAMS; i++)
        sums[i] = tg_do_carry(b, tg_do_bits(b, p.vector, 0));
    for (int i = 0; i < STREAMS; i++) {
        tg_instr *address = tg_do_offset(b, tg_do_offset(b, memory, p.stream_bytes, i), at, 1);
        tg_instr *loaded = tg_do_load(b, p.vector, address, NULL);
        tg_set_next(b, sums[i], tg_do_binary(b, TG_OP_ADD, sums[i], loaded));
    }
    store_sum(&p, sums, STREAMS);
    tg_end(b);
    return b->routine;
}

static void free_jit(void *jit)
{
    tg_jit_free(jit);
}

tg_machine *tg_machine_new(tg_arena *arena, const tg_threads *threads)
{
    const tg_target *target = tg_host_target();
    tg_ir *ir = tg_ir_new(arena);
    tg_unit unit = {};
    TG_PUSH(arena, unit.routines, build_multiply(ir, target));
    TG_PUSH(arena, unit.routines, build_read(ir, target));
    tg_jit *jit = tg_jit_load(tg_emit_parts(arena, target, &unit, 1), unit.globals);
    tg_arena_defer(arena, free_jit, jit);

    tg_machine machine = {arena, threads, target, (probe *)tg_jit_find(jit, "multiply"),
                          (probe *)tg_jit_find(jit, "read")};
    return tg_arena_copy(arena, &machine, sizeof machine);
}

typedef struct {
    probe *code;
    char *memory;
    int64_t stream_bytes, repeats;
} trial;

static void run_part(void *data, int index)
{
    const trial *t = data;
    alignas(TG_ALIGNMENT) char result[TG_ALIGNMENT] = {};
    const char *own = t->memory ? t->memory + t->stream_bytes * STREAMS * index : NULL;
    t->code(t->repeats, own, t->stream_bytes, result);
}

static double time_trial(const tg_threads *threads, trial *t)
{
    double start = tg_seconds();
    threads->parallel_for(threads->pool, threads->count, run_part, t);
    return tg_seconds() - start;
}

/* Repeats a second, over all threads, in the best of the trials that are long enough to time. */
static double best_rate(const tg_threads *threads, trial t)
{
    double best = 0;
    t.repeats = 1;
    for (int done = 0; done < TRIALS;) {
        double seconds = time_trial(threads, &t);
        best = fmax(best, (double)t.repeats * threads->count / seconds);
        done = seconds < LEAST_TRIAL_SECONDS ? 0 : done + 1;
        t.repeats *= done ? 1 : 4;
    }
    return best;
}

double tg_peak_flops(tg_machine *machine)
{
    double lanes = (double)machine->target->vector_bytes / sizeof(float);
    return best_rate(machine->threads, (trial){machine->multiply}) * 2 * lanes *
           chain_count(machine->target);
}

/* Pages that were never written would all be the one page of zeros. */
static char *written_memory(tg_machine *machine, size_t size)
{
    if (!machine->memory || machine->memory->size < size) {
        machine->memory = tg_blob_defer(machine->arena, tg_blob_new(size));
        memset(machine->memory->bytes, 1, size);
    }
    return machine->memory->bytes;
}

double tg_peak_bandwidth(tg_machine *machine, double bytes)
{
    int bits = (int)fmin(fmax(log2(bytes), LEAST_SIZE_BITS), MOST_SIZE_BITS);
    if (machine->bandwidths[bits] == 0) {
        int64_t streams = (int64_t)machine->threads->count * STREAMS;
        /* An odd number of lines in each stream keeps them out of each other's cache sets. */
        int64_t lines = ((INT64_C(1) << bits) / streams / TG_ALIGNMENT + STREAMS) | 1;
        trial t = {machine->read, .stream_bytes = lines * TG_ALIGNMENT};
        t.memory = written_memory(machine, (size_t)(streams * t.stream_bytes));
        machine->bandwidths[bits] =
            best_rate(machine->threads, t) * STREAMS * (double)t.stream_bytes;
    }
    return machine->bandwidths[bits];
}
