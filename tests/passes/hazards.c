/* Graphs on which a careless compiler reads outside a buffer, or gets a wrong value. Random graphs
 * reach each of them only once in tens of thousands of seeds. */
#include "codegen/codegen.h"
#include "compiled.h"
#include "graphs.h"
#include "runs.h"

typedef struct {
    const char *statements; /* they define %y */
    tg_ints lengths;
} hazard;

static const hazard hazards[] = {
    /* The windows hold only padding, which stands for 0 whatever byte the rows are stored as. */
    {"input %x: i8[2,18,0,1] input %w: i8[1,18,1,4] "
     "%y = conv(%x, %w, stride=[1,1], dilation=[1,1], before=[0,0], after=[1,3], groups=1)"},
    /* The lane of the padding divides two zeros that LLVM can see. */
    {"input %a: f32[8] input %b: f32[8] %q = div(%a, %b) %zero: f32[] = constant(data=0) "
     "%y = pad(%q, %zero, before=[0], after=[1])"},
    {"input %a: f64[4] input %b: f64[4] %q = div(%a, %b) %zero: f64[] = constant(data=0) "
     "%y = pad(%q, %zero, before=[0], after=[1])"},
    /* Moved into the weights, the scale would make one infinite, and its product with 0 a NaN. */
    {"input %x: f32[3,1] %zero: f32[] = constant(data=0) %p = pad(%x, %zero, before=[0,0], "
     "after=[0,1]) "
     "%w: f32[2,2] = constant(data=[1, 2, 3e38, 4]) %d = dot_general(%p, %w, lhs_contract=[1], "
     "rhs_contract=[0]) "
     "%two: f32[] = constant(data=2) %c = broadcast_in_dim(%two, shape=[3,2]) %y = mul(%d, %c)"},
    /* The loop over an odd last element loads at one place, and at an even length it does not run.
     */
    {"dim n in 1..64 input %x: f32[(n+1)/2,1] %zero: f32[] = constant(data=0) "
     "%p = pad(%x, %zero, before=[0,0], after=[0,1]) %r = reshape(%p, shape=[2*((n+1)/2)]) "
     "%y = slice(%r, shape=[n], start=[0], step=[1])",
     {2, {13, 14}}},
    /* An index whose quotient is always 0, into an operand that may be empty. */
    {"dim n in 0..3 input %x: f32[(n+3)/4] %b = broadcast_in_dim(%x, shape=[(n+3)/4,4], axes=[0]) "
     "%r = reshape(%b, shape=[4*((n+3)/4)]) %s = slice(%r, shape=[n], start=[0], step=[1]) "
     "%y = reduce(%s, combine=add, axes=[0])",
     {3, {0, 1, 3}}},
    /* A length that is never above 0, though it is not the number 0. */
    {"dim n in 0..1 input %x: f32[2,n+1] %s = slice(%x, shape=[2,(n+1)/2-1], start=[0,2], "
     "step=[1,2]) "
     "%y = reduce(%s, combine=add, axes=[0,1])",
     {1, {1}}},
    /* The last tasks need none of the first part, whose tile repeats the row before its end. */
    {"input %a: f32[4,5,6] input %b: f32[4,6] input %c: f32[4,7,1,6] input %d: f32[4,7,5,6] input "
     "%s: f32[] "
     "%bb = broadcast_in_dim(%b, shape=[4,5,6], axes=[0,2]) %r = rem(%a, %bb) "
     "%rb = broadcast_in_dim(%r, shape=[4,7,5,6], axes=[0,2,3]) %j = concat(%rb, %c, %d, axis=2) "
     "%p = pad(%j, %s, before=[1,0,0,0], after=[0,0,0,0]) %y = transpose(%p, order=[2,1,0,3])"},
};

static tg_module module_of(tg_ir *ir, const char *statements)
{
    return parse_text(ir, tg_format(&ir->arena, "%s output y = %%y", statements));
}

static void check_hazard(tg_ir *ir, const void *data)
{
    const hazard *given = data;
    tg_module module = module_of(ir, given->statements);
    for (int target = 0; target < TEST_TARGETS; target++)
        check_compiled(ir, test_target(ir, target), &module, given->lengths);
}

START_TEST(compiled_code_matches_the_interpreter)
{
    run_in_ir(check_hazard, &hazards[_i]);
}
END_TEST

static void gather_from_nothing(tg_ir *ir, const void *unused)
{
    (void)unused;
    tg_module module = module_of(
        ir, "dim n in 0..64 input %x: f32[n] input %i: i32[1] %y = gather(%x, %i, follows=[-1])");
    tg_blob *inputs[] = {&(tg_blob){"", 0}, &(tg_blob){&(int32_t){}, sizeof(int32_t)}};
    const tg_executable *executable =
        tg_executable_new(ir, &module, (tg_executable_options){.target = tg_host_target()});
    run_executable(ir, executable, &(guarded_run){&(int64_t){}, inputs});
}

START_TEST(a_table_that_turns_out_empty_is_not_read)
{
    ck_assert_int_eq(try_in_ir(gather_from_nothing, NULL).status, TG_ERR_RANGE);
}
END_TEST

/* The index is checked ahead of the write to the state, on a stand-in for the table. */
static void add_to_state_from_complex_table(tg_ir *ir, const void *index)
{
    tg_module module = module_of(
        ir, "input %x: c64[3] input %i: i64[] input %s: f32[] %g = gather(%x, %i, follows=[-1]) "
            "%part = real(%g) %t = add(%s, %part) %y = neg(%t) output t = %t replaces %s");
    float table[] = {1, 2, 3, 4, 5, 6};
    tg_blob *inputs[] = {&(tg_blob){table, sizeof table},
                         &(tg_blob){&(int64_t){*(const int64_t *)index}, sizeof(int64_t)},
                         &(tg_blob){&(float){10}, sizeof(float)}};
    guarded_run run = {&(int64_t){}, inputs};
    run_executable(
        ir, tg_executable_new(ir, &module, (tg_executable_options){.target = tg_host_target()}),
        &run);
    ck_assert_float_eq(*(const float *)run.outputs[0], 15);
}

START_TEST(a_complex_table_is_checked_ahead_of_a_write)
{
    ck_assert_int_eq(try_in_ir(add_to_state_from_complex_table, &(int64_t){2}).status, TG_OK);
    ck_assert_int_eq(try_in_ir(add_to_state_from_complex_table, &(int64_t){3}).status,
                     TG_ERR_RANGE);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, compiled_code_matches_the_interpreter, 0, TG_COUNT_OF(hazards));
    tcase_add_test(tests, a_complex_table_is_checked_ahead_of_a_write);
    tcase_add_test(tests, a_table_that_turns_out_empty_is_not_read);
}
