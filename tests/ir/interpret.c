/* The interpreter judges everything else, so here it meets values that were worked out by hand. */
#include "graphs.h"

#include "ir/build.h"

static tg_blob **run_text(tg_ir *ir, const char *text, tg_module *module)
{
    *module = parse_text(ir, text);
    return tg_interpret(ir, &ir->arena, module, NULL, (int64_t[]){3});
}

/* Statements that define %y, and what it must be. The dimension n, if declared, is 3. */
typedef struct {
    const char *statements, *type, *data;
} example;

static void check_example(tg_ir *ir, const void *data)
{
    const example *e = data;
    tg_module module, expected;
    const tg_blob *got =
        *run_text(ir, tg_format(&ir->arena, "%s output y = %%y", e->statements), &module);
    const tg_blob *want = *run_text(
        ir, tg_format(&ir->arena, "%%y: %s = constant(data=[%s]) output y = %%y", e->type, e->data),
        &expected);
    tg_dtype dtype = expected.body->results.at[0]->type->dtype;
    ck_assert_int_eq(module.body->results.at[0]->type->dtype, dtype);
    ck_assert_uint_eq(got->size, want->size);
    if (tg_dtype_is(dtype, TG_BITS)) {
        ck_assert_mem_eq(got->bytes, want->bytes, want->size);
        return;
    }

    tg_dtype part = dtype == TG_C128 ? TG_F64 : dtype == TG_C64 ? TG_F32 : dtype;
    for (int64_t i = 0; i < (int64_t)(want->size / tg_dtype_size(part)); i++) {
        double a = tg_element_get(part, got->bytes, i), b = tg_element_get(part, want->bytes, i);
        bool is_near = part == TG_F64 && isfinite(b) && fabs(a - b) < 1e-14 * fabs(b);
        ck_assert_msg(is_near || agrees(a, b, 0), "%s: %.17g, not %.17g", e->statements, a, b);
    }
}

#define A(type, data) "%a: " type " = constant(data=[" data "]) "
#define B(type, data) "%b: " type " = constant(data=[" data "]) "
#define UNARY(op, type, a, y) {A(type, a) "%y = " op "(%a)", type, y}
#define BINARY(op, type, a, b, y) {A(type, a) B(type, b) "%y = " op "(%a, %b)", type, y}
#define COMPARE(op, dtype, shape, a, b, y) \
    {A(dtype shape, a) B(dtype shape, b) "%y = " op "(%a, %b)", "bool" shape, y}
#define CAST(from, to, shape, a, y) {A(from shape, a) "%y = cast(%a, to=" to ")", to shape, y}

