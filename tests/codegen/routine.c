/* Control flow, calls and the instructions that are neither elementwise nor masked. */
#include "harness.h"
#include "ir/element.h"
#include "map.h"

#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

static tg_ir ir;

static void *load(const tg_builder *b)
{
    return load_routine(&ir, tg_host_target(), b->routine);
}

static tg_instr *add(tg_builder *b, tg_instr *x, tg_instr *y)
{
    return tg_do_binary(b, TG_OP_ADD, x, y);
}

START_TEST(carries_advance_together_and_survive_an_empty_loop)
{
    tg_builder b = tg_begin_routine(&ir, "fibonacci", TG_SCALAR_OF(TG_I64));
    tg_begin_loop(&b, tg_do_int(&b, 2), tg_do_argument(&b, TG_I64), 3);
    tg_instr *older = tg_do_carry(&b, tg_do_int(&b, 5)), *newer = tg_do_carry(&b, tg_do_int(&b, 8));
    tg_set_next(&b, older, newer);
    tg_set_next(&b, newer, add(&b, older, newer));
    tg_end(&b);
    tg_do_return(&b, tg_do_final(&b, older));

    int64_t (*run)(int64_t) = (int64_t (*)(int64_t))load(&b);
    ck_assert_int_eq(run(-7), 5);
    ck_assert_int_eq(run(2), 5);
    ck_assert_int_eq(run(3), 8);
    ck_assert_int_eq(run(11), 21);
    ck_assert_int_eq(run(12), 34);
    tg_ir_free(&ir);
}
END_TEST

START_TEST(a_break_keeps_the_carries_of_its_trip_and_a_return_leaves_at_once)
{
    tg_builder b = tg_begin_routine(&ir, "sum", TG_SCALAR_OF(TG_I64));
    tg_instr *breaks_at = tg_do_argument(&b, TG_I64), *returns_at = tg_do_argument(&b, TG_I64);
    tg_instr *i = tg_begin_loop(&b, tg_do_int(&b, 1), tg_do_int(&b, 11), 1);
    tg_instr *sum = tg_do_carry(&b, tg_do_int(&b, 0));
    tg_set_next(&b, sum, add(&b, sum, i));
    tg_begin_if(&b, tg_do_binary(&b, TG_OP_LT, tg_do_int(&b, 2), i));
    tg_do_break_if(&b, tg_do_binary(&b, TG_OP_LE, breaks_at, i));
    tg_end(&b);
    tg_begin_if(&b, tg_do_binary(&b, TG_OP_EQ, returns_at, i));
    tg_do_return(&b, tg_do_unary(&b, TG_OP_NEG, sum));
    tg_end(&b);
    tg_end(&b);
    tg_do_return(&b, tg_do_final(&b, sum));

    int64_t (*run)(int64_t, int64_t) = (int64_t (*)(int64_t, int64_t))load(&b);
    ck_assert_int_eq(run(99, 99), 55);
    ck_assert_int_eq(run(5, 99), 10);
    ck_assert_int_eq(run(0, 99), 3);
    ck_assert_int_eq(run(99, 4), -6);
    tg_ir_free(&ir);
}
END_TEST

START_TEST(locals_are_aligned_and_pins_see_earlier_stores)
{
    tg_builder b = tg_begin_routine(&ir, "reverse", TG_SCALAR_OF(TG_POINTER));
    tg_instr *out = tg_do_argument(&b, TG_POINTER), *local = tg_do_local(&b, 100000);
    tg_instr *far = tg_do_offset(&b, local, tg_do_int(&b, -999), -100);
    tg_value_type type = {TG_F32, 4};
    tg_do_prefetch(&b, tg_do_bits(&b, TG_SCALAR_OF(TG_POINTER), 0));
    tg_do_store(&b, far, tg_do_lanes(&b, type), NULL);
    tg_instr *x = tg_do_load(&b, type, tg_do_pin(&b, far), NULL);
    tg_instr *last = tg_do_shuffle(&b, x, x, (int[]){3}, 1);
    tg_instr *squares = tg_do_mul_add(&b, x, x, last);
    tg_do_store(&b, out, tg_do_shuffle(&b, x, squares, (int[]){7, 6, 1}, 3), NULL);
    tg_do_return(&b, local);

    float results[] = {-1, -1, -1, -1};
    uintptr_t address = (uintptr_t)((void *(*)(float *))load(&b))(results);
    ck_assert_uint_eq(address % 64, 0);
    ck_assert_mem_eq(results, ((float[]){12, 7, 1, -1}), sizeof results);
    tg_ir_free(&ir);
}
END_TEST

/* Compilers may assume that their callers widen small integers, so this looks at all 32 bits. */
static double weigh(int32_t small, uint32_t flag, float scale)
{
    return (small + (double)flag) * scale;
}

