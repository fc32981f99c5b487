/* Masked and scattered accesses, at the edge of a page that must not be touched. */
#include "harness.h"
#include "map.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { MAX_BYTES = 16 * 8, UNTOUCHED = 0xee };

static const tg_dtype dtypes[] = {TG_U8, TG_F16, TG_F32, TG_I64};
static const int lane_counts[] = {1, 3, 4, 8, 16};

enum { VARIANTS = RUNNABLE_TARGETS * TG_COUNT_OF(dtypes) * TG_COUNT_OF(lane_counts) };

typedef enum { CONSTANT_PREFIX, VARIABLE_PREFIX, SCALAR } mask_kind;

/* Reads `edge` under a mask into `seen`, then writes `fresh` there under the same mask. */
typedef void exchange(void *edge, const void *fresh, void *seen, int32_t count,
                      const void *elements);

typedef struct {
    tg_ir ir;
    const tg_target *target;
    tg_value_type type;
    size_t size;
    uint8_t *forbidden, fresh[MAX_BYTES], old[MAX_BYTES];
} fixture;

static void set_up(fixture *f, int variant)
{
    *f = (fixture){.type = {dtypes[variant / RUNNABLE_TARGETS % TG_COUNT_OF(dtypes)],
                            lane_counts[variant / RUNNABLE_TARGETS / TG_COUNT_OF(dtypes)]}};
    f->target = runnable_target(&f->ir, variant % RUNNABLE_TARGETS);
    f->size = tg_dtype_size(f->type.dtype);
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    uint8_t *pages = mmap(NULL, 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    ck_assert(pages != MAP_FAILED && !mprotect(pages, page, PROT_READ | PROT_WRITE));
    f->forbidden = pages + page;
    for (int i = 0; i < MAX_BYTES; i++) {
        f->fresh[i] = (uint8_t)random_int(1, 100);
        f->old[i] = (uint8_t)random_int(101, 200);
    }
}

static tg_instr *build_mask(tg_builder *b, mask_kind kind, int lanes, int constant, tg_instr *count)
{
    if (kind == CONSTANT_PREFIX)
        count = tg_do_bits(b, TG_SCALAR_OF(TG_I32), (uint64_t)constant);
    tg_value_type type = {TG_I32, kind == SCALAR ? 1 : lanes};
    return tg_do_binary(b, TG_OP_LT, tg_do_lanes(b, type), count);
}

/* `index` is the dtype of element numbers, or TG_BOOL for elements in a row. */
static exchange *compile(fixture *f, mask_kind kind, int constant, tg_dtype index)
{
    tg_builder b = tg_begin_routine(&f->ir, "exchange", TG_NO_VALUE);
    tg_instr *edge = tg_do_argument(&b, TG_POINTER);
    tg_instr *fresh = tg_do_load(&b, f->type, tg_do_argument(&b, TG_POINTER), NULL);
    tg_instr *seen = tg_do_argument(&b, TG_POINTER);
    tg_instr *mask = build_mask(&b, kind, f->type.lanes, constant, tg_do_argument(&b, TG_I32));
    tg_instr *elements =
        tg_do_load(&b, (tg_value_type){index, f->type.lanes}, tg_do_argument(&b, TG_POINTER), NULL);
    if (index == TG_BOOL) {
        tg_do_store(&b, seen, tg_do_load(&b, f->type, edge, mask), NULL);
        tg_do_store(&b, edge, fresh, mask);
    } else {
        tg_do_store(&b, seen, tg_do_gather(&b, f->type.dtype, edge, elements, mask), NULL);
        tg_do_scatter(&b, edge, elements, fresh, mask);
    }
    return (exchange *)load_routine(&f->ir, f->target, b.routine);
}

/* Element numbers count down from -1 in the lanes that are on, and are forbidden in the rest. */
static void check(fixture *f, exchange *run, int count, tg_dtype index)
{
    int32_t narrow[MAX_BYTES];
    int64_t wide[MAX_BYTES];
    for (int i = 0; i < f->type.lanes; i++)
        wide[i] = narrow[i] = i < count ? -1 - i : i;
    uint8_t *first = f->forbidden - (size_t)count * f->size, seen[MAX_BYTES];
    memset(seen, UNTOUCHED, sizeof seen);
    memcpy(first, f->old, (size_t)count * f->size);
    run(index == TG_BOOL ? first : f->forbidden, f->fresh, seen, count,
        index == TG_I32 ? (void *)narrow : (void *)wide);

    for (int i = 0; i < count; i++) {
        size_t lane = (size_t)i * f->size;
        size_t place = index == TG_BOOL ? lane : (size_t)(count - 1 - i) * f->size;
        ck_assert_mem_eq(seen + lane, f->old + place, f->size);
        ck_assert_mem_eq(first + place, f->fresh + lane, f->size);
    }
    static const uint8_t zeros[MAX_BYTES];
    ck_assert(
        !memcmp(seen + (size_t)count * f->size, zeros, (size_t)(f->type.lanes - count) * f->size));
}

static void check_all_masks(int variant, tg_dtype index)
{
    fixture f;
    set_up(&f, variant);
    int lanes = f.type.lanes;
    exchange *variable = compile(&f, VARIABLE_PREFIX, 0, index);
    for (int count = 0; count <= lanes; count++) {
        check(&f, variable, count, index);
        if (count == lanes || count == lanes - 1 || (index == TG_BOOL && count <= 5))
            check(&f, compile(&f, CONSTANT_PREFIX, count, index), count, index);
    }
    exchange *scalar = compile(&f, SCALAR, 0, index);
    check(&f, scalar, 0, index);
    check(&f, scalar, lanes, index);
    tg_ir_free(&f.ir);
}

START_TEST(masked_lanes_of_a_row_touch_no_memory)
{
    check_all_masks(_i, TG_BOOL);
}
END_TEST

START_TEST(masked_lanes_of_gathers_and_scatters_touch_no_memory)
{
    check_all_masks(_i / 2, _i % 2 ? TG_I64 : TG_I32);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, masked_lanes_of_a_row_touch_no_memory, 0, VARIANTS);
    tcase_add_loop_test(tests, masked_lanes_of_gathers_and_scatters_touch_no_memory, 0,
                        2 * VARIANTS);
}