static const example elementwise[] = {
    BINARY("add", "i8[2]", "127, -128", "1, -1", "-128, 127"),
    BINARY("sub", "u16[1]", "0", "1", "65535"),
    BINARY("mul", "i64[1]", "4611686018427387904", "2", "-9223372036854775808"),
    BINARY("div", "i32[3]", "-7, 7, -2147483648", "2, -2, -1", "-3, -3, -2147483648"),
    BINARY("div", "i64[2]", "9007199254740993, -9223372036854775808", "1, -1",
           "9007199254740993, -9223372036854775808"),
    BINARY("div", "u64[1]", "18446744073709551615", "18446744073709551615", "1"),
    BINARY("rem", "i64[3]", "-7, 7, -9223372036854775808", "2, -2, -1", "-1, 1, 0"),
    BINARY("pow", "i32[4]", "0, -3, 2, 3", "0, 3, 32, 21", "1, -27, 0, 1870418611"),
    BINARY("maximum", "u64[1]", "18446744073709551615", "1", "18446744073709551615"),
    BINARY("minimum", "i8[1]", "-1", "1", "-1"),
    BINARY("and", "u8[1]", "12", "10", "8"),
    BINARY("or", "u8[1]", "12", "10", "14"),
    BINARY("xor", "bool[2]", "true, true", "true, false", "false, true"),
    BINARY("shift_left", "i8[3]", "3, 3, 3", "6, 8, -1", "-64, 0, 0"),
    BINARY("shift_right", "i32[4]", "-8, -8, 8, -8", "1, 32, 99, -1", "-4, -1, 0, -1"),
    BINARY("shift_right", "u64[2]", "18446744073709551615, 5", "63, 64", "1, 0"),
    UNARY("not", "bool[2]", "true, false", "false, true"),
    UNARY("not", "u8[1]", "1", "254"),
    UNARY("neg", "u32[1]", "1", "4294967295"),
    UNARY("abs", "i16[2]", "-32768, -5", "-32768, 5"),
    COMPARE("lt", "u32", "[2]", "4294967295, 1", "1, 2", "false, true"),
    COMPARE("le", "i64", "[2]", "9007199254740993, -1", "9007199254740992, -1", "false, true"),

    BINARY("maximum", "f32[3]", "nan, 1, 1", "1, nan, 2", "nan, nan, 2"),
    BINARY("minimum", "f32[3]", "nan, 1, 1", "1, nan, 2", "nan, nan, 1"),
    BINARY("mul", "f32[2]", "inf, -1", "0, 0", "nan, -0.0"),
    BINARY("div", "f32[2]", "-1, 0", "0, 0", "-inf, nan"),
    BINARY("rem", "f64[2]", "-7.5, 1", "2, 0", "-1.5, nan"),
    BINARY("pow", "f32[3]", "0, -8, 4", "0, 0.5, -0.5", "1, nan, 0.5"),
    BINARY("add", "f16[3]", "2048, 2050, 65504", "1, 1, 16", "2048, 2052, inf"),
    BINARY("add", "bf16[2]", "256, 258", "1, 1", "256, 260"),
    COMPARE("eq", "f32", "[2]", "nan, 0", "nan, -0.0", "false, true"),
    COMPARE("ne", "f32", "[2]", "nan, 0", "nan, -0.0", "true, false"),
    COMPARE("le", "f32", "[2]", "nan, 1", "1, 1", "false, true"),
    UNARY("round", "f32[4]", "0.5, 1.5, 2.5, -0.4", "0, 2, 2, -0.0"),
    UNARY("floor", "f32[2]", "-1.5, 1.5", "-2, 1"),
    UNARY("ceil", "f32[2]", "-1.5, 1.5", "-1, 2"),
    UNARY("sqrt", "f32[2]", "6.25, -1", "2.5, nan"),
    UNARY("exp", "f32[2]", "0, 89", "1, inf"),
    UNARY("log", "f64[3]", "2, 0, -1", "0.69314718055994531, -inf, nan"),
    UNARY("expm1", "f64[1]", "1e-10", "1.00000000005e-10"),
    UNARY("log1p", "f64[1]", "1e-10", "0.99999999995e-10"),
    UNARY("sin", "f64[1]", "1", "0.84147098480789651"),
    UNARY("cos", "f64[1]", "1", "0.54030230586813972"),
    UNARY("tanh", "f64[2]", "1, 100", "0.76159415595576489, 1"),
    UNARY("erf", "f64[1]", "1", "0.84270079294971487"),

    BINARY("mul", "c64[1]", "(1, 2)", "(3, 4)", "(-5, 10)"),
    BINARY("div", "c128[1]", "(-5, 10)", "(3, 4)", "(1, 2)"),
    BINARY("pow", "c128[2]", "(0, 0), (1, 2)", "(0, 0), (2, 0)", "(1, 0), (-3, 4)"),
    UNARY("sqrt", "c64[1]", "(-4, 0)", "(0, 2)"),
    UNARY("expm1", "c128[1]", "(0, 1e-10)", "(-5e-21, 1e-10)"),
    UNARY("expm1", "c128[1]", "(0, 6.283185307179586)",
          "(-2.999519565323715e-32, -2.4492935982947064e-16)"),
    UNARY("log1p", "c128[1]", "(0, 1e-10)", "(5e-21, 1e-10)"),
    COMPARE("eq", "c64", "[2]", "(1, 2), (1, 2)", "(1, 2), (1, 3)", "true, false"),

    CAST("f32", "i32", "[6]", "nan, inf, 3e9, -3e9, 1.2, -2.8",
         "0, 2147483647, 2147483647, -2147483648, 1, -2"),
    CAST("f64", "u64", "[3]", "-1, 1e19, 1e20", "0, 10000000000000000000, 18446744073709551615"),
    CAST("f32", "bool", "[3]", "nan, -0.0, 0.2", "true, false, true"),
    CAST("i32", "i8", "[2]", "300, -129", "44, 127"),
    CAST("i32", "bool", "[2]", "256, 0", "true, false"),
    CAST("i8", "u32", "[1]", "-1", "4294967295"),
    CAST("u64", "f64", "[1]", "18446744073709551615", "18446744073709551616"),
    /* 2^60 + 2^36 + 1, which double would round to a tie. */
    CAST("i64", "f32", "[1]", "1152921573326323713", "1152921642045800448"),
    CAST("c64", "i16", "[1]", "(2.5, 9)", "2"),
    CAST("c64", "bool", "[2]", "(0, 1), (0, 0)", "true, false"),
    CAST("bool", "c128", "[1]", "true", "(1, 0)"),
    {A("f32[1]", "1") "%y = bitcast(%a, to=u32)", "u32[1]", "1065353216"},
    {A("f32[2]", "1, nan") B("f32[2]", "nan, 2") "%c = eq(%a, %a) %y = select(%c, %a, %b)",
     "f32[2]", "1, 2"},
};

