/* Elements become integer keys of the same order. A task lists the elements of a row whose keys
 * lie between two bounds, sorts the list, and writes its positions after those of all lesser keys.
 *
 * The bounds serve two ends. For the first few of a row, an upper bound leaves little to sort.
 * For a long row, bounds from a sample split it among tasks that need not wait for each other. */
#include "passes/schedule/opaque/entries.h"

#include "ir/build.h"
#include "passes/estimate.h"
#include "support/numbers.h"

#include <math.h>
#include <string.h>

enum {
    MOST_RANKED = 128,     /* entries; digits are quicker for more */
    PARTS = 4,             /* of a split row. Each reads all of it, so more would waste more. */
    SAMPLES = 256,         /* which place the bounds of the parts */
    LEAST_SPLIT = 1 << 14, /* elements of a row */
    MOST_GROUP_VECTORS = 8,
    LISTED_PER_RESULT = 4, /* about, when only the first are wanted */
    SORT_CYCLES = 24,      /* an element */
};

typedef struct {
    tg_generator *g;
    tg_builder *b;
    tg_dim length, count;
    tg_entries entries;
    tg_instr *row, *positions;
    tg_instr *first; /* the position of `row` in the operand's, if it is a segment */
} sorter;

/* Keys with low < key <= high. `low` counts only if `has_low`. */
typedef struct {
    tg_instr *has_low, *low, *high;
} bounds;

static tg_dtype signed_of_size(size_t size)
{
    return size == sizeof(int64_t) ? TG_I64 : size == sizeof(int32_t) ? TG_I32 : TG_I16;
}

static int64_t greatest_of(tg_dtype signed_dtype)
{
    return INT64_MAX >> (64 - 8 * tg_dtype_size(signed_dtype));
}

/* Sign and magnitude become one signed number, and every NaN the one above infinity. */
static tg_instr *key_of_float(const sorter *s, tg_instr *x)
{
    tg_builder *b = s->b;
    size_t size = tg_dtype_size(x->type.dtype);
    int64_t infinity = 0;
    memcpy(&infinity, tg_ir_scalar(b->ir, x->type.dtype, INFINITY)->attrs->constant.data->bytes,
           size);

    tg_instr *bits = tg_do_elementwise(b, TG_OP_BITCAST, signed_of_size(size), &x, 1);
    tg_instr *magnitude =
        tg_do_binary(b, TG_OP_AND, bits, number(b, bits, greatest_of(bits->type.dtype)));
    tg_instr *sign = tg_do_binary(b, TG_OP_SHR, bits, number(b, bits, 8 * (int64_t)size - 1));
    tg_instr *key = minus(b, tg_do_binary(b, TG_OP_XOR, magnitude, sign), sign);
    return tg_do_select(b, less(b, number(b, bits, infinity), magnitude),
                        number(b, bits, infinity + 1), key);
}

static tg_instr *keys_at(const sorter *s, tg_instr *position, int lanes)
{
    tg_builder *b = s->b;
    tg_dtype dtype = s->g->node->in[0]->type->dtype;
    tg_instr *x = load_at(b, dtype, lanes, s->row, position);
    x = tg_do_cast(b, tg_dtype_is(dtype, TG_FLOAT) ? key_of_float(s, x) : x, s->entries.dtype);
    if (dtype == TG_U32 || dtype == TG_U64)
        x = tg_do_binary(b, TG_OP_XOR, x, number(b, x, ~greatest_of(x->type.dtype)));
    return s->g->node->attrs->argsort.descending ? tg_do_unary(b, TG_OP_NOT, x) : x;
}

static tg_instr *greatest_key(const sorter *s, int lanes)
{
    tg_dtype dtype = s->entries.dtype;
    return tg_do_bits(s->b, (tg_value_type){dtype, lanes}, (uint64_t)greatest_of(dtype));
}

/* Deals the row into `count` or more groups. Each has a key at or below the greatest of their
 * minima, and of keys in random order only about count * log(count) are. */
