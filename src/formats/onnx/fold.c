/* Shape arithmetic on symbolic lengths.
 *
 * An operator that only moves elements moves the handles of expressions as well as any other
 * integers, so it is simply run on them. Arithmetic has a rule each. A truth is an expression worth
 * 0 or 1, which becomes a plain number wherever the bounds of the symbols decide it. Floats are
 * numerators over a denominator that all operands of a node share. */
#include "formats/onnx/fractions.h"
#include "formats/onnx/operators.h"

static tg_tensor *tensor_of_dims(tg_graph *g, tg_dtype dtype, tg_shape shape, tg_onnx_list dims)
{
    tg_tensor *elements[TG_ONNX_MAX_TRACKED];
    for (int i = 0; i < dims.count; i++)
        elements[i] = tg_from_dim(g, dims.at[i]);
    tg_tensor *list = dims.count == 1 ? elements[0] : tg_stack(elements, dims.count, 0);
    return tg_cast(tg_reshape(list, shape), dtype);
}

void tg_onnx_set_dims(tg_onnx_importer *importer, tg_onnx_value *value, tg_dtype dtype,
                      tg_shape shape, const tg_dim *dims)
{
    tg_arena *arena = importer->store.arena;
    tg_buffer buffer = {NULL, TG_I64, shape};
    size_t size = tg_buffer_bytes(&buffer);
    buffer.data = tg_arena_copy(arena, dims, size);
    tg_onnx_list list = {buffer.data, (int)(size / sizeof *dims)};

    const tg_dim *symbolic = NULL;
    TG_EACH (dim, list) {
        /* The true number is lost, so the tensor stays as its operator recorded it. */
        if (tg_onnx_is_saturated(*dim)) {
            value->dims = list.at;
            return;
        }
        symbolic = tg_dim_is_number(*dim) ? symbolic : dim;
    }

    if (symbolic) {
        value->tensor = tensor_of_dims(importer->graph, dtype, shape, list);
        tg_raise_graph_error(importer->graph);
        value->dims = list.at;
        value->is_constant = false;
        value->obstacle =
            tg_format(arena, "the symbolic length '%s'", tg_dim_text(importer->graph, *symbolic));
        return;
    }
    tg_tensor *numbers = tg_from_data(importer->scratch, TG_I64, shape, list.at);
    buffer = (tg_buffer){(void *)tg_data(tg_cast(numbers, dtype)), dtype, shape};
    tg_raise_graph_error(importer->scratch);
    tg_onnx_set_constant(importer, value, (tg_onnx_array){buffer});
}

/* Lengths are taken to fit 32 bits, as exporters assume when they cast them. */
static bool can_track(const tg_onnx_value *value)
{
    tg_dtype dtype = tg_dtype_of(value->tensor);
    tg_dim count = tg_element_count(value->tensor);
    return (dtype == TG_I64 || dtype == TG_I32 || dtype == TG_BOOL || tg_onnx_is_real(value)) &&
           tg_dim_is_number(count) && count <= TG_ONNX_MAX_TRACKED;
}

static bool holds_data(const tg_onnx_node *node, int index)
{
    tg_onnx_fold_rule rule = node->op->fold;
    return index == 0 || (rule != TG_FOLD_MOVE && rule != TG_FOLD_PRODUCT);
}

static bool can_fold(const tg_onnx_node *node)
{
    bool symbolic = false;
    for (int i = 0; i < node->inputs.count; i++) {
        const tg_onnx_value *input = node->inputs.at[i];
        if (!tg_onnx_reads_input(node, i))
            continue;
        bool data = holds_data(node, i);
        bool is_tracked = input->dims || input->fractions;
        if (input->obstacle && !(data && is_tracked))
            return false;
        if (data && !can_track(input))
            return false;
        symbolic |= is_tracked;
    }
    TG_EACH (output, node->outputs)
        if (*output && !can_track(*output))
            return false;
    return symbolic;
}

static bool is_power_of_two(int64_t number)
{
    return !(number & (number - 1));
}

/* A quotient such as n / 3 has been rounded. That cannot carry it past a whole number, but scaling
 * it could, and so could adding another fraction. Gives 0 if the node cannot be followed. */
static int64_t common_denominator(const tg_onnx_node *node)
{
    int64_t largest = 1;
    int fractions = 0;
    bool is_rounded = false;
    for (int i = 0; i < node->inputs.count; i++) {
        if (!tg_onnx_reads_input(node, i) || !holds_data(node, i))
            continue;
        int64_t own = tg_onnx_fractions_of(node->importer, node->inputs.at[i]).denominator;
        if (!own)
            return 0;
        largest = own > largest ? own : largest;
        fractions += own > 1;
        is_rounded |= !is_power_of_two(own);
    }
    bool scales = node->op->fold == TG_FOLD_MUL || node->op->fold == TG_FOLD_DIV;
    return is_rounded && (scales || fractions > 1) ? 0 : largest;
}

