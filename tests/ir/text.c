#include "graphs.h"

#include "ir/build.h"

#include <stdio.h>

static const char *const printed[] = {
    "dim batch in 1..64\n"
    "dim length\n"
    "dim \"2 \\\"odd\\\"\" in 3..\n"
    "require length-3 >= 0 \"too short\"\n"
    "\n"
    "input %x: f32[batch,length]\n"
    "input %\"0\": i64[\"2 \\\"odd\\\"\"]\n"
    "input %\"a/b\\x0a\xc3\xa9\": bool[]\n"
    "%0: f32[batch,3] = slice(%x, shape=[batch,3], start=[0,length-3], step=[1,1])\n"
    "%1: i64[] = size(value=2*batch+max(length,7)+min(length,512)/4)\n"
    "output tail = %0\n"
    "output \"the size\" = %1\n"
    "output again = %x\n",

    "%0: f32[9] = constant(data=[0.1, -0, nan, inf, -inf, 1e-45, 3.4028235e+38, 100, 16777216])\n"
    "%1: f64[] = constant(data=0.30000000000000004)\n"
    "%2: f16[2] = constant(data=[0.1, 65504])\n"
    "%3: bf16[2] = constant(data=[3.14, 1e+38])\n"
    "%4: i64[2] = constant(data=[-9223372036854775808, 9007199254740993])\n"
    "%5: u64[1] = constant(data=[18446744073709551615])\n"
    "%6: bool[2] = constant(data=[true, false])\n"
    "%7: c64[2] = constant(data=[(1, -2), (0.5, nan)])\n"
    "%8: f32[] = constant(data=hex\"0100c07f\")\n"
    "%9: i8[0,3] = constant(data=[])\n"
    "output a = %0\noutput b = %1\noutput c = %2\noutput d = %3\noutput e = %4\n"
    "output f = %5\noutput g = %6\noutput h = %7\noutput i = %8\noutput j = %9\n",

    "input %x: f32[2,3]\n"
    "%0 = kernel(%x, body={\n"
    "    input %0: f32[2,3]\n"
    "    %1: f32[2,2] = dot_general(%0, %0, lhs_contract=[1], rhs_contract=[1])\n"
    "    %2: f32[2] = reduce(%1, combine=maximum, axes=[0])\n"
    "    %3: i32[2] = cast(%2, to=i32)\n"
    "    output %1\n"
    "    output %3\n"
    "})\n"
    "%1: i32[2] = result(%0, index=1)\n"
    "output y = %1\n",
};

START_TEST(printed_text_parses_back_to_itself)
{
    run_in_ir(check_prints_as_written, printed[_i]);
}
END_TEST

static void check_loose_text(tg_ir *ir, const void *unused)
{
    (void)unused;
    tg_module module = parse_text(ir, "\xef\xbb\xbf# saved on Windows\r\n"
                                      "dim n\r\nrequire n <= 2 * (3 + 1)\r\n"
                                      "input %x : f32[ n ]\t# the signal\r\n"
                                      "%unused = exp(%x) %twice = add(%\"x\",\r\n %x)\r\n"
                                      "output y=%twice # no newline");
    ck_assert_str_eq(module_text(ir, &module), "dim n\n"
                                               "require -n+8 >= 0 \"n must be at most 8\"\n\n"
                                               "input %x: f32[n]\n"
                                               "%0: f32[n] = add(%x, %x)\n"
                                               "output y = %0\n");
}

START_TEST(hand_written_text_needs_no_types_or_layout)
{
    run_in_ir(check_loose_text, NULL);
}
END_TEST