static bounds bounds_of_first(const sorter *s)
{
    tg_builder *b = s->b;
    tg_ir *ir = b->ir;
    int64_t native = tg_native_lanes(s->g, s->entries.dtype);
    int64_t vectors = tg_ceil_div((int64_t)tg_likely_length(ir, s->count), native);
    int lanes = (int)(native * tg_lesser(tg_greater(vectors, 1), MOST_GROUP_VECTORS));
    tg_dim groups = tg_expr_mul(ir, tg_expr_ceil_div(ir, s->count, lanes), lanes);
    tg_instr *rounds = tg_do_expr(b, tg_expr_div(ir, s->length, tg_expr_max(ir, groups, 1)));

    tg_instr *greatest = greatest_key(s, lanes), *stride = tg_do_expr(b, groups);
    tg_instr *least = tg_do_unary(b, TG_OP_NOT, greatest);
    tg_instr *group = count_to(b, stride, lanes), *high = tg_do_carry(b, least);
    tg_instr *round = count_to(b, rounds, 1), *minima = tg_do_carry(b, greatest);
    tg_instr *keys = keys_at(s, tg_do_mul_add(b, round, stride, group), lanes);
    tg_set_next(b, minima, minimum(b, minima, keys));
    tg_end(b);
    tg_set_next(b, high, tg_do_binary(b, TG_OP_MAXIMUM, high, tg_do_final(b, minima)));
    tg_end(b);
    return (bounds){.high = tg_fold_lanes(b, TG_OP_MAXIMUM, tg_do_final(b, high))};
}

/* Every task of a row takes the same sample, so their bounds meet. */
static bounds bounds_of_part(const sorter *s, tg_dim part, tg_dim parts)
{
    tg_builder *b = s->b;
    const tg_entries *e = &s->entries;
    tg_instr *is_split = less(b, tg_do_int(b, 1), tg_do_expr(b, parts));
    tg_instr *samples = tg_do_select(b, is_split, tg_do_int(b, SAMPLES), tg_do_int(b, 0));
    tg_instr *stride = tg_do_expr(b, tg_expr_div(b->ir, s->length, SAMPLES));
    tg_instr *sample = count_to(b, samples, 1);
    tg_store_entries(e, e->list, sample,
                     tg_entries_of(e, keys_at(s, times(b, sample, stride), 1), sample));
    tg_end(b);

    tg_instr *sorted = tg_sort_by_ranking(e, samples), *index = tg_do_expr(b, part);
    tg_instr *next = plus(b, index, tg_do_int(b, 1)), *step = tg_do_int(b, SAMPLES / PARTS);
    tg_instr *high = tg_load_keys(e, sorted, times(b, next, step), 1);
    return (bounds){less(b, tg_do_int(b, 0), index),
                    tg_load_keys(e, sorted, times(b, index, step), 1),
                    tg_do_select(b, less(b, next, tg_do_expr(b, parts)), high, greatest_key(s, 1))};
}

/* A tally is two counts in one i64, so that one addition advances both. */
enum { SKIPPED_SHIFT = 32 };

static tg_instr *listed_in(tg_builder *b, tg_instr *tally)
{
    return tg_do_cast(b, tg_do_cast(b, tally, TG_U32), TG_I64);
}

static tg_instr *skipped_in(tg_builder *b, tg_instr *tally)
{
    return tg_do_binary(b, TG_OP_SHR, tally, tg_do_int(b, SKIPPED_SHIFT));
}

/* With no branch: each entry is stored, and the next overwrites it unless it was counted. */
static tg_instr *append_staged(const tg_entries *e, int first, int count, tg_instr *tally)
{
    tg_builder *b = e->b;
    tg_instr *all_steps = tg_do_pin(b, e->counters), *staged = tg_do_pin(b, e->spare);
    tg_instr *steps[TG_BATCH], *entries[TG_BATCH];
    for (int i = 0; i < count; i++) {
        steps[i] = load_at(b, TG_I64, 1, all_steps, tg_do_int(b, first + i));
        entries[i] = tg_load_entries(e, staged, tg_do_int(b, first + i), 1);
    }
    for (int i = 0; i < count; i++) {
        tg_store_entries(e, e->list, listed_in(b, tally), entries[i]);
        tally = plus(b, tally, steps[i]);
    }
    return tally;
}

