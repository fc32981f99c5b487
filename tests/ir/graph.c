/* Type rules, interning, requirements, transfer and the verifier. */
#include "graphs.h"

#include "ir/build.h"
#include "ir/verify.h"

static const char operands[] = "dim n in 1..100\n"
                               "input %x: f32[2,3] input %v: f32[n] input %i: i32[2,3] "
                               "input %s: f32[] input %image: f32[1,4,7] input %w: f32[6,2,3]\n";

static const struct {
    const char *call, *type;
} valid[] = {
    {"lt(%x, %x)", "bool[2,3]"},
    {"broadcast_in_dim(%x, shape=[3,n,2], axes=[2,0])", "f32[3,n,2]"},
    {"slice(%v, shape=[n], start=[n-1], step=[-1])", "f32[n]"},
    {"slice(%x, shape=[0,3], start=[9,0], step=[1,1])", "f32[0,3]"},
    {"window(%image, axes=[2], size=[2], stride=[2], dilation=[3])", "f32[1,4,2,2]"},
    {"pad(%v, %s, before=[1], after=[n])", "f32[2*n+1]"},
    {"concat(%x, %x, %x, axis=1)", "f32[2,9]"},
    {"gather(%v, %i, follows=[-1])", "f32[2,3]"},
    {"dot_general(%w, %x, lhs_contract=[2], rhs_contract=[1], lhs_batch=[1], rhs_batch=[0])",
     "f32[2,6]"},
    {"conv(%image, %w, stride=[2], dilation=[1], before=[1], after=[2], groups=2)", "f32[1,6,4]"},
};

static const struct {
    const char *call;
    tg_status status;
    const char *cause;
} invalid[] = {
    {"add(%x)", TG_ERR_ARG, "add(f32[2,3]): takes 2 operands"},
    {"add(%x, %i)", TG_ERR_DTYPE, "add(f32[2,3], i32[2,3]): the dtypes f32 and i32 differ"},
    {"add(%x, %v)", TG_ERR_SHAPE, "the shapes [2,3] and [n] differ"},
    {"exp(%i)", TG_ERR_DTYPE, "not defined on i32"},
    {"select(%x, %x, %x)", TG_ERR_DTYPE, "the condition must be bool"},
    {"bitcast(%x, to=i64)", TG_ERR_DTYPE, "i64 is not an integer or float of the same size"},
    {"broadcast_in_dim(%x, shape=[2,4], axes=[0,1])", TG_ERR_SHAPE, "axis 1 is 3, so it cannot"},
    {"broadcast_in_dim(%s, shape=[1073741824,1073741824])", TG_ERR_ARG, "is too large"},
    {"reshape(%x, shape=[7])", TG_ERR_SHAPE, "the shape [7] has 7 elements but must have 6"},
    {"reshape(%x, shape=[-2,-3])", TG_ERR_SHAPE, "the shape [-2,-3] has a negative length"},
    {"refine(%v, shape=[101])", TG_ERR_SHAPE, "axis 0 is n and must equal 101"},
    {"transpose(%x, order=[1,1])", TG_ERR_ARG, "order names axis 1 twice"},
    {"transpose(%x, order=[n,1])", TG_ERR_ARG, "is symbolic"},
    {"slice(%v, shape=[n], start=[1], step=[1])", TG_ERR_SHAPE, "position n must lie in axis 0"},
    {"slice(%v, shape=[2], start=[0], step=[-1])", TG_ERR_SHAPE, "position -1 on axis 0"},
    {"slice(%v, shape=[1], start=[0], step=[0])", TG_ERR_ARG, "the step on axis 0 is 0"},
    {"window(%x, axes=[1], size=[2], stride=[1], dilation=[3])", TG_ERR_SHAPE, "spans 4"},
    {"window(%x, axes=[1], size=[2], stride=[0], dilation=[1])", TG_ERR_ARG, "stride [0]"},
    {"pad(%v, %s, before=[-1], after=[0])", TG_ERR_ARG, "before [-1] must be at least 0"},
    {"pad(%v, %v, before=[1], after=[0])", TG_ERR_SHAPE, "must be a scalar"},
    {"concat(axis=0)", TG_ERR_ARG, "takes at least 1 operand"},
    {"concat(%image, %w, axis=0)", TG_ERR_SHAPE, "axis 1 is 2 in operand 1 but 4 in the first"},
    {"gather(%x, %i, follows=[-1,-1])", TG_ERR_ARG, "one -1 for each operand of indices"},
    {"gather(%x, %i, follows=[1,-1])", TG_ERR_SHAPE, "must not be longer than axis 0"},
    {"gather(%v, %x, follows=[-1])", TG_ERR_DTYPE, "indices must be integers"},
    {"reduce(%x, combine=sub, axes=[0])", TG_ERR_ARG, "combine is sub"},
    {"reduce(%x, combine=add, axes=[2])", TG_ERR_ARG, "names axis 2, but the rank is 2"},
    {"dot_general(%x, %x, lhs_contract=[1], rhs_contract=[0])", TG_ERR_SHAPE,
     "dot_general(f32[2,3], f32[2,3]): contracted lhs axis 1 is 3 but rhs axis 0 is 2"},
    {"dot_general(%x, %x, lhs_contract=[1], lhs_batch=[1])", TG_ERR_ARG, "both batched and"},
    {"conv(%image, %w, stride=[1], dilation=[1], before=[0], after=[0], groups=1)", TG_ERR_SHAPE,
     "the input has 4 channels but the weights take 2"},
    {"conv(%image, %w, groups=2)", TG_ERR_ARG, "stride is [] but must have 1 entry"},
    {"result(%x, index=0)", TG_ERR_ARG, "the operand is not a tuple"},
    {"kernel(%x, body={ input %a: f32[] })", TG_ERR_SHAPE, "but the body takes f32[]"},
    {"kernel(body={}) %z = result(%y, index=0)", TG_ERR_ARG, "kernel has no result 0"},
    {"kernel(body={}) %z = neg(%y)", TG_ERR_ARG, "operand 0 is a tuple"},
};