/* The numerators of a value as an i64 tensor of the scratch graph. A bool stays a truth. */
static tg_tensor *handles_of(tg_onnx_importer *importer, tg_onnx_value *value, int64_t denominator)
{
    tg_onnx_fractions own = tg_onnx_fractions_of(importer, value);
    tg_dim numerators[TG_ONNX_MAX_TRACKED];
    for (int i = 0; i < own.numerators.count; i++) {
        numerators[i] = own.numerators.at[i];
        if (tg_onnx_is_real(value))
            numerators[i] =
                tg_dim_mul(importer->graph, numerators[i], denominator / own.denominator);
    }
    return tg_from_data(importer->scratch, TG_I64, tg_shape_of(value->tensor), numerators);
}

static const tg_dim *read_handles(tg_onnx_importer *importer, tg_tensor *handles)
{
    const tg_dim *dims = tg_data(handles);
    tg_raise_graph_error(importer->scratch);
    return dims;
}

static void set_output(tg_onnx_node *node, int index, const tg_dim *dims, int64_t denominator)
{
    tg_onnx_value *output = node->outputs.at[index];
    if (tg_onnx_is_real(output))
        tg_onnx_set_fractions(node->importer, output, dims, denominator);
    else
        tg_onnx_set_dims(node->importer, output, tg_dtype_of(output->tensor),
                         tg_shape_of(output->tensor), dims);
}

static void fold_move(tg_onnx_node *node, int64_t denominator)
{
    tg_onnx_importer *importer = node->importer;
    for (int i = 0; i < node->inputs.count; i++) {
        tg_onnx_value *input = node->inputs.at[i];
        if (input)
            node->operands[i] = holds_data(node, i) ? handles_of(importer, input, denominator)
                                                    : tg_onnx_shadow(importer, input);
    }
    tg_onnx_record(node, importer->scratch);
    for (int i = 0; i < node->outputs.count; i++)
        if (node->outputs.at[i])
            set_output(node, i, read_handles(importer, node->results[i]), denominator);
}

static void fold_product(tg_onnx_node *node)
{
    if (tg_element_count(node->outputs.at[0]->tensor) != 1 || tg_onnx_is_real(node->inputs.at[0]))
        return;
    tg_onnx_list factors = tg_onnx_dims(node->importer, node->inputs.at[0]);
    tg_dim product = 1;
    TG_EACH (factor, factors) {
        if (tg_onnx_is_saturated(*factor))
            return;
        product = tg_dim_mul(node->importer->graph, product, *factor);
    }
    set_output(node, 0, &product, 1);
}

static tg_dim less(tg_graph *g, tg_dim a, tg_dim b)
{
    return tg_dim_min(g, tg_dim_max(g, tg_dim_sub(g, b, a), 0), 1);
}

static tg_dim negate(tg_graph *g, tg_dim truth)
{
    return tg_dim_sub(g, 1, truth);
}

static tg_dim differ(tg_graph *g, tg_dim a, tg_dim b)
{
    return tg_dim_add(g, less(g, a, b), less(g, b, a));
}

static tg_dim divide_toward_zero(tg_graph *g, tg_dim a, tg_dim b)
{
    tg_dim above = tg_dim_max(g, a, 0);
    return tg_dim_sub(g, tg_dim_div(g, above, b), tg_dim_div(g, tg_dim_sub(g, above, a), b));
}

enum { MAX_OPERANDS = 3 };

/* Whether the rule holds for these operands: lengths can be divided only by positive ones, and the
 * two kinds of Mod agree only on what is not negative. */
static bool rule_holds(tg_graph *g, tg_onnx_fold_rule rule, const tg_dim *x)
{
    for (int i = 0; i < MAX_OPERANDS; i++)
        if (tg_onnx_is_saturated(x[i]))
            return false;
    if (rule != TG_FOLD_DIV && rule != TG_FOLD_MOD)
        return true;
    return tg_dim_lower_bound(g, x[1]) >= 0 && tg_dim_upper_bound(g, x[1]) > 0 &&
           (rule == TG_FOLD_DIV || tg_dim_lower_bound(g, x[0]) >= 0);
}

