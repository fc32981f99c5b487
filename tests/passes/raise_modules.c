/* Each spelling of a module op, and its near misses, judged by the interpreter. */
#include "graphs.h"

#include "passes/passes.h"

typedef struct {
    const char *statements; /* they define %y */
    const char *raised;     /* a line of the result, or NULL if nothing may change */
} example;

static const char prelude[] =
    "dim n in 1..64\n"
    "input %x: f32[n,5,5] input %q: f32[n,2,3,4] input %k: f32[n,2,5,4] input %v: f32[n,2,5,6]\n"
    "input %bias: f32[n,2,3,5] input %flags: bool[n,2,3,5]\n"
    "%kt = transpose(%k, order=[0,1,3,2])\n"
    "%s = dot_general(%q, %kt, lhs_contract=[3], rhs_contract=[2], lhs_batch=[0,1], "
    "rhs_batch=[0,1])\n"
    "%row: i64[3,5] = iota(axis=0) %column: i64[3,5] = iota(axis=1)\n";

#define FILL(name, value, shape)                                                           \
    "%" #name "0: f32[] = constant(data=" #value ") %" #name " = broadcast_in_dim(%" #name \
    "0, shape=" shape ") "
#define X(name, value) FILL(name, value, "[n,5,5]")
#define S(name, value) FILL(name, value, "[n,2,3,5]")
#define REDUCE(name, combine, x, axis) \
    "%" #name " = reduce(%" #x ", combine=" #combine ", axes=[" #axis "]) "
#define SPREAD(name, x, axes) \
    "%" #name " = broadcast_in_dim(%" #x ", shape=[n,5,5], axes=" axes ") "

#define ERF_GATE(root) \
    X(r, root) X(one, 1) X(half, 0.5) "%u = div(%x, %r) %e = erf(%u) %g = add(%e, %one) "
#define TANH_NUMBERS(cubic) X(three, 3) X(c, cubic) X(l, 0.7978846) X(one, 1) X(half, 0.5)
#define TANH_STEPS                                                             \
    "%p = pow(%x, %three) %a = mul(%p, %c) %b = add(%x, %a) %u = mul(%b, %l) " \
    "%t = tanh(%u) %g = add(%t, %one) %h = mul(%x, %half) %y = mul(%h, %g)"
#define TANH_GATE(cubic) TANH_NUMBERS(cubic) TANH_STEPS
#define SOFTMAX(peak_axis, axes)                             \
    REDUCE(m, maximum, x, peak_axis)                         \
    SPREAD(base, m, "[0,1]")                                 \
    "%d = sub(%x, %base) %e = exp(%d) " REDUCE(t, add, e, 2) \
        SPREAD(total, t, axes) "%y = div(%e, %total)"
#define CENTRED(count)      \
    FILL(c, count, "[n,5]") \
    REDUCE(sum, add, x, 2) "%mean = div(%sum, %c) " SPREAD(m, mean, "[0,1]") "%d = sub(%x, %m) "
#define ROOT(x, count)                                                                \
    FILL(c2, count, "[n,5]")                                                          \
    FILL(eps, 0.001, "[n,5]")                                                         \
    "%sq = mul(%" #x ", %" #x                                                         \
    ") " REDUCE(p, add, sq, 2) "%var = div(%p, %c2) %safe = add(%var, %eps) %root = " \
                               "sqrt(%safe) " FILL(one, 1, "[n,5]") "%inverse = div(%one, %root) "
#define SCALED(x, axes) SPREAD(r, inverse, axes) "%y = mul(%r, %" #x ")"

#define WEIGH(p)                                                         \
    "%y = dot_general(%" #p ", %v, lhs_contract=[3], rhs_contract=[2], " \
    "lhs_batch=[0,1], rhs_batch=[0,1])"
