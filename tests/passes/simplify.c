/* Each rule where it applies and where it nearly does, judged by the interpreter. */
#include "graphs.h"

#include "ir/build.h"
#include "ir/verify.h"
#include "passes/passes.h"

typedef struct {
    const char *statements; /* they define %y, and may name more outputs */
    const char *ops;        /* what remains, leaving out constants and broadcasts */
    double tolerance;
} example;

static const char prelude[] =
    "dim n in 1..64\n"
    "input %x: f32[9] input %m: f32[3,3] input %t: f32[2,3,4] input %v: f32[n] input %s: f32[]\n"
    "input %i: i32[9] input %h: f16[9] input %b: bool[9] input %none: f32[0,3]\n"
    "input %image: f32[n,2,5] input %rows: f32[n,3] input %long: f32[200]\n"
    "%zero: f32[] = constant(data=0) %one: f32[] = constant(data=1)\n"
    "%w: f32[2,2,2] = constant(data=[1, -2, 0.5, 3, -1, 0.25, 2, -0.75])\n"
    "%conv = conv(%image, %w, stride=[1], dilation=[1], before=[1], after=[0], groups=1)\n"
    "%pair: f32[2] = constant(data=[0.5, -3]) %other: f32[2] = constant(data=[2, 0.3])\n"
    "%q = broadcast_in_dim(%other, shape=[n,2,5], axes=[1])\n"
    "%matrix: f32[3,2] = constant(data=[1, -2, 0.5, 3, -1, 0.25])\n";

#define ALL(dtype, value) \
    "%c0: " #dtype "[] = constant(data=" #value ") %c = broadcast_in_dim(%c0, shape=[9]) "
#define GATHER(count, ...) \
    "%k: i64[" #count "] = constant(data=[" #__VA_ARGS__ "]) %y = gather(%x, %k, follows=[-1])"