static const struct {
    const char *text, *message;
} mistakes[] = {
    {"", "1:1: expected an output statement but found the end of the text"},
    {"input %x: f32[2]\n%y = add(%x, %z)", "2:14: %z is not defined"},
    {"input %x: f32[2]\n%x = neg(%x)", "2:1: %x is defined twice"},
    {"input %x: f32[2]\r\n%y = frob(%x)", "2:6: expected an operation but found 'frob'"},
    {"input %\"\xc3\xa9\": f33[2]", "1:13: expected a type such as f32[2,3] but found 'f33'"},
    {"input %x: f32[n]", "1:15: the dimension n is not declared by a dim statement"},
    {"input %x: f32[-2]", "1:11: f32[-2] has a negative length"},
    {"input %x: f32[2]\n%y: f32[3] = neg(%x)", "2:14: neg gives f32[2], not f32[3]"},
    {"input %x: f32[2]\n%y = not(%x)", "2:6: not(f32[2]): not defined on f32"},
    {"input %x: f32[2]\n%y = cast(%x)", "2:6: cast needs the attribute to"},
    {"input %x: f32[2]\n%y = cast(%x, as=i8)", "2:15: cast has no attribute as; it has to"},
    {"input %x: f32[2]\n%y = cast(%x, to=i8, to=i8)", "2:22: to is given twice"},
    {"%c = constant(data=1)", "1:6: constant needs a type, as in %x: f32[2] = constant(...)"},
    {"%c: u8[] = constant(data=256)", "1:26: 256 is not a value of u8"},
    {"%c: f16[] = constant(data=1e5)", "1:27: 1e5 is not a value of f16"},
    {"%c: i8[3] = constant(data=[1,2])", "1:31: expected ',' and element 3 of 3 but found ']'"},
    {"%c: i8[1] = constant(data=[1,2])", "1:29: expected ']' after 1 elements but found ','"},
    {"%c: i8[2] = constant(data=hex\"01\")", "1:33: expected byte 2 of 2 but found '\"'"},
    {"%c: i8[99999999999] = constant(data=[])",
     "1:36: the rest of the text is too short for the 99999999999 elements of i8[99999999999]"},
    {"input %\"x: f32[]\n", "1:8: this string is not closed on its line"},
    {"dim n in 5..2", "1:13: the range 5..2 is empty"},
    {"dim n in 1..4\nrequire n >= 5", "2:1: 5 must be at most n"},
    {"input %x: f32[2/0]", "1:17: the length 2 is divided by 0, which is not positive"},
    {"input %x: f32[]\n%k = kernel(body={ output %x })", "2:27: %x is not defined in this region"},
    {"input %x: f32[]\noutput y = %x\noutput y = %x", "3:8: there are two outputs y"},
};

static void just_parse(tg_ir *ir, const void *text)
{
    parse_text(ir, text);
}

START_TEST(a_mistake_is_reported_by_line_and_column)
{
    tg_error error = try_in_ir(just_parse, mistakes[_i].text);
    ck_assert_int_ne(error.status, TG_OK);
    ck_assert_str_eq(error.message + strlen("test.tg:"), mistakes[_i].message);
}
END_TEST

typedef struct {
    const char *text;
    size_t size;
} prefix;

static void parse_prefix(tg_ir *ir, const void *data)
{
    const prefix *part = data;
    tg_blob *exact = tg_blob_defer(&ir->arena, tg_blob_new(part->size));
    tg_parse_module(ir, "test.tg", memcpy(exact->bytes, part->text, part->size), part->size);
}

START_TEST(text_that_is_cut_off_before_its_outputs_is_refused)
{
    const char *text = printed[_i];
    size_t first_output = (size_t)(strstr(text, "\noutput ") - text);
    for (size_t size = 0; size <= first_output; size++)
        ck_assert_int_ne(try_in_ir(parse_prefix, &(prefix){text, size}).status, TG_OK);
}
END_TEST

static void check_stable_if_accepted(tg_ir *ir, const void *text)
{
    tg_module module = parse_text(ir, text);
    run_in_ir(check_prints_as_written, module_text(ir, &module));
}

START_TEST(text_with_typing_slips_is_refused_or_prints_stably)
{
    static const char slips[] = "0123456789%\"[](){},=-+*/.\\# nx\n\xff";
    int accepted = 0;
    for (int round = 0; round < 3000; round++) {
        char text[1024];
        int length = snprintf(text, sizeof text, "%s", printed[_i]);
        for (int64_t left = random_int(1, 2); left; left--)
            text[random_int(0, length - 1)] = slips[random_int(0, sizeof slips - 2)];
        tg_error error = try_in_ir(check_stable_if_accepted, text);
        accepted += error.status == TG_OK;
        if (error.status && strncmp(error.message, "test.tg:", strlen("test.tg:")) != 0)
            ck_abort_msg("'%s' has no location, for\n%s", error.message, text);
    }
    ck_assert_int_gt(accepted, 0);
}
END_TEST