#define ATTEND(scores) "%p = softmax(%" #scores ", axis=3) " WEIGH(p)
#define GUARDED(scores)      \
    "%p = softmax(%" #scores \
    ", axis=3) %bad = ne(%p, %p) " S(zero, 0) "%safe = select(%bad, %zero, %p) " WEIGH(safe)
#define BLANKED(some, axes)                                             \
    some "%blank = broadcast_in_dim(%some, shape=[n,2,3,5], axes=" axes \
         ") %p = softmax(%s, axis=3) " S(zero, 0) "%kept = select(%blank, %zero, %p) " WEIGH(kept)
#define FUTURE(lead)                                                                          \
    "%lead0: i64[] = constant(data=" #lead ") %lead = broadcast_in_dim(%lead0, shape=[3,5]) " \
    "%last = add(%row, %lead) %future = lt(%last, %column) "
#define TRIANGLE(lead, value)                                           \
    FUTURE(lead)                                                        \
    FILL(low, value, "[3,5]")                                           \
    FILL(none, 0, "[3,5]")                                              \
    "%triangle = select(%future, %low, %none) "                         \
    "%mask = broadcast_in_dim(%triangle, shape=[n,2,3,5], axes=[2,3]) " \
    "%z = add(%s, %mask) "
#define HIDE(condition, value) S(low, value) "%z = select(%" #condition ", %low, %s) "
#define FUTURE_KEYS FUTURE(0) "%f = broadcast_in_dim(%future, shape=[n,2,3,5], axes=[2,3]) "

#define OPTIONS(last_operands, scale, causal, undefined) \
    last_operands "scale=" #scale ", softcap=0, causal=" #causal ", undefined=" #undefined ")"