static const example examples[] = {
    /* Views */
    {"%a = transpose(%t, order=[1,2,0]) %y = transpose(%a, order=[2,0,1])", ""},
    {"%a = transpose(%t, order=[1,2,0]) %y = transpose(%a, order=[0,2,1])", "transpose"},
    {"%y = transpose(%m, order=[1,0])", "transpose"},
    {"%a = reshape(%t, shape=[24]) %y = reshape(%a, shape=[2,3,4])", ""},
    {"%a = slice(%x, shape=[4], start=[7], step=[-2]) "
     "%y = slice(%a, shape=[2], start=[3], step=[-2])",
     "slice"},
    {"%a = slice(%v, shape=[n], start=[n-1], step=[-1]) "
     "%y = slice(%a, shape=[n], start=[n-1], step=[-1])",
     ""},
    {"%y = slice(%x, shape=[9], start=[8], step=[-1])", "slice"},
    {"%a = broadcast_in_dim(%m, shape=[3,2,3], axes=[2,0]) %a2 = transpose(%a, order=[1,2,0]) "
     "%y = reshape(%a2, shape=[1,2,3,1,3])",
     ""},
    {"%a = broadcast_in_dim(%m, shape=[3,2,3], axes=[0,2]) %y = reshape(%a, shape=[2,3,3])",
     "reshape"},
    {"%a = broadcast_in_dim(%x, shape=[n,9], axes=[1]) "
     "%y = slice(%a, shape=[1,4], start=[0,1], step=[1,2])",
     "slice"},
    {"%a = reshape(%x, shape=[1,9,1]) %y = broadcast_in_dim(%a, shape=[2,9,n], axes=[0,1,2])", ""},
    {"%a = pad(%x, %s, before=[1], after=[0]) %y = pad(%a, %s, before=[2], after=[3])", "pad"},
    {"%a = pad(%x, %s, before=[1], after=[0]) %y = pad(%a, %one, before=[2], after=[3])",
     "pad pad"},
    {"%a = concat(%x, %long, axis=0) %y = slice(%a, shape=[3], start=[11], step=[-1])", "slice"},
    {"%a = concat(%x, %long, axis=0) %y = slice(%a, shape=[3], start=[10], step=[-1])",
     "concat slice"},
    {"%a = concat(%v, %x, axis=0) %y = slice(%a, shape=[9], start=[n], step=[1])", ""},
    {"%a = concat(%v, %x, axis=0) %y = slice(%a, shape=[2], start=[0], step=[1])", "concat slice"},

    /* Arithmetic */
    {ALL(f32, 1) "%a = mul(%c, %x) %y = div(%a, %c)", ""},
    {ALL(f32, 1) "%y = div(%c, %x)", "div"},
    {ALL(f32, 0) "%y = sub(%x, %c)", ""},
    {ALL(f32, 0) "%y = sub(%c, %x)", "sub"},
    {ALL(f32, 0) "%y = add(%x, %c)", "add"},
    {ALL(f32, 0) "%y = mul(%x, %c)", "mul"},
    {ALL(f32, -0) "%y = add(%c, %x)", ""},
    {ALL(f32, -0) "%y = sub(%x, %c)", "sub"},
    {ALL(i32, 0) "%y = add(%i, %c)", ""},
    {ALL(i32, 1) "%y = and(%i, %c)", "and"},
    {ALL(bool, true) "%y = and(%b, %c)", ""},
    {"%y = sub(%x, %x)", "sub"},
    {"%a = exp(%x) %y = log(%a)", "exp log"},
    {"%a = neg(%x) %y = neg(%a)", ""},
    {ALL(f32, -8) "%y = div(%x, %c)", "mul"},
    {ALL(f32, 3) "%y = div(%x, %c)", "div"},
    {ALL(f32, 1e-45) "%y = div(%x, %c)", "div"},
    {ALL(f16, 6e-8) "%y = div(%h, %c)", "div"},
    {ALL(i32, 4) "%y = div(%i, %c)", "div"},
    {ALL(f32, 0) "%y = pow(%x, %c)", ""},
    {ALL(f32, 1) "%y = pow(%x, %c)", ""},
    {ALL(f32, 2) "%y = pow(%x, %c)", "mul"},
    {ALL(f32, 3) "%y = pow(%x, %c)", "mul mul", 3e-7},
    {ALL(i32, 4) "%y = pow(%i, %c)", "mul mul"},
    {ALL(f32, -1) "%y = pow(%x, %c)", "div"},
    {ALL(f32, 0.5) "%y = pow(%x, %c)", "eq sqrt abs select"},
    {ALL(f32, 2) "%y = pow(%c, %x)", "pow"},
    {ALL(f16, 3) "%y = pow(%h, %c)", "pow"},
    {"%a = cast(%h, to=f32) %y = cast(%a, to=f16)", ""},
    {"%a = cast(%x, to=f16) %y = cast(%a, to=f32)", "cast cast"},
    {"%a = cast(%x, to=i32) %y = cast(%a, to=bool)", "cast cast"},
    {"%a = cast(%i, to=u64) %y = cast(%a, to=f32)", "cast cast"},
    {"%a = cast(%i, to=i64) %y = cast(%a, to=u8)", "cast"},
    {ALL(bool, false) "%a = exp(%x) %y = select(%c, %a, %x)", ""},
    {"%k: i32[200] = iota(axis=0) %c = le(%k, %k) %a = exp(%long) %y = select(%c, %long, %a)", ""},
    {"%c: bool[3,3] = constant(data=hex\"010101010101010100\") %a = exp(%m) "
     "%y = select(%c, %a, %m)",
     "exp select"},

    /* Empty tensors and reductions */
    {"%y = reduce(%none, combine=maximum, axes=[0])", ""},
    {"%y = dot_general(%none, %none, lhs_contract=[0], rhs_contract=[0])", ""},
    {"%y = concat(%none, %m, %none, axis=0)", ""},
    {"%y = pad(%none, %s, before=[1,0], after=[0,0])", ""},
    {"%a = reshape(%x, shape=[9,1]) %y = reduce(%a, combine=minimum, axes=[1])", ""},
    {"%a = reshape(%x, shape=[9,1]) %y = reduce(%a, combine=add, axes=[1])", ""},
    {"%y = reduce(%v, combine=add, axes=[0])", "reduce"},

    /* Gathers */
    {GATHER(3, 7, 4, 1), "slice"},
    {GATHER(3, 1, 2, 4), "gather"},
    {GATHER(3, 5, 5, 5), "slice reshape"},
    {"%k: i64[n] = iota(axis=0) %y = gather(%long, %k, follows=[-1])", "slice"},
    {"%k: i64[n] = iota(axis=0) %y = gather(%x, %k, follows=[-1])", "iota gather"},
    {"%k: i32[3,3] = iota(axis=1) %y = gather(%m, %k, follows=[-1,0])", ""},
    {"%k: i32[3,3] = iota(axis=0) %y = gather(%m, %k, follows=[-1,0])", "iota gather"},

    /* Scales and shifts stay where they are. */
    {"%a = add(%conv, %q) %y = sub(%a, %q)", "conv add sub"},
    {"%y = div(%conv, %q)", "conv div"},
    {"%a = dot_general(%rows, %matrix, lhs_contract=[1], rhs_contract=[0]) "
     "%c = broadcast_in_dim(%pair, shape=[n,2], axes=[1]) %y = mul(%a, %c)",
     "dot_general mul"},
};