START_TEST(elementwise_ops_have_their_written_meaning)
{
    run_in_ir(check_example, &elementwise[_i]);
}
END_TEST

#define MATRIX A("i32[2,3]", "1, 2, 3, 4, 5, 6")
#define TRANSPOSED MATRIX "%t = transpose(%a, order=[1,0]) "
#define EMPTY "%e: f32[2,0] = iota(axis=0) "

static const example structured[] = {
    {"%y: u8[2,3] = iota(axis=1)", "u8[6]", "0, 1, 2, 0, 1, 2"},
    {"dim n %y = size(value=2*n+1)", "i64[1]", "7"},
    {A("i8[2,1]", "1, 2") "%y = broadcast_in_dim(%a, shape=[2,2], axes=[1,0])", "i8[4]",
     "1, 2, 1, 2"},
    {TRANSPOSED "%y = reshape(%t, shape=[2,3])", "i32[6]", "1, 4, 2, 5, 3, 6"},
    {"%a: i8[4,2] = iota(axis=0) %t = transpose(%a, order=[1,0]) %y = reshape(%t, shape=[2,2,1,2])",
     "i8[8]", "0, 1, 2, 3, 0, 1, 2, 3"},
    {"%a: i8[10] = iota(axis=0) %y = slice(%a, shape=[3], start=[9], step=[-3])", "i8[3]",
     "9, 6, 3"},
    {"dim n %a: i8[10] = iota(axis=0) %y = slice(%a, shape=[n], start=[n], step=[2])", "i8[3]",
     "3, 5, 7"},
    {"%a: i8[7] = iota(axis=0) %y = window(%a, axes=[0], size=[2], stride=[2], dilation=[3])",
     "i8[4]", "0, 3, 2, 5"},
    {TRANSPOSED "%v: i32[] = constant(data=9) %y = pad(%t, %v, before=[1,0], after=[0,1])",
     "i32[12]", "9, 9, 9, 1, 4, 9, 2, 5, 9, 3, 6, 9"},
    {MATRIX B("i32[2,1]", "7, 8") "%y = concat(%b, %a, axis=1)", "i32[8]",
     "7, 1, 2, 3, 8, 4, 5, 6"},
    {MATRIX B("u8[2,2]", "2, 0, 1, 1") "%y = gather(%a, %b, follows=[0,-1])", "i32[4]",
     "3, 1, 5, 5"},
    {TRANSPOSED B("i64[2]", "1, 0") "%y = gather(%t, %b, %b, follows=[-1,-1])", "i32[2]", "5, 1"},

    {MATRIX "%y = reduce(%a, combine=mul, axes=[1])", "i32[2]", "6, 120"},
    {MATRIX "%y = reduce(%a, combine=minimum, axes=[0])", "i32[3]", "1, 2, 3"},
    {A("i64[2]", "9007199254740992, 1") "%y = reduce(%a, combine=add, axes=[0])", "i64[1]",
     "9007199254740993"},
    {A("f32[3]", "1e8, 1, -1e8") "%y = reduce(%a, combine=add, axes=[0])", "f32[1]", "1"},
    {"%a: f16[] = constant(data=1) %b = broadcast_in_dim(%a, shape=[5000,2], axes=[]) "
     "%y = reduce(%b, combine=add, axes=[0])",
     "f16[2]", "5000, 5000"},
    {A("f32[2,2]", "nan, 1, 1, nan") "%y = reduce(%a, combine=maximum, axes=[1])", "f32[2]",
     "nan, nan"},
    {EMPTY "%y = reduce(%e, combine=maximum, axes=[1])", "f32[2]", "-inf, -inf"},
    {EMPTY
     "%y = dot_general(%e, %e, lhs_contract=[1], rhs_contract=[1], lhs_batch=[], rhs_batch=[])",
     "f32[4]", "0, 0, 0, 0"},
    {TRANSPOSED
     "%y = dot_general(%a, %t, lhs_contract=[1], rhs_contract=[0], lhs_batch=[], rhs_batch=[])",
     "i32[4]", "14, 32, 32, 77"},
    {TRANSPOSED
     "%y = dot_general(%a, %t, lhs_contract=[0], rhs_contract=[1], lhs_batch=[1], rhs_batch=[0])",
     "i32[3]", "17, 29, 45"},
    {A("c64[2]", "(0, 1), (1, 1)") "%y = dot_general(%a, %a, lhs_contract=[0], rhs_contract=[0], "
                                   "lhs_batch=[], rhs_batch=[])",
     "c64[1]", "(-1, 2)"},
    {A("f32[1,2,3]", "1, 2, 3, 4, 5, 6")
         B("f32[2,1,2]", "1, 10, 100, 1000") "%y = conv(%a, %b, stride=[1], dilation=[2], "
                                             "before=[1], after=[0], groups=2)",
     "f32[4]", "20, 31, 5000, 6400"},

    {MATRIX "%k = kernel(%a, body={ input %0: i32[2,3] %1 = neg(%0) %2 = buffer(%1) output %0 "
            "output %2 }) "
            "%y = result(%k, index=1)",
     "i32[6]", "-1, -2, -3, -4, -5, -6"},
};