START_TEST(calls_follow_the_c_convention)
{
    tg_builder b = tg_begin_routine(&ir, "caller", TG_SCALAR_OF(TG_F64));
    tg_instr *function = tg_do_argument(&b, TG_POINTER), *x = tg_do_argument(&b, TG_I32);
    tg_instr *in[] = {tg_do_cast(&b, x, TG_I8), tg_do_cast(&b, x, TG_BOOL),
                      tg_do_cast(&b, x, TG_F32)};
    tg_do_return(&b, tg_do_call(&b, TG_SCALAR_OF(TG_F64), function, in, 3));

    ck_assert_double_eq(((double (*)(void *, int32_t))load(&b))((void *)weigh, 0x1fd),
                        (-3 + 1) * 0x1fd);
    tg_ir_free(&ir);
}
END_TEST

typedef int32_t meeting(atomic_int *arrived);

static atomic_int arrived;

static void *arrive_late(void *meet)
{
    usleep(20000);
    ((meeting *)meet)(&arrived);
    return NULL;
}

START_TEST(await_waits_for_another_thread)
{
    tg_value_type i32 = TG_SCALAR_OF(TG_I32);
    tg_builder b = tg_begin_routine(&ir, "meet", i32);
    tg_instr *counter = tg_do_argument(&b, TG_POINTER);
    tg_instr *before = tg_do_atomic_add(&b, counter, tg_do_bits(&b, i32, 5));
    tg_do_await(&b, counter, tg_do_bits(&b, i32, 10));
    tg_do_return(&b, before);

    void *meet = load(&b);
    pthread_t other;
    ck_assert(!pthread_create(&other, NULL, arrive_late, meet));
    int32_t found = ((meeting *)meet)(&arrived);
    ck_assert_int_eq(arrived, 10);
    ck_assert(found == 0 || found == 5);
    pthread_join(other, NULL);
    tg_ir_free(&ir);
}
END_TEST

/* y[i] = op(x[i], x[i]) for `uses` vectors, each by an instruction of its own. */
static tg_builder build_uses(tg_op op, tg_value_type type, int uses)
{
    tg_builder b = tg_begin_routine(&ir, "uses", TG_NO_VALUE);
    tg_instr *x = tg_do_argument(&b, TG_POINTER), *y = tg_do_argument(&b, TG_POINTER);
    int64_t bytes = type.lanes * (int64_t)tg_dtype_size(type.dtype);
    for (int i = 0; i < uses; i++) {
        tg_instr *in = tg_do_load(&b, type, tg_do_offset(&b, x, tg_do_int(&b, i), bytes), NULL);
        tg_do_store(&b, tg_do_offset(&b, y, tg_do_int(&b, i), bytes),
                    op == TG_OP_POW ? tg_do_binary(&b, op, in, in) : tg_do_unary(&b, op, in), NULL);
    }
    return b;
}

static bool calls_shared(const tg_builder *b, tg_op op)
{
    tg_unit unit = {};
    TG_PUSH(&ir.arena, unit.routines, b->routine);
    return strstr(tg_emit_unit(&ir.arena, tg_host_target(), &unit, TG_CODE_LLVM_IR).bytes,
                  tg_format(&ir.arena, "@tg.%s.", tg_op_text(op)));
}

START_TEST(a_function_with_many_uses_is_shared_and_gives_the_same_bits)
{
    enum { USES = 10, MOST_BYTES = USES * 32 * sizeof(double) };
    const struct {
        tg_op op;
        tg_value_type type;
    } cases[] = {{TG_OP_EXP, {TG_F32, 32}},
                 {TG_OP_SIN, {TG_F64, 32}},
                 {TG_OP_POW, {TG_F32, 3}},
                 {TG_OP_TANH, {TG_F16, 8}},
                 {TG_OP_LOG, {TG_F64, 1}}};
    tg_value_type type = cases[_i].type;
    char x[MOST_BYTES], shared[MOST_BYTES] = {}, inlined[MOST_BYTES] = {};
    for (int i = 0; i < USES * type.lanes; i++)
        tg_element_set(type.dtype, x, i, random_real(0.1, 5));

    typedef void uses(const void *x, void *y);
    tg_builder many = build_uses(cases[_i].op, type, USES), one = build_uses(cases[_i].op, type, 1);
    ck_assert(calls_shared(&many, cases[_i].op) && !calls_shared(&one, cases[_i].op));
    ((uses *)load(&many))(x, shared);
    uses *once = (uses *)load(&one);
    size_t bytes = (size_t)type.lanes * tg_dtype_size(type.dtype);
    for (size_t i = 0; i < USES; i++)
        once(x + i * bytes, inlined + i * bytes);
    ck_assert_mem_eq(shared, inlined, sizeof shared);
    tg_ir_free(&ir);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, a_function_with_many_uses_is_shared_and_gives_the_same_bits, 0, 5);
    tcase_add_test(tests, carries_advance_together_and_survive_an_empty_loop);
    tcase_add_test(tests, a_break_keeps_the_carries_of_its_trip_and_a_return_leaves_at_once);
    tcase_add_test(tests, locals_are_aligned_and_pins_see_earlier_stores);
    tcase_add_test(tests, calls_follow_the_c_convention);
    tcase_add_test(tests, await_waits_for_another_thread);
}
