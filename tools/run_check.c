/* tgraph-run's --check: the compiled outputs against the reference interpreter's. */
#include "run.h"

#include <math.h>
#include <string.h>

/* As a share of the output's largest finite magnitude. Integers and bools must be equal. */
static const double tolerances[TG_DTYPE_COUNT] = {
    [TG_F16] = 1e-2,  [TG_BF16] = 5e-2, [TG_F32] = 1e-4,
    [TG_F64] = 1e-10, [TG_C64] = 1e-4,  [TG_C128] = 1e-10,
};

/* A complex number becomes its two parts. */
static tg_tensor *as_reals(tg_graph *g, const tg_buffer *buffer)
{
    tg_dtype dtype = buffer->dtype == TG_C64 ? TG_F32 : buffer->dtype;
    dtype = dtype == TG_C128 ? TG_F64 : dtype;
    tg_shape flat = TG_SHAPE((tg_dim)(tg_buffer_bytes(buffer) / tg_dtype_size(dtype)));
    tg_tensor *x = tg_import(g, dtype, flat, buffer->data, &(tg_import_options){.borrow = true});
    return tg_cast(x, TG_F64);
}

static double distance(double got, double expected)
{
    if (got == expected || (isnan(got) && isnan(expected)))
        return 0;
    return isfinite(got) && isfinite(expected) ? fabs(got - expected) : INFINITY;
}

static double check_output(const char *name, const tg_buffer *compiled, const tg_buffer *reference)
{
    if (memcmp(compiled->data, reference->data, tg_buffer_bytes(reference)) == 0)
        return 0;
    tg_graph *g = tg_graph_new(&(tg_graph_options){.interpret = true});
    tg_tensor *reals = as_reals(g, reference);
    const double *expected = tg_data(reals);
    const double *got = tg_data(as_reals(g, compiled));
    check_graph(g);

    double magnitude = 0;
    int64_t worst = 0;
    for (int64_t i = 0, count = tg_element_count(reals); i < count; i++) {
        if (isfinite(expected[i]))
            magnitude = fmax(magnitude, fabs(expected[i]));
        if (distance(got[i], expected[i]) > distance(got[worst], expected[worst]))
            worst = i;
    }
    double error = distance(got[worst], expected[worst]);
    error = error ? error / magnitude : 0;
    if (!(error < tolerances[reference->dtype]))
        fail("the output '%s' differs from the interpreter's by %.1e of its magnitude: "
             "element %lld is %.9g, not %.9g",
             name, error, (long long)worst, got[worst], expected[worst]);
    tg_graph_free(g);
    return error;
}

double check_outputs(const session *run)
{
    tg_error error;
    session second = first_run(run->program, run->given);
    const tg_buffer *references = second.outputs;
    for (int i = 0; i < run->signature->input_count; i++)
        if (run->signature->inputs[i].partner >= 0)
            memcpy(second.inputs[i].data, run->given[i].data, tg_buffer_bytes(&run->given[i]));
    if (tg_program_interpret(run->program, second.inputs, references, &error) != TG_OK)
        fail("the interpreter: %s", error.message);

    double largest = 0;
    for (int i = 0; i < run->signature->output_count; i++)
        largest = fmax(largest, check_output(run->signature->outputs[i].name, &run->outputs[i],
                                             &references[i]));
    free_buffers(&second);
    return largest;
}
