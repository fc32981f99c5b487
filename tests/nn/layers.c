#include "layers.h"

#include "emulation/emulation.h"
#include "ir/element.h"

#include <math.h>
#include <stdio.h>

static double tolerance_of(tg_dtype dtype)
{
    static const double tolerances[TG_DTYPE_COUNT] = {
        [TG_F64] = 1e-13, [TG_F32] = 1e-5, [TG_F16] = 0x1p-10, [TG_BF16] = 0x1p-7};
    return tolerances[dtype];
}

static tg_tensor *symbolic_input(tg_graph *g, int operand, tg_tensor *like, unsigned axes)
{
    char name[32];
    tg_shape shape = tg_shape_of(like);
    for (int axis = 0; axis < shape.count; axis++) {
        snprintf(name, sizeof name, "n%d_%d", operand, axis);
        if (axes >> axis & 1)
            shape.at[axis] = tg_symbol(g, name);
    }
    snprintf(name, sizeof name, "x%d", operand);
    return tg_input(g, name, tg_dtype_of(like), shape);
}

static void check_output(const tg_buffer *output, const double *expected, const char *way)
{
    for (int64_t i = 0; i < count_in(output->shape); i++) {
        double actual = tg_element_get(output->dtype, output->data, i);
        if (!is_close(actual, expected[i], tolerance_of(output->dtype)))
            ck_abort_msg("symbolic, %s: element %lld is %.17g, not %.17g", way, (long long)i,
                         actual, expected[i]);
    }
}

static void check_in_process(tg_graph *g, const tg_buffer *inputs, tg_buffer output,
                             const double *expected)
{
    tg_program *program = tg_compile(g, NULL);
    ck_assert_msg(program, "symbolic: %s", tg_graph_error(g));
    tg_error error;
    ck_assert_msg(!tg_program_interpret(program, inputs, &output, &error), "%s", error.message);
    check_output(&output, expected, "interpreted");
    for (int64_t i = 0; i < count_in(output.shape); i++)
        tg_element_set(output.dtype, output.data, i, -M_PI);
    ck_assert_msg(!tg_program_run(program, inputs, &output, &error), "%s", error.message);
    check_output(&output, expected, "compiled");
    tg_program_free(program);
}

static void check_program(const layer *tested, tg_buffer output, const double *expected)
{
    tg_graph *g = tg_graph_new(NULL);
    tg_tensor *in[MOST_OPERANDS] = {};
    tg_buffer inputs[MOST_OPERANDS];
    for (int i = 0, present = 0; i < MOST_OPERANDS; i++) {
        tg_tensor *x = tested->in[i];
        if (x && !tested->symbolic[i])
            in[i] = tg_constant(g, tg_dtype_of(x), tg_shape_of(x), tg_data(x));
        if (!x || in[i])
            continue;
        in[i] = symbolic_input(g, i, x, tested->symbolic[i]);
        inputs[present++] = (tg_buffer){(void *)tg_data(x), tg_dtype_of(x), tg_shape_of(x)};
    }
    tg_output(g, "y", tested->apply(in, tested->options));
    output.data = new_numbers(count_in(output.shape));
    if (is_emulating()) {
        ck_assert_msg(!emulate_graph(g, inputs, &output), "%s", tg_graph_error(g));
        check_output(&output, expected, "emulated");
    } else {
        check_in_process(g, inputs, output, expected);
    }
    tg_graph_free(g);
}

void check_layer(const layer *tested, tg_shape shape, const double *expected)
{
    tg_tensor *y = tested->apply(tested->in, tested->options);
    const char *type = type_of(y);
    tg_dtype dtype = tg_dtype_of(y);
    ck_assert_str_eq(type, type_of(tg_zeros(graph, dtype, shape)));
    CHECK_NUMBERS(y, ((numbers){expected, count_in(shape)}), tolerance_of(dtype));
    check_program(tested, (tg_buffer){NULL, dtype, shape}, expected);
}

tg_dtype begin_case(int number)
{
    random_seed((uint64_t)number);
    return number % 4 == 3 ? TG_F64 : TG_F32;
}

int64_t awkward_length(int64_t least)
{
    static const int64_t lengths[] = {0, 1, 1, 2, 2, 3, 3, 7, 7, 8, 17, 17};
    int64_t length = lengths[random_int(0, TG_COUNT_OF(lengths) - 1)];
    return length < least ? least : length;
}

tg_ints random_ints(int count, int64_t min, int64_t max)
{
    tg_ints ints = {count};
    TG_EACH (value, ints)
        *value = random_int(min, max);
    return ints;
}

tg_tensor *maybe(tg_tensor *x)
{
    return random_int(0, 1) ? x : NULL;
}

const double *elements(tg_tensor *x)
{
    return numbers_of(x).at;
}

const double *elements_or(tg_tensor *x, int64_t count, double otherwise)
{
    return elements(x ? x : tg_full(graph, TG_F64, TG_SHAPE(count), otherwise));
}

tg_ints index_at(int64_t offset, tg_shape shape)
{
    tg_ints index = {shape.count};
    for (int axis = shape.count - 1; axis >= 0; axis--) {
        index.at[axis] = offset % shape.at[axis];
        offset /= shape.at[axis];
    }
    return index;
}

int64_t offset_of(tg_ints index, tg_shape shape)
{
    int64_t offset = 0;
    for (int axis = 0; axis < shape.count; axis++) {
        if (index.at[axis] < 0 || index.at[axis] >= shape.at[axis])
            return -1;
        offset = offset * shape.at[axis] + index.at[axis];
    }
    return offset;
}

tg_shape image_shape(tg_dim batch, tg_dim channels, tg_shape plane)
{
    return tg_ints_join(&TG_SHAPE(batch, channels), &plane);
}