static const example examples[] = {
    {"%g = sigmoid(%x) %y = mul(%g, %x)", "silu(%x)"},
    {"%m = neg(%x) %g = sigmoid(%m) %y = mul(%g, %x)"},

    {ERF_GATE(1.4142135) "%h = mul(%x, %g) %y = mul(%h, %half)", "gelu(%x)"},
    {ERF_GATE(1.4142135) "%h = mul(%half, %x) %y = mul(%g, %h)", "gelu(%x)"},
    {ERF_GATE(1.4142135) "%h = mul(%g, %half) %y = mul(%x, %h)", "gelu(%x)"},
    {ERF_GATE(1.4142135) "%y = mul(%x, %g)"},
    {ERF_GATE(1.414) "%h = mul(%x, %g) %y = mul(%h, %half)"},
    {ERF_GATE(1.4142135) "%h = mul(%u, %g) %y = mul(%h, %half)"},
    {TANH_GATE(0.044715), "gelu_tanh(%x)"},
    {TANH_GATE(0.0447)},

    {SOFTMAX(2, "[0,1]"), "softmax(%x, axis=2)"},
    {SOFTMAX(1, "[0,1]")},
    {SOFTMAX(2, "[0,2]")},

    {CENTRED(5) ROOT(d, 5) SCALED(d, "[0,1]"), "layer_norm(%x, "},
    {CENTRED(5) ROOT(d, 5) "%kept = broadcast_in_dim(%inverse, shape=[n,5,1], axes=[0,1]) " SPREAD(
         r, kept, "[0,1,2]") "%y = mul(%d, %r)",
     "layer_norm(%x, "},
    {CENTRED(4) ROOT(d, 5) SCALED(d, "[0,1]"), "rms_norm("},
    {CENTRED(5) ROOT(d, 4) SCALED(d, "[0,1]")},
    {CENTRED(5) ROOT(x, 5) SCALED(d, "[0,1]")},
    {ROOT(x, 5) SCALED(x, "[0,2]")},
    {ROOT(x, 5) SCALED(x, "[0,1]"), "rms_norm(%x, first_axis=2, epsilon=0.001"},
    {ROOT(x, 5) SPREAD(r, root, "[0,1]") "%y = div(%x, %r)"},

    {S(c, 8) "%z = div(%s, %c) " ATTEND(z), OPTIONS("%v, ", 0.125, none, nan)},
    {FILL(a, 0.5, "[n,2,3,4]") FILL(
         b, 0.25,
         "[n,2,4,5]") "%flat = reshape(%k, shape=[2*n,5,4]) %t = transpose(%flat, order=[0,2,1]) "
                      "%kt2 = reshape(%t, shape=[n,2,4,5]) %qa = mul(%q, %a) %kb = mul(%kt2, %b) "
                      "%z = dot_general(%qa, %kb, lhs_contract=[3], rhs_contract=[2], "
                      "lhs_batch=[0,1], "
                      "rhs_batch=[0,1]) " GUARDED(z),
     OPTIONS("%v, ", 0.125, none, zero)},
    {"%z = add(%bias, %s) " ATTEND(z), "%v, %bias, scale=1, "},
    {HIDE(flags, -inf) ATTEND(z), OPTIONS("%v, %flags, ", 1, none, nan)},
    {HIDE(flags, -inf) GUARDED(z), OPTIONS("%v, %flags, ", 1, none, zero)},
    {S(nan, nan) "%b = select(%flags, %nan, %bias) %z = add(%s, %b) " GUARDED(z),
     "undefined=zero)"},
    {HIDE(flags, -3.4e38) ATTEND(z)},
    {FUTURE_KEYS HIDE(f, -3.4e38) ATTEND(z), OPTIONS("%v, ", 1, top_left, nan)},
    {FUTURE_KEYS HIDE(f, -3.4e38) "%b = add(%z, %bias) " ATTEND(b)},
    {TRIANGLE(0, -inf) ATTEND(z), OPTIONS("%v, ", 1, top_left, nan)},
    {TRIANGLE(2, -3.4e38) ATTEND(z), OPTIONS("%v, ", 1, bottom_right, nan)},
    {TRIANGLE(9, -inf) ATTEND(z), OPTIONS("%v, ", 1, none, nan)},
    {TRIANGLE(1, -inf) ATTEND(z), OPTIONS("", 1, none, nan)},
    {TRIANGLE(-1, -inf) ATTEND(z), OPTIONS("", 1, none, nan)},
    {TRIANGLE(0, -9) ATTEND(z), OPTIONS("", 1, none, nan)},
    {BLANKED("%some = reduce(%flags, combine=minimum, axes=[3]) ", "[0,1,2]"), "attention("},
    {BLANKED("%some = reduce(%flags, combine=minimum, axes=[2]) ", "[0,1,3]")},
    {S(c, 8) "%b = add(%s, %bias) %z = div(%b, %c) " ATTEND(z)},
    {S(c, 0) "%z = mul(%s, %c) " ATTEND(z)},
    {"%p = softmax(%s, axis=2) " WEIGH(p)},
    {ATTEND(s) " output weights = %p"},
};

static void check_example(tg_ir *ir, const void *data)
{
    const example *e = data;
    tg_text source = {&ir->arena};
    tg_text_add(&source, "%s%s\noutput y = %%y", prelude, e->statements);
    tg_module module = parse_text(ir, tg_text_string(&source)), raised = module;
    raised.body = tg_raise_modules(ir, NULL, module.body);
    const char *text = module_text(ir, &raised);
    ck_assert_msg(e->raised ? strstr(text, e->raised) != NULL : raised.body == module.body,
                  "%s\nbecame\n%s", e->statements, text);

    module.body = tg_lower_modules(ir, NULL, module.body);
    check_same_results(ir, &module, tg_lower_modules(ir, NULL, raised.body), 17, 1e-4);
}

START_TEST(a_module_is_raised_only_where_it_is_spelled_out)
{
    run_in_ir(check_example, &examples[_i]);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, a_module_is_raised_only_where_it_is_spelled_out, 0,
                        TG_COUNT_OF(examples));
}