static tg_module module_of_call(tg_ir *ir, const char *call)
{
    return parse_text(ir, tg_format(&ir->arena, "%s%%y = %s output y = %%y", operands, call));
}

static void check_valid(tg_ir *ir, const void *data)
{
    int i = *(const int *)data;
    tg_module module = module_of_call(ir, valid[i].call);
    ck_assert_str_eq(tg_type_text(ir, module.body->results.at[0]->type), valid[i].type);
    ck_assert_int_eq(module.requirements.count, 0);
    tg_verify(ir, module.body, TG_FORM_PRIMITIVES);
}

START_TEST(each_op_infers_its_type)
{
    run_in_ir(check_valid, &_i);
}
END_TEST

static void make_call(tg_ir *ir, const void *call)
{
    module_of_call(ir, call);
}

static void check_error(tg_error error, tg_status status, const char *cause)
{
    ck_assert_msg(error.status == status && strstr(error.message, cause), "status %d: %s",
                  error.status, error.message);
}

START_TEST(a_bad_call_names_its_cause)
{
    check_error(try_in_ir(make_call, invalid[_i].call), invalid[_i].status, invalid[_i].cause);
}
END_TEST

static const tg_node *ramp(tg_ir *ir, int64_t count)
{
    tg_blob *data = tg_blob_defer(&ir->arena, tg_blob_new((size_t)count));
    for (int64_t i = 0; i < count; i++)
        ((uint8_t *)data->bytes)[i] = (uint8_t)i;
    return tg_ir_constant(ir, tg_ir_type(ir, TG_U8, &TG_SHAPE(count)), data);
}

static void check_interning(tg_ir *ir, const void *unused)
{
    (void)unused;
    ck_assert_ptr_eq(ramp(ir, 256), ramp(ir, 256));
    ck_assert_ptr_ne(ramp(ir, 257), ramp(ir, 257));
    ck_assert_ptr_ne(tg_ir_scalar(ir, TG_F32, 0.0), tg_ir_scalar(ir, TG_F32, -0.0));
    ck_assert_ptr_ne(tg_ir_scalar(ir, TG_F32, 0), tg_ir_scalar(ir, TG_I32, 0));
    tg_shape with_leftovers = {2, {2, 3, 99}};
    ck_assert_ptr_eq(tg_ir_reshape(ir, ramp(ir, 6), with_leftovers),
                     tg_ir_reshape(ir, ramp(ir, 6), TG_SHAPE(2, 3)));
}

START_TEST(equal_nodes_are_identical)
{
    run_in_ir(check_interning, NULL);
}
END_TEST