START_TEST(views_sums_and_kernels_have_their_written_meaning)
{
    run_in_ir(check_example, &structured[_i]);
}
END_TEST

static const struct {
    example run;
    tg_status status;
    const char *message;
} failures[] = {
    {BINARY("div", "i32[2]", "2, 5", "1, 0", ""), TG_ERR_RANGE, "div: an integer divisor is 0"},
    {BINARY("rem", "u8[1]", "2", "0", ""), TG_ERR_RANGE, "rem: an integer divisor is 0"},
    {BINARY("pow", "i8[1]", "2", "-1", ""), TG_ERR_RANGE,
     "pow: the integer exponent -1 is negative"},
    {{MATRIX B("i8[2]", "0, 3") "%y = gather(%a, %b, follows=[0,-1])"},
     TG_ERR_RANGE,
     "gather: index 3 is outside axis 1, of length 3"},
    {{MATRIX B("i8[2]", "-1, 0") "%y = gather(%a, %b, follows=[0,-1])"},
     TG_ERR_RANGE,
     "gather: index -1 is outside axis 1, of length 3"},
    {{"dim n " A("i8[2]", "1, 2") "%y = slice(%a, shape=[n], start=[0], step=[1])"},
     TG_ERR_SHAPE,
     "slice(i8[2]): position n-1 must lie in axis 0, of length 2"},
    {UNARY("relu", "f32[1]", "1", ""), TG_ERR_UNSUPPORTED,
     "relu must be lowered before it is interpreted"},
};

START_TEST(bad_data_is_an_error_that_names_the_cause)
{
    tg_error error = try_in_ir(check_example, &failures[_i].run);
    ck_assert_str_eq(error.message, failures[_i].message);
    ck_assert_int_eq(error.status, failures[_i].status);
}
END_TEST

/* Long enough for several batches and strips, and for reshapes both with and without a copy. */
static void check_rearranging(tg_ir *ir, const void *unused)
{
    (void)unused;
    int64_t rows = 2 * random_int(1, 40), columns = random_int(1, 40), count = rows * columns;
    const tg_node *x = tg_ir_iota(ir, tg_ir_type(ir, TG_I32, &TG_SHAPE(count)), 0);
    x = tg_ir_transpose(ir, tg_ir_reshape(ir, x, TG_SHAPE(rows, columns)), TG_AXES(1, 0));
    const tg_node *roots[] = {tg_ir_reshape(ir, x, TG_SHAPE(columns, 2, rows / 2)),
                              tg_ir_reshape(ir, x, TG_SHAPE(rows, columns)),
                              tg_ir_unary(ir, TG_OP_ABS, x)};
    tg_blob **results =
        tg_evaluate(ir, &ir->arena, (tg_nodes){roots, TG_COUNT_OF(roots)}, (tg_bindings){});
    for (int root = 0; root < TG_COUNT_OF(roots); root++)
        for (int64_t i = 0; i < count; i++)
            if (((int32_t *)results[root]->bytes)[i] != i % rows * columns + i / rows)
                ck_abort_msg("element %lld of root %d is wrong", (long long)i, root);
}

START_TEST(strided_values_keep_their_logical_order)
{
    random_seed((uint64_t)_i);
    run_in_ir(check_rearranging, NULL);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, elementwise_ops_have_their_written_meaning, 0,
                        TG_COUNT_OF(elementwise));
    tcase_add_loop_test(tests, views_sums_and_kernels_have_their_written_meaning, 0,
                        TG_COUNT_OF(structured));
    tcase_add_loop_test(tests, bad_data_is_an_error_that_names_the_cause, 0, TG_COUNT_OF(failures));
    tcase_add_loop_test(tests, strided_values_keep_their_logical_order, 0, 20);
}