static tg_module parse_example(tg_ir *ir, const char *statements)
{
    return parse_text(ir, tg_format(&ir->arena, "%s%s output y = %%y", prelude, statements));
}

static const char *working_ops(tg_ir *ir, const tg_region *region)
{
    tg_text text = {&ir->arena};
    tg_order order = tg_order_of(ir, region->results);
    TG_EACH (node, order) {
        tg_op op = (*node)->op;
        if (op != TG_OP_PARAM && op != TG_OP_CONSTANT && op != TG_OP_BROADCAST)
            tg_text_add(&text, "%s%s", text.length ? " " : "", tg_op_text(op));
    }
    return tg_text_string(&text);
}

static void check_example(tg_ir *ir, const void *data)
{
    const example *e = data;
    tg_module module = parse_example(ir, e->statements);
    const tg_region *simple = tg_simplify(ir, NULL, module.body);
    tg_verify(ir, simple, TG_FORM_PRIMITIVES);
    const char *ops = working_ops(ir, simple);
    ck_assert_msg(!strcmp(ops, e->ops), "'%s', not '%s', remains of %s", ops, e->ops,
                  e->statements);
    check_same_results(ir, &module, simple, 1, e->tolerance);
    check_same_results(ir, &module, simple, 7, e->tolerance);
}

START_TEST(a_rule_fires_only_where_it_keeps_the_results)
{
    run_in_ir(check_example, &examples[_i]);
}
END_TEST

static void check_small_arithmetic(tg_ir *ir, const void *unused)
{
    (void)unused;
    tg_module module = parse_example(ir, "%a = broadcast_in_dim(%x, shape=[n,9,4], axes=[1]) "
                                         "%c = broadcast_in_dim(%v, shape=[n,9,4], axes=[0]) "
                                         "%a2 = sqrt(%a) %y = sub(%a2, %c)");
    const tg_region *simple = tg_simplify(ir, NULL, module.body);
    const tg_node *difference = simple->results.at[0]->in[0];
    ck_assert_str_eq(tg_type_text(ir, difference->type), "f32[n,9]");
    ck_assert_str_eq(tg_type_text(ir, difference->in[0]->in[0]->type), "f32[9]");
    check_same_results(ir, &module, simple, 7, 0);
}

START_TEST(arithmetic_comes_before_broadcasts)
{
    run_in_ir(check_small_arithmetic, NULL);
}
END_TEST

static void simplify_then_run(tg_ir *ir, const void *statements)
{
    tg_module module = parse_text(ir, statements);
    module.body = tg_simplify(ir, NULL, module.body);
    tg_interpret(ir, &ir->arena, &module, NULL, (int64_t[]){0});
}

START_TEST(range_errors_neither_appear_nor_vanish)
{
    run_in_ir(simplify_then_run, "dim n %z: i32[] = constant(data=0) "
                                 "%a = broadcast_in_dim(%z, shape=[n]) %y = div(%a, %a) "
                                 "output y = %y");
    tg_error error =
        try_in_ir(simplify_then_run, "%x: f32[99] = iota(axis=0) "
                                     "%k: i64[2] = constant(data=[98, 99]) "
                                     "%y = gather(%x, %k, follows=[-1]) output y = %y");
    ck_assert_int_eq(error.status, TG_ERR_RANGE);
}
END_TEST

