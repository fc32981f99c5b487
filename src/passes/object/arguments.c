#include "passes/object/arguments.h"

#include "support/blob.h"
#include "support/numbers.h"

static void add_state(tg_ir *ir, const tg_module *module, tg_arguments *arguments, tg_state pair)
{
    const tg_type *type = module->body->params.at[pair.input]->type;
    int64_t most = tg_expr_range(ir, tg_type_bytes(ir, type)).max;
    if (!tg_is_number(most) || !tg_is_number(arguments->state_bytes + most))
        tg_fail(TG_ERR_ARG, "at the upper bounds of the dimensions the state %s is too large",
                module->input_names.at[pair.input]);
    int64_t size = tg_round_up(tg_greater(most, 1), TG_ALIGNMENT);
    TG_PUSH(&ir->arena, arguments->states, (tg_state_field){pair, arguments->state_bytes, size});
    arguments->state_bytes += size;
}

static void add_field(tg_ir *ir, tg_arguments *arguments, tg_argument_kind kind, int index,
                      const char *name)
{
    TG_PUSH(&ir->arena, arguments->fields, (tg_argument){kind, index, name});
}

tg_arguments tg_arguments_of(tg_ir *ir, const tg_module *module, bool takes_weights)
{
    tg_arguments arguments = {};
    bool *input_is_state = TG_NEW(&ir->arena, bool, module->input_names.count);
    bool *output_is_state = TG_NEW(&ir->arena, bool, module->output_names.count);
    TG_EACH (pair, module->states) {
        input_is_state[pair->input] = output_is_state[pair->output] = true;
        add_state(ir, module, &arguments, *pair);
    }

    for (int i = 0; i < tg_given_symbol_count(module); i++)
        add_field(ir, &arguments, TG_ARGUMENT_DIMENSION, i,
                  tg_expr_atom(ir, module->symbols.at[i])->name);
    tg_names inputs = module->input_names, outputs = module->output_names;
    int first_length = outputs.count - tg_lengths_of(module->body).count;
    for (int i = 0; i < inputs.count; i++)
        if (!input_is_state[i])
            add_field(ir, &arguments, TG_ARGUMENT_INPUT, i, inputs.at[i]);
    for (int i = 0; i < outputs.count; i++)
        if (!output_is_state[i])
            add_field(ir, &arguments, i < first_length ? TG_ARGUMENT_OUTPUT : TG_ARGUMENT_LENGTH, i,
                      outputs.at[i]);
    if (module->states.count)
        add_field(ir, &arguments, TG_ARGUMENT_STATE, 0, "state");
    if (takes_weights)
        add_field(ir, &arguments, TG_ARGUMENT_WEIGHTS, 0, "weights");
    return arguments;
}