static void specialize_slice(tg_ir *ir, const void *length)
{
    tg_module module = module_of_call(ir, "slice(%v, shape=[n-4], start=[4], step=[1])");
    ck_assert_int_eq(module.symbols.count, 1);
    ck_assert_int_eq(module.requirements.count, 1);
    ck_assert_str_eq(module.requirements.at[0].message,
                     "slice(f32[n]): the length n-4 must not be negative");

    tg_module fixed =
        tg_transfer_module(&(tg_transfer){ir, ir, always_the_same, (void *)length}, &module);
    ck_assert_int_eq(fixed.symbols.count + fixed.requirements.count, 0);
    ck_assert_int_eq(tg_node_length(fixed.body->results.at[0], 0), *(const int64_t *)length - 4);
}

START_TEST(what_cannot_be_proven_is_checked_once_lengths_are_known)
{
    run_in_ir(specialize_slice, &(int64_t){4});
    run_in_ir(specialize_slice, &(int64_t){100});
    check_error(try_in_ir(specialize_slice, &(int64_t){3}), TG_ERR_SHAPE, "negative length");
    check_error(try_in_ir(specialize_slice, &(int64_t){101}), TG_ERR_SHAPE,
                "dimension n is 101 but must be at most 100");
}
END_TEST

static void check_transfer_outlives_source(tg_ir *to, const void *unused)
{
    (void)unused;
    tg_ir from = {};
    tg_module module = module_of_call(&from, "reshape(%v, shape=[2,n/2])");
    const char *text = tg_format(&to->arena, "%s", module_text(&from, &module));
    tg_ir untouched = from;
    tg_module copy = tg_transfer_module(&(tg_transfer){to, &from}, &module);
    ck_assert_ptr_eq(from.arena.next, untouched.arena.next);
    tg_ir_free(&from);

    ck_assert_int_eq(copy.requirements.count, 1);
    ck_assert_str_eq(module_text(to, &copy), text);
}

START_TEST(a_transferred_module_outlives_its_source)
{
    run_in_ir(check_transfer_outlives_source, NULL);
}
END_TEST

static void verify_as_kernels(tg_ir *ir, const void *call)
{
    tg_verify(ir, module_of_call(ir, call).body, TG_FORM_KERNELS);
}

static void verify_open_region(tg_ir *ir, const void *unused)
{
    (void)unused;
    const tg_node *stray = tg_ir_param(ir, 0, tg_ir_type(ir, TG_F32, &TG_SCALAR_SHAPE));
    tg_verify(ir, tg_ir_region(ir, (tg_nodes){}, (tg_nodes){&stray, 1}), TG_FORM_ANY);
}

START_TEST(the_verifier_finds_what_a_stage_forbids)
{
    check_error(try_in_ir(verify_as_kernels, "neg(%x)"), TG_ERR_INTERNAL, "neg remains");
    check_error(try_in_ir(verify_open_region, NULL), TG_ERR_INTERNAL, "reads parameter 0");
}
END_TEST

START_TEST(elements_round_once_and_saturate)
{
    uint16_t half;
    tg_element_set(TG_BF16, &half, 0, 1 + 0x1p-8 + 0x1p-40);
    ck_assert_double_eq(tg_element_get(TG_BF16, &half, 0), 1 + 0x1p-7);
    tg_element_set(TG_BF16, &half, 0, 1 + 0x1p-8);
    ck_assert_double_eq(tg_element_get(TG_BF16, &half, 0), 1);
    int64_t whole[2];
    tg_element_set(TG_I64, whole, 0, INFINITY);
    tg_element_set(TG_I64, whole, 1, NAN);
    ck_assert_int_eq(whole[0], INT64_MAX);
    ck_assert_int_eq(whole[1], 0);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, each_op_infers_its_type, 0, TG_COUNT_OF(valid));
    tcase_add_loop_test(tests, a_bad_call_names_its_cause, 0, TG_COUNT_OF(invalid));
    tcase_add_test(tests, equal_nodes_are_identical);
    tcase_add_test(tests, what_cannot_be_proven_is_checked_once_lengths_are_known);
    tcase_add_test(tests, a_transferred_module_outlives_its_source);
    tcase_add_test(tests, the_verifier_finds_what_a_stage_forbids);
    tcase_add_test(tests, elements_round_once_and_saturate);
}
