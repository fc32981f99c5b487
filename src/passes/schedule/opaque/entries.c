#include "passes/schedule/opaque/entries.h"

/* Wide digits save passes, once there are entries enough to pay for their counters. */
enum { NARROW_DIGIT = 8, WIDE_DIGIT = 11, ENTRIES_FOR_WIDE_DIGITS = 4096 };

static int64_t entry_bytes(const tg_entries *e)
{
    return 2 * (int64_t)tg_dtype_size(e->dtype);
}

tg_entries tg_reserve_entries(tg_generator *g, tg_dtype dtype, tg_dim most)
{
    tg_entries e = {g->b, dtype, 2 * tg_native_lanes(g, dtype)};
    tg_dim room = tg_expr_add(g->ir, most, e.lanes);
    e.list = tg_reserve_scratch(g, room, entry_bytes(&e));
    e.spare = tg_reserve_scratch(g, room, entry_bytes(&e));
    e.counters = tg_reserve_scratch(g, 1 << WIDE_DIGIT, sizeof(uint32_t));
    return e;
}

tg_instr *tg_load_entries(const tg_entries *e, tg_instr *list, tg_instr *index, int count)
{
    tg_instr *address = tg_do_offset(e->b, list, index, entry_bytes(e));
    return tg_do_load(e->b, (tg_value_type){e->dtype, 2 * count}, address, NULL);
}

void tg_store_entries(const tg_entries *e, tg_instr *list, tg_instr *index, tg_instr *entries)
{
    tg_do_store(e->b, tg_do_offset(e->b, list, index, entry_bytes(e)), entries, NULL);
}

static tg_instr *positions_from(const tg_entries *e, tg_instr *first, int lanes)
{
    tg_instr *steps = tg_do_lanes(e->b, (tg_value_type){e->dtype, lanes});
    return plus(e->b, tg_do_cast(e->b, first, e->dtype), steps);
}

tg_instr *tg_entries_of(const tg_entries *e, tg_instr *keys, tg_instr *first_position)
{
    int lanes = keys->type.lanes, *picks = TG_NEW(&e->b->ir->arena, int, 2 * lanes);
    for (int i = 0; i < 2 * lanes; i++)
        picks[i] = i / 2 + i % 2 * lanes;
    return tg_do_shuffle(e->b, keys, positions_from(e, first_position, lanes), picks, 2 * lanes);
}

tg_instr *tg_load_keys(const tg_entries *e, tg_instr *list, tg_instr *index, int count)
{
    if (count > 1)
        return tg_pick_lanes(e->b, tg_load_entries(e, list, index, count), 0, 2, count);
    tg_instr *address = tg_do_offset(e->b, list, index, entry_bytes(e));
    return tg_do_load(e->b, TG_SCALAR_OF(e->dtype), address, NULL);
}

/* Where some entries lie in the list, from those that are being ranked. That decides their ties. */
typedef enum { BEFORE, AMONG, AFTER } whereabouts;

/* Adds to `ranks` how many entries from `start` to `end` belong ahead of each of `keys`. */
static tg_instr *add_rivals(const tg_entries *e, tg_instr *list, tg_instr *keys, tg_instr *ranks,
                            tg_instr *start, tg_instr *end, whereabouts where)
{
    tg_builder *b = e->b;
    tg_instr *rival = tg_begin_loop(b, start, end, 1), *rank = tg_do_carry(b, ranks);
    tg_instr *key = tg_load_keys(e, list, rival, 1);
    tg_instr *is_ahead = where == BEFORE ? at_most(b, key, keys) : less(b, key, keys);
    if (where == AMONG) {
        tg_instr *is_earlier =
            less(b, tg_do_cast(b, rival, e->dtype), positions_from(e, start, e->lanes));
        tg_instr *wins_tie =
            tg_do_binary(b, TG_OP_AND, is_earlier, tg_do_binary(b, TG_OP_EQ, key, keys));
        is_ahead = tg_do_binary(b, TG_OP_OR, is_ahead, wins_tie);
    }
    tg_set_next(b, rank, plus(b, rank, tg_do_cast(b, is_ahead, e->dtype)));
    tg_end(b);
    return tg_do_final(b, rank);
}

tg_instr *tg_sort_by_ranking(const tg_entries *e, tg_instr *count)
{
    tg_builder *b = e->b;
    tg_instr *list = tg_do_pin(b, e->list), *zero = tg_do_int(b, 0);
    tg_instr *first = count_to(b, count, e->lanes);
    tg_instr *end = minimum(b, plus(b, first, tg_do_int(b, e->lanes)), count);
    tg_instr *keys = tg_load_keys(e, list, first, e->lanes), *ranks = number(b, keys, 0);
    ranks = add_rivals(e, list, keys, ranks, zero, first, BEFORE);
    ranks = add_rivals(e, list, keys, ranks, first, end, AMONG);
    ranks = add_rivals(e, list, keys, ranks, end, count, AFTER);
    store_at(b, e->counters, zero, ranks);

    tg_instr *places = tg_do_pin(b, e->counters), *index = tg_begin_loop(b, first, end, 1);
    tg_store_entries(e, e->spare, load_at(b, e->dtype, 1, places, minus(b, index, first)),
                     tg_load_entries(e, list, index, 1));
    tg_end(b);
    tg_end(b);
    return tg_do_pin(b, e->spare);
}