static tg_instr *list_some(const sorter *s, const bounds *wanted, tg_instr *keys, tg_instr *first,
                           tg_instr *tally)
{
    tg_builder *b = s->b;
    const tg_entries *e = &s->entries;
    tg_instr *steps = tg_do_cast(b, at_most(b, keys, wanted->high), TG_I64);
    if (wanted->low) {
        tg_instr *is_low =
            tg_do_binary(b, TG_OP_AND, wanted->has_low, at_most(b, keys, wanted->low));
        steps = tg_do_select(b, is_low, number(b, steps, INT64_C(1) << SKIPPED_SHIFT), steps);
    }
    store_at(b, e->counters, tg_do_int(b, 0), steps);
    tg_store_entries(e, e->spare, tg_do_int(b, 0), tg_entries_of(e, keys, first));
    for (int lane = 0; lane < keys->type.lanes; lane += TG_BATCH)
        tally = append_staged(e, lane, (int)tg_lesser(keys->type.lanes - lane, TG_BATCH), tally);
    return tally;
}

/* Once enough are listed, a key that ties with the bound comes too late. Masked scores tie so. */
static bounds without_late_ties(const sorter *s, tg_instr *high, tg_instr *listed)
{
    tg_builder *b = s->b;
    tg_instr *least = tg_do_unary(b, TG_OP_NOT, greatest_key(s, 1));
    tg_instr *drops = tg_do_binary(b, TG_OP_AND, at_most(b, tg_do_expr(b, s->count), listed),
                                   less(b, least, high));
    return (bounds){.high = minus(b, high, tg_do_cast(b, drops, high->type.dtype))};
}

/* Gives the tally of the keys within the bounds, and of those below. */
static tg_instr *list_within(const sorter *s, bounds wanted)
{
    tg_builder *b = s->b;
    tg_sweep w = {b, tg_do_expr(b, s->length), s->entries.lanes, tg_do_int(b, 0)};
    while (tg_sweep_next(&w)) {
        tg_instr *keys = keys_at(s, w.at, w.lanes);
        if (wanted.low) {
            w.carry = list_some(s, &wanted, keys, w.at, w.carry);
            continue;
        }
        /* Few vectors hold anything. A loop of at most one trip is an `if` that has a value. */
        bounds still_wanted = without_late_ties(s, wanted.high, w.carry);
        tg_instr *any = at_most(b, tg_fold_lanes(b, TG_OP_MINIMUM, keys), still_wanted.high);
        count_to(b, tg_do_cast(b, any, TG_I64), 1);
        tg_instr *tally = tg_do_carry(b, w.carry);
        tg_set_next(b, tally, list_some(s, &still_wanted, keys, w.at, tally));
        tg_end(b);
        w.carry = tg_do_final(b, tally);
    }
    return w.carry;
}

static tg_instr *list_all(const sorter *s)
{
    const tg_entries *e = &s->entries;
    tg_instr *length = tg_do_expr(s->b, s->length);
    for (tg_sweep w = {s->b, length, e->lanes}; tg_sweep_next(&w);)
        tg_store_entries(e, e->list, w.at, tg_entries_of(e, keys_at(s, w.at, w.lanes), w.at));
    return length;
}

static void sort_if(const sorter *s, tg_instr *applies, tg_entry_sort *sort, tg_instr *listed,
                    tg_instr *skipped)
{
    tg_builder *b = s->b;
    if (tg_instr_is_int(applies, 0))
        return;
    tg_begin_if(b, applies);
    tg_instr *sorted = sort(&s->entries, listed), *count = tg_do_expr(b, s->count);
    tg_instr *written = tg_instr_is_int(skipped, 0) ? count : minimum(b, listed, count);
    for (tg_sweep w = {b, written, tg_native_lanes(s->g, TG_I64)}; tg_sweep_next(&w);) {
        tg_instr *entries = tg_load_entries(&s->entries, sorted, w.at, w.lanes);
        tg_instr *positions = tg_do_cast(b, tg_pick_lanes(b, entries, 1, 2, w.lanes), TG_I64);
        store_at(b, s->positions, plus(b, skipped, w.at), plus(b, s->first, positions));
    }
    tg_end(b);
}