static tg_dim apply_rule(tg_graph *g, tg_onnx_fold_rule rule, tg_dtype result, const tg_dim *x)
{
    switch (rule) {
    case TG_FOLD_NEG:
        return tg_dim_sub(g, 0, x[0]);
    case TG_FOLD_ABS:
        return tg_dim_max(g, x[0], tg_dim_sub(g, 0, x[0]));
    case TG_FOLD_NOT:
        return negate(g, x[0]);
    case TG_FOLD_ADD:
        return tg_dim_add(g, x[0], x[1]);
    case TG_FOLD_SUB:
        return tg_dim_sub(g, x[0], x[1]);
    case TG_FOLD_MUL:
        return tg_dim_mul(g, x[0], x[1]);
    case TG_FOLD_DIV:
        return divide_toward_zero(g, x[0], x[1]);
    case TG_FOLD_MOD:
        return tg_dim_mod(g, x[0], x[1]);
    case TG_FOLD_MIN:
        return tg_dim_min(g, x[0], x[1]);
    case TG_FOLD_MAX:
        return tg_dim_max(g, x[0], x[1]);
    case TG_FOLD_EQ:
        return negate(g, differ(g, x[0], x[1]));
    case TG_FOLD_LT:
        return less(g, x[0], x[1]);
    case TG_FOLD_LE:
        return negate(g, less(g, x[1], x[0]));
    case TG_FOLD_GT:
        return less(g, x[1], x[0]);
    case TG_FOLD_GE:
        return negate(g, less(g, x[0], x[1]));
    case TG_FOLD_WHERE:
        return tg_dim_add(g, x[2], tg_dim_mul(g, x[0], tg_dim_sub(g, x[1], x[2])));
    default:
        return result == TG_BOOL ? differ(g, x[0], 0) : x[0];
    }
}

/* The rules that change the denominator, which is `*denominator` for the operands and then for the
 * result, or 0 if there is no such number. */
static tg_dim apply_to_fractions(tg_graph *g, tg_onnx_fold_rule rule, tg_dtype result,
                                 const tg_dim *x, int64_t *denominator)
{
    int64_t unit = *denominator;
    switch (rule) {
    case TG_FOLD_MUL:
        *denominator = unit * unit;
        break;
    case TG_FOLD_DIV:
        *denominator = tg_dim_is_number(x[1]) ? x[1] : 0;
        return x[0];
    case TG_FOLD_FLOOR:
        *denominator = 1;
        return tg_dim_div(g, x[0], unit);
    case TG_FOLD_CEIL:
        *denominator = 1;
        return tg_dim_ceil_div(g, x[0], unit);
    case TG_FOLD_CAST:
        if (tg_dtype_is(result, TG_INTEGER))
            return divide_toward_zero(g, x[0], unit);
        break;
    default:
        break;
    }
    return apply_rule(g, rule, result, x);
}

static void fold_elementwise(tg_onnx_node *node, int64_t denominator)
{
    tg_onnx_importer *importer = node->importer;
    tg_onnx_fold_rule rule = node->op->fold;
    if (node->op->max_inputs == TG_VARIADIC && node->inputs.count != 2)
        return;

    const tg_tensor *output = node->outputs.at[0]->tensor;
    const tg_dim *operands[MAX_OPERANDS] = {};
    for (int i = 0; i < node->inputs.count; i++) {
        if (!tg_onnx_reads_input(node, i))
            continue;
        tg_tensor *handles = handles_of(importer, node->inputs.at[i], denominator);
        operands[i] = read_handles(importer, tg_broadcast_to(handles, tg_shape_of(output)));
    }

    tg_dim results[TG_ONNX_MAX_TRACKED];
    int64_t shared = denominator;
    for (tg_dim element = 0; element < tg_element_count(output); element++) {
        tg_dim x[MAX_OPERANDS];
        for (int i = 0; i < MAX_OPERANDS; i++)
            x[i] = operands[i] ? operands[i][element] : 0;
        if (!rule_holds(importer->graph, rule, x))
            return;
        int64_t own = denominator;
        results[element] =
            tg_onnx_is_real(node->inputs.at[0])
                ? apply_to_fractions(importer->graph, rule, tg_dtype_of(output), x, &own)
                : apply_rule(importer->graph, rule, tg_dtype_of(output), x);
        if (!own || (element && own != shared))
            return;
        shared = own;
    }
    set_output(node, 0, results, shared);
}

void tg_onnx_fold(tg_onnx_node *node)
{
    tg_onnx_fold_rule rule = node->op->fold;
    int64_t denominator = rule != TG_FOLD_NONE && can_fold(node) ? common_denominator(node) : 0;
    if (!denominator)
        return;
    if (rule == TG_FOLD_MOVE || rule == TG_FOLD_MOVE_ALL)
        fold_move(node, denominator);
    else if (rule == TG_FOLD_PRODUCT)
        fold_product(node);
    else
        fold_elementwise(node, denominator);
    tg_raise_graph_error(node->importer->graph);
}
