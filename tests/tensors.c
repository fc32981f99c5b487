#include "tensors.h"

#include "api/handle.h"
#include "api/record.h"
#include "emulation/emulation.h"
#include "ir/element.h"

#include <math.h>
#include <string.h>

tg_graph *graph;
static tg_arena memory;

static void create_graph(void)
{
    graph = tg_graph_new(NULL);
}

static void free_graph(void)
{
    ck_assert_pstr_eq(tg_graph_error(graph), NULL);
    tg_graph_free(graph);
    tg_arena_free(&memory);
}

void use_graph(TCase *tests)
{
    tcase_add_checked_fixture(tests, create_graph, free_graph);
}

double *new_numbers(int64_t count)
{
    return TG_NEW(&memory, double, count);
}

int64_t count_in(tg_shape shape)
{
    int64_t count = 1;
    TG_EACH (length, shape)
        count *= *length;
    return count;
}

tg_tensor *tensor_of(tg_dtype dtype, tg_shape shape, numbers values)
{
    ck_assert_int_eq(values.count, count_in(shape));
    void *elements = tg_alloc(&memory, (size_t)values.count, tg_dtype_size(dtype));
    for (int64_t i = 0; i < values.count; i++)
        tg_element_set(dtype, elements, i, values.at[i]);
    return tg_from_data(graph, dtype, shape, elements);
}

tg_tensor *random_tensor(tg_dtype dtype, tg_shape shape, double min, double max)
{
    int64_t count = count_in(shape);
    double *values = new_numbers(count);
    for (int64_t i = 0; i < count; i++)
        values[i] = tg_dtype_is(dtype, TG_BITS) ? (double)random_int((int64_t)min, (int64_t)max)
                                                : random_real(min, max);
    return tensor_of(dtype, shape, (numbers){values, count});
}

tg_tensor *counting_tensor(tg_dtype dtype, tg_shape shape)
{
    int64_t count = count_in(shape);
    double *values = new_numbers(count);
    for (int64_t i = 0; i < count; i++)
        values[i] = (double)i;
    return tensor_of(dtype, shape, (numbers){values, count});
}

const char *type_of(tg_tensor *x)
{
    ck_assert_msg(x, "no tensor: %s", tg_graph_error(graph));
    return tg_format(&memory, "%s", tg_type_text(&x->graph->ir, x->value->type));
}

static const char *const ways[] = {"compiled", "interpreted"};

/* Realizes a copy, so that `x` can be computed again the other way. NULL on failure. */
static tg_tensor *computed(tg_tensor *x, bool interpret)
{
    tg_tensor *copy = TG_RECORD("copy", tg_build_op, TG_OPERANDS(x), .op = TG_OP_REFINE,
                                .args = &(tg_reshape_attrs){tg_shape_of(x)});
    if (!copy)
        return NULL;
    if (!interpret && is_emulating())
        return emulate_tensor(copy);
    tg_graph_options options = x->graph->options;
    x->graph->options.interpret = interpret;
    tg_status status = tg_realize(copy);
    x->graph->options = options;
    return status ? NULL : copy;
}

static numbers evaluate(tg_tensor *x, bool interpret, const char *file, int line)
{
    tg_tensor *copy = computed(x, interpret);
    ck_assert_msg(copy, "%s:%d: %s: %s", file, line, ways[interpret],
                  tg_graph_error(x ? x->graph : graph));
    int64_t count = tg_element_count(copy);
    double *values = new_numbers(count);
    for (int64_t i = 0; i < count; i++)
        values[i] = tg_element_get(tg_dtype_of(copy), tg_data(copy), i);
    tg_release(copy);
    return (numbers){values, count};
}

numbers numbers_of(tg_tensor *x)
{
    return evaluate(x, true, __FILE__, __LINE__);
}

bool is_close(double actual, double expected, double tolerance)
{
    if (!isfinite(expected))
        return isnan(expected) ? isnan(actual) : actual == expected;
    return fabs(actual - expected) <= tolerance * fmax(1, fabs(expected));
}

void check_numbers(tg_tensor *x, numbers expected, double tolerance, const char *file, int line)
{
    for (int interpret = !is_emulating(); interpret >= 0; interpret--) {
        numbers actual = evaluate(x, interpret, file, line);
        ck_assert_msg(actual.count == expected.count, "%s:%d: %s does not have %lld elements", file,
                      line, type_of(x), (long long)expected.count);
        for (int64_t i = 0; i < actual.count; i++)
            if (!is_close(actual.at[i], expected.at[i], tolerance))
                ck_abort_msg("%s:%d: %s: element %lld of %s is %.17g, not %.17g", file, line,
                             ways[interpret], (long long)i, type_of(x), actual.at[i],
                             expected.at[i]);
    }
}

void check_error(tg_status status, const char *message, const char *file, int line)
{
    const char *error = tg_graph_error(graph);
    ck_assert_msg(error && !strcmp(error, message), "%s:%d: the error is: %s", file, line,
                  error ? error : "none");
    ck_assert_msg(tg_graph_status(graph) == status, "%s:%d: the status is %d, not %d", file, line,
                  tg_graph_status(graph), status);
    tg_graph_clear_error(graph);
}

void check_run_fails(tg_tensor *x, tg_status status, const char *file, int line)
{
    ck_assert_msg(x, "%s:%d: no tensor: %s", file, line, tg_graph_error(graph));
    for (int interpret = !is_emulating(); interpret >= 0; interpret--) {
        ck_assert_msg(!computed(x, interpret), "%s:%d: %s: no failure", file, line,
                      ways[interpret]);
        ck_assert_msg(tg_graph_status(x->graph) == status, "%s:%d: %s: %s", file, line,
                      ways[interpret], tg_graph_error(x->graph));
        tg_graph_clear_error(x->graph);
    }
}