static void parse_repeated(tg_ir *ir, const void *data)
{
    const char *const *parts = (const char *const *)data;
    tg_text text = {&ir->arena};
    tg_text_add(&text, "%s", parts[0]);
    for (int i = 0; i < 100000; i++)
        tg_text_add(&text, "%s", parts[1]);
    parse_text(ir, tg_text_string(&text));
}

START_TEST(deep_nesting_is_refused)
{
    const char *parentheses[] = {"input %x: f32[", "("}, *regions[] = {"", "%k = kernel(body={"};
    ck_assert_int_eq(try_in_ir(parse_repeated, (void *)parentheses).status, TG_ERR_UNSUPPORTED);
    ck_assert_int_eq(try_in_ir(parse_repeated, (void *)regions).status, TG_ERR_UNSUPPORTED);
}
END_TEST

static tg_module module_of_node(tg_ir *ir, const tg_node *node)
{
    static const char *name = "y";
    const tg_region *body = tg_ir_region(ir, (tg_nodes){}, (tg_nodes){&node, 1});
    return tg_module_of(ir, body, (tg_names){}, (tg_names){&name, 1});
}

static void check_random_bits(tg_ir *ir, const void *dtype)
{
    for (int round = 0; round < 40; round++) {
        const tg_type *type = tg_ir_type(ir, *(const tg_dtype *)dtype, &TG_SHAPE(round ? 8 : 999));
        tg_blob *data = tg_blob_defer(&ir->arena, tg_blob_new((size_t)tg_type_bytes(ir, type)));
        for (size_t i = 0; i < data->size; i++)
            ((uint8_t *)data->bytes)[i] = (uint8_t)random_int(0, type->dtype == TG_BOOL ? 1 : 255);
        tg_module module = module_of_node(ir, tg_ir_constant(ir, type, data));
        const tg_node *parsed = parse_text(ir, module_text(ir, &module)).body->results.at[0];
        ck_assert_mem_eq(parsed->attrs->constant.data->bytes, data->bytes, data->size);
    }
}

START_TEST(constants_keep_every_bit)
{
    run_in_ir(check_random_bits, &(tg_dtype){(tg_dtype)_i});
}
END_TEST

static void parse_elided(tg_ir *ir, const void *unused)
{
    (void)unused;
    const tg_type *type = tg_ir_type(ir, TG_F32, &TG_SHAPE(1000));
    tg_module module = module_of_node(ir, tg_ir_constant(ir, type, random_tensor(ir, type, false)));
    tg_text text = {&ir->arena};
    tg_print_module(&text, ir, &module, (tg_print_options){.elide_constants = true});
    parse_text(ir, tg_text_string(&text));
}

START_TEST(an_elided_constant_does_not_parse)
{
    tg_error error = try_in_ir(parse_elided, NULL);
    ck_assert_str_eq(error.message,
                     "test.tg:1:31: the data of this constant was left out when it was printed");
}
END_TEST

static void check_long_chain(tg_ir *ir, const void *unused)
{
    (void)unused;
    const tg_node *one = tg_ir_scalar(ir, TG_F32, 1), *sum = one;
    for (int i = 0; i < 100000; i++)
        sum = tg_ir_binary(ir, TG_OP_ADD, sum, one);
    tg_module module = module_of_node(ir, sum);
    ck_assert_ptr_eq(parse_text(ir, module_text(ir, &module)).body, module.body);
}

START_TEST(a_long_chain_prints_and_parses)
{
    run_in_ir(check_long_chain, NULL);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, printed_text_parses_back_to_itself, 0, TG_COUNT_OF(printed));
    tcase_add_test(tests, hand_written_text_needs_no_types_or_layout);
    tcase_add_loop_test(tests, a_mistake_is_reported_by_line_and_column, 0, TG_COUNT_OF(mistakes));
    tcase_add_loop_test(tests, text_that_is_cut_off_before_its_outputs_is_refused, 0,
                        TG_COUNT_OF(printed));
    tcase_add_loop_test(tests, text_with_typing_slips_is_refused_or_prints_stably, 0,
                        TG_COUNT_OF(printed));
    tcase_add_test(tests, deep_nesting_is_refused);
    tcase_add_loop_test(tests, constants_keep_every_bit, 0, TG_DTYPE_COUNT);
    tcase_add_test(tests, an_elided_constant_does_not_parse);
    tcase_add_test(tests, a_long_chain_prints_and_parses);
}
