/* For tests that write graphs as text and judge them by the interpreter. */
#ifndef TG_TESTS_GRAPHS_H
#define TG_TESTS_GRAPHS_H

#include "harness.h"
#include "ir/element.h"
#include "ir/interpret.h"
#include "ir/parse.h"
#include "ir/print.h"
#include "ir/transfer.h"
#include "ir/walk.h"

#include <math.h>
#include <string.h>

typedef void ir_test(tg_ir *ir, const void *data);

typedef struct {
    tg_ir ir;
    ir_test *body;
    const void *data;
} ir_test_call;

static inline void call_ir_test(void *data)
{
    ir_test_call *call = data;
    call->body(&call->ir, call->data);
}

/* Runs `body` in a fresh context. */
static inline tg_error try_in_ir(ir_test *body, const void *data)
{
    ir_test_call call = {.body = body, .data = data};
    tg_error error = {};
    tg_try(&error, call_ir_test, &call);
    tg_ir_free(&call.ir);
    return error;
}

static inline void run_in_ir(ir_test *body, const void *data)
{
    tg_error error = try_in_ir(body, data);
    ck_assert_msg(!error.status, "%s", error.message);
}

static inline tg_module parse_text(tg_ir *ir, const char *text)
{
    return tg_parse_module(ir, "test.tg", text, strlen(text));
}

static inline const char *module_text(tg_ir *ir, const tg_module *module)
{
    tg_text text = {&ir->arena};
    tg_print_module(&text, ir, module, (tg_print_options){});
    return tg_text_string(&text);
}

static inline void check_prints_as_written(tg_ir *ir, const void *text)
{
    tg_module module = parse_text(ir, text);
    ck_assert_str_eq(module_text(ir, &module), text);
}

/* The ops other than parameters, in the order that they print, such as "constant mul". */
static inline const char *ops_of(tg_ir *ir, const tg_region *region)
{
    tg_text text = {&ir->arena};
    tg_order order = tg_order_of(ir, region->results);
    TG_EACH (node, order)
        if ((*node)->op != TG_OP_PARAM)
            tg_text_add(&text, "%s%s", text.length ? " " : "", tg_op_text((*node)->op));
    return tg_text_string(&text);
}

static inline tg_dim always_the_same(void *value, const tg_atom *symbol)
{
    (void)symbol;
    return *(const int64_t *)value;
}

static inline tg_blob *random_tensor(tg_ir *ir, const tg_type *type, bool with_specials)
{
    const double specials[] = {-0.0, NAN, INFINITY, -INFINITY, 0.0, 3e38, 1e-42};
    size_t size = (size_t)tg_type_bytes(ir, type);
    tg_blob *blob = tg_blob_defer(&ir->arena, tg_blob_new(size));
    for (int64_t i = 0; i < (int64_t)(size / tg_dtype_size(type->dtype)); i++) {
        double value = random_real(-4, 4);
        if (with_specials && i < TG_COUNT_OF(specials))
            value = specials[i];
        tg_element_set(type->dtype, blob->bytes, i, type->dtype == TG_BOOL ? value > 0 : value);
    }
    return blob;
}

static inline bool agrees(double got, double want, double tolerance)
{
    if (isnan(want) || isnan(got))
        return isnan(want) && isnan(got);
    if (tolerance == 0 || isinf(want))
        return got == want && !signbit(got) == !signbit(want);
    return fabs(got - want) <= tolerance * fmax(1, fabs(want));
}

/* Checks that `body` computes what the module does when every symbol is `length`. With no
 * tolerance, inputs start with NaN, infinities and zeros, and zeros must keep their sign. */
static inline void check_same_results(tg_ir *ir, const tg_module *module, const tg_region *body,
                                      int64_t length, double tolerance)
{
    tg_transfer fix_lengths = {ir, ir, always_the_same, &length};
    const tg_region *before = tg_transfer_region(&fix_lengths, module->body);
    const tg_region *after = tg_transfer_region(&fix_lengths, body);
    tg_blob **inputs = TG_NEW(&ir->arena, tg_blob *, before->params.count);
    for (int i = 0; i < before->params.count; i++)
        inputs[i] = random_tensor(ir, before->params.at[i]->type, tolerance == 0);

    tg_blob **want = tg_evaluate(ir, &ir->arena, before->results, (tg_bindings){inputs});
    tg_blob **got = tg_evaluate(ir, &ir->arena, after->results, (tg_bindings){inputs});
    for (int i = 0; i < before->results.count; i++) {
        ck_assert_ptr_eq(after->results.at[i]->type, before->results.at[i]->type);
        tg_dtype dtype = before->results.at[i]->type->dtype;
        for (int64_t j = 0; j < (int64_t)(want[i]->size / tg_dtype_size(dtype)); j++) {
            double a = tg_element_get(dtype, got[i]->bytes, j);
            double b = tg_element_get(dtype, want[i]->bytes, j);
            if (!agrees(a, b, tolerance))
                ck_abort_msg("output %d has %g at %lld, not %g, for\n%s", i, a, (long long)j, b,
                             module_text(ir, module));
        }
    }
}

#endif