static tg_instr *extreme_key(const tg_entries *e, tg_op op, tg_instr *list, tg_instr *count)
{
    tg_builder *b = e->b;
    tg_instr *any = tg_do_splat(b, tg_load_keys(e, list, tg_do_int(b, 0), 1), e->lanes);
    tg_instr *first = count_to(b, count, e->lanes), *extreme = tg_do_carry(b, any);
    tg_instr *exists =
        less(b, tg_do_lanes(b, any->type), tg_do_cast(b, minus(b, count, first), e->dtype));
    tg_instr *keys = tg_do_select(b, exists, tg_load_keys(e, list, first, e->lanes), any);
    tg_set_next(b, extreme, tg_do_binary(b, op, extreme, keys));
    tg_end(b);
    return tg_fold_lanes(b, op, tg_do_final(b, extreme));
}

/* One pass of the radix sort. Digits are those of a key's distance from the least key. */
typedef struct {
    tg_instr *from, *to, *count;
    tg_instr *least, *shift, *radix;
} pass;

static tg_instr *distance_between(const tg_entries *e, tg_instr *low, tg_instr *high)
{
    tg_dtype unsigned_dtype = e->dtype == TG_I32 ? TG_U32 : TG_U64;
    return tg_do_cast(e->b, tg_do_cast(e->b, minus(e->b, high, low), unsigned_dtype), TG_U64);
}

static tg_instr *digit_of(const tg_entries *e, const pass *p, tg_instr *from, int index)
{
    tg_builder *b = e->b;
    tg_instr *key = tg_load_keys(e, from, tg_do_int(b, index), 1);
    tg_instr *high = tg_do_binary(b, TG_OP_SHR, distance_between(e, p->least, key), p->shift);
    return tg_do_binary(b, TG_OP_AND, tg_do_cast(b, high, TG_I64),
                        minus(b, p->radix, tg_do_int(b, 1)));
}

/* Advances the counter of each entry's digit. If `moves`, the entry goes where that pointed. */
static void count_digits(const tg_entries *e, const pass *p, bool moves)
{
    tg_builder *b = e->b;
    for (tg_sweep w = {b, p->count, TG_BATCH}; tg_sweep_next(&w);) {
        tg_instr *from = tg_do_offset(b, p->from, w.at, entry_bytes(e));
        tg_instr *digits[TG_BATCH], *entries[TG_BATCH], *places[TG_BATCH];
        for (int i = 0; i < w.lanes; i++) {
            digits[i] = digit_of(e, p, from, i);
            entries[i] = tg_load_entries(e, from, tg_do_int(b, i), 1);
        }
        for (int i = 0; i < w.lanes; i++) {
            places[i] = load_at(b, TG_U32, 1, tg_do_pin(b, e->counters), digits[i]);
            store_at(b, e->counters, digits[i], plus(b, places[i], number(b, places[i], 1)));
        }
        for (int i = 0; i < w.lanes && moves; i++)
            tg_store_entries(e, p->to, places[i], entries[i]);
    }
}

static void turn_counts_into_places(const tg_entries *e, const pass *p)
{
    tg_builder *b = e->b;
    tg_instr *counters = tg_do_pin(b, e->counters), *digit = count_to(b, p->radix, 1);
    tg_instr *place = tg_do_carry(b, tg_do_bits(b, TG_SCALAR_OF(TG_U32), 0));
    tg_set_next(b, place, plus(b, place, load_at(b, TG_U32, 1, counters, digit)));
    store_at(b, counters, digit, place);
    tg_end(b);
}

static void run_pass(const tg_entries *e, const pass *p)
{
    tg_builder *b = e->b;
    tg_instr *zeros = tg_do_bits(b, (tg_value_type){TG_U32, e->lanes}, 0);
    store_at(b, e->counters, count_to(b, p->radix, e->lanes), zeros);
    tg_end(b);
    count_digits(e, p, false);
    turn_counts_into_places(e, p);
    count_digits(e, p, true);
}

tg_instr *tg_sort_by_digits(const tg_entries *e, tg_instr *count)
{
    tg_builder *b = e->b;
    tg_instr *list = tg_do_pin(b, e->list), *least = extreme_key(e, TG_OP_MINIMUM, list, count);
    tg_instr *range = distance_between(e, least, extreme_key(e, TG_OP_MAXIMUM, list, count));
    tg_instr *bits = tg_do_select(b, less(b, count, tg_do_int(b, ENTRIES_FOR_WIDE_DIGITS)),
                                  tg_do_int(b, NARROW_DIGIT), tg_do_int(b, WIDE_DIGIT));

    tg_instr *round = count_to(b, tg_do_int(b, 64 / NARROW_DIGIT), 1);
    pass p = {tg_do_carry(b, list), tg_do_carry(b, e->spare), count, least};
    p.shift = tg_do_cast(b, times(b, round, bits), TG_U64);
    p.radix = tg_do_binary(b, TG_OP_SHL, tg_do_int(b, 1), bits);
    tg_instr *unsorted = tg_do_binary(b, TG_OP_SHR, range, p.shift);
    tg_do_break_if(b, tg_do_binary(b, TG_OP_EQ, unsorted, number(b, unsorted, 0)));
    run_pass(e, &p);
    tg_set_next(b, p.from, p.to);
    tg_set_next(b, p.to, p.from);
    tg_end(b);
    return tg_do_pin(b, tg_do_final(b, p.from));
}