static bool is_selective(const sorter *s)
{
    return s->count != s->length &&
           !tg_expr_at_most(s->b->ir, s->length, 2 * (int64_t)s->entries.lanes);
}

static void sort_part(const sorter *s, tg_dim part, tg_dim parts)
{
    tg_builder *b = s->b;
    tg_instr *listed, *skipped = tg_do_int(b, 0);
    if (parts != 1) {
        tg_instr *tally = list_within(s, bounds_of_part(s, part, parts));
        listed = listed_in(b, tally);
        skipped = skipped_in(b, tally);
    } else {
        listed = is_selective(s) ? list_within(s, bounds_of_first(s)) : list_all(s);
    }
    tg_instr *most_ranked = tg_do_int(b, MOST_RANKED);
    sort_if(s, at_most(b, listed, most_ranked), tg_sort_by_ranking, listed, skipped);
    sort_if(s, less(b, most_ranked, listed), tg_sort_by_digits, listed, skipped);
}

/* PARTS if the rows are long and too few to share, else 1. */
static tg_dim count_parts(const sorter *s, tg_dim rows)
{
    tg_ir *ir = s->g->ir;
    if (s->count != s->length)
        return 1;
    tg_dim is_long = tg_expr_min(ir, tg_expr_div(ir, s->length, LEAST_SPLIT), 1);
    tg_dim is_alone = tg_expr_sub(ir, 1, tg_expr_min(ir, tg_expr_div(ir, rows, 2), 1));
    return tg_expr_mul_add(ir, tg_expr_mul(ir, is_long, is_alone), PARTS - 1, 1);
}

static void go_to_segment(sorter *s, tg_dim row, tg_dim segment, int64_t segments)
{
    tg_ir *ir = s->g->ir;
    int64_t size = (int64_t)tg_dtype_size(s->g->node->in[0]->type->dtype);
    tg_dim length = s->length, scaled = tg_expr_mul(ir, segment, length);
    tg_dim first = tg_expr_div(ir, scaled, segments);
    tg_dim written = tg_expr_mul(ir, tg_expr_mul_add(ir, row, segments, segment), s->count);
    s->first = tg_do_expr(s->b, first);
    s->row = tg_do_offset_by_expr(s->b, s->g->operands[0], tg_expr_mul_add(ir, row, length, first),
                                  size);
    s->positions = tg_do_offset_by_expr(s->b, s->g->result, written, sizeof(int64_t));
    s->length = tg_expr_sub(ir, tg_expr_div(ir, tg_expr_add(ir, scaled, length), segments), first);
}

void tg_generate_argsort(tg_generator *g)
{
    tg_ir *ir = g->ir;
    const tg_type *type = g->node->in[0]->type;
    tg_shape leading = type->shape;
    sorter s = {g, g->b, leading.at[--leading.count], g->node->attrs->argsort.count};
    int64_t segments = g->node->attrs->argsort.in_segments ? TG_SEGMENTS : 1;
    tg_dim rows = tg_expr_product(ir, &leading), parts = count_parts(&s, rows);
    tg_dim longest = tg_expr_ceil_div(ir, s.length, segments);
    s.entries =
        tg_reserve_entries(g, tg_dtype_size(type->dtype) == sizeof(int64_t) ? TG_I64 : TG_I32,
                           tg_expr_add(ir, longest, parts == 1 ? 0 : SAMPLES));

    tg_dim sorted = is_selective(&s) ? tg_expr_mul(ir, s.count, LISTED_PER_RESULT) : longest;
    tg_share share = tg_share_out(g, TG_SHAPE(rows, segments, parts),
                                  tg_expr_mul_add(ir, sorted, SORT_CYCLES, longest), 1);
    tg_dim row = tg_begin_share(g, &share, 0);
    go_to_segment(&s, row, tg_begin_share(g, &share, 1), segments);
    sort_part(&s, tg_begin_share(g, &share, 2), parts);
    for (int axis = 0; axis < share.start.count; axis++)
        tg_end(g->b);
}