static tg_axes random_permutation(int rank)
{
    tg_axes order = {rank};
    for (int i = 0; i < rank; i++) {
        int64_t j = random_int(0, i);
        order.at[i] = order.at[j];
        order.at[j] = i;
    }
    return order;
}

static const tg_node *random_broadcast(tg_ir *ir, const tg_node *x)
{
    int rank = tg_node_rank(x);
    tg_axes axes = random_permutation(rank + (rank < 4));
    tg_shape shape = tg_ints_filled(axes.count, random_int(1, 3));
    axes.count = rank;
    for (int i = 0; i < rank; i++)
        if (tg_node_length(x, i) != 1)
            shape.at[axes.at[i]] = tg_node_length(x, i);
    return tg_ir_broadcast(ir, x, shape, axes);
}

static const tg_node *random_slice(tg_ir *ir, const tg_node *x)
{
    tg_slice_attrs slice = {};
    TG_EACH (length, x->type->shape) {
        int64_t start = random_int(0, *length - 1), step = random_int(1, 2);
        bool backwards = random_int(0, 1);
        tg_ints_push(&slice.shape, (backwards ? start : *length - 1 - start) / step + 1);
        tg_ints_push(&slice.start, start);
        tg_ints_push(&slice.step, backwards ? -step : step);
    }
    return tg_ir_slice(ir, x, slice);
}

static const tg_node *random_step(tg_ir *ir, const tg_node *x)
{
    const double constants[] = {0, -0.0, 1, 2, 0.5, -1};
    const tg_op binary[] = {TG_OP_ADD, TG_OP_SUB, TG_OP_MUL, TG_OP_DIV, TG_OP_MAXIMUM};
    int rank = tg_node_rank(x), axis = (int)random_int(0, rank - 1);
    tg_axes order = random_permutation(rank);
    const tg_node *c = tg_ir_filled(ir, x->type, constants[random_int(0, 5)]);
    tg_ints margin = tg_ints_filled(rank, 0);
    switch (random_int(0, rank ? 9 : 2)) {
    case 0:
        return tg_ir_binary(ir, binary[random_int(0, 4)], x, c);
    case 1:
        return tg_ir_binary(ir, binary[random_int(0, 4)], c, x);
    case 2:
    case 3:
        return random_broadcast(ir, x);
    case 4:
        return tg_ir_transpose(ir, x, order);
    case 5:
        return tg_ir_reshape(ir, x, tg_ints_pick(&x->type->shape, &order));
    case 6:
        return random_slice(ir, x);
    case 7:
        margin.at[axis] = 1;
        return tg_ir_pad(ir, x, c->in[0], margin, margin);
    case 8:
        return tg_ir_concat(ir, (const tg_node *[]){c, x}, 2, axis);
    default:
        return tg_ir_reduce(ir, TG_OP_MINIMUM, x, TG_AXES(axis));
    }
}

static void check_random_graph(tg_ir *ir, const void *unused)
{
    (void)unused;
    tg_module module = parse_text(ir, "input %x: f32[3,1,4] output y = %x");
    const tg_node *y = module.body->params.at[0];
    for (int i = 0; i < 8; i++)
        y = random_step(ir, y);
    module.body = tg_ir_region(ir, module.body->params, (tg_nodes){&y, 1});
    check_same_results(ir, &module, tg_simplify(ir, NULL, module.body), 1, 0);
}

START_TEST(random_graphs_keep_their_results)
{
    for (int seed = 0; seed < 3000; seed++) {
        random_seed((uint64_t)seed);
        run_in_ir(check_random_graph, NULL);
    }
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, a_rule_fires_only_where_it_keeps_the_results, 0,
                        TG_COUNT_OF(examples));
    tcase_add_test(tests, arithmetic_comes_before_broadcasts);
    tcase_add_test(tests, range_errors_neither_appear_nor_vanish);
    tcase_add_test(tests, random_graphs_keep_their_results);
}
