#include "passes/driver/conditions.h"

#include "support/numbers.h"

#include <inttypes.h>

/* So that sizes computed from a length in the data do not overflow. */
static const int64_t LONGEST_COMPUTED = INT64_C(1) << 40;

static tg_condition bound(tg_ir *ir, const tg_atom *symbol, tg_dim at_least_zero,
                          const char *relation, int64_t limit)
{
    return (tg_condition){at_least_zero, tg_format(&ir->arena, "dimension %s must be %s %" PRId64,
                                                   symbol->name, relation, limit)};
}

tg_conditions tg_conditions_of(tg_ir *ir, const tg_module *module)
{
    tg_conditions conditions = {};
    TG_EACH (value, module->symbols) {
        const tg_atom *symbol = tg_expr_atom(ir, *value);
        int64_t min = symbol->range.min, max = symbol->range.max;
        if (value - module->symbols.at >= tg_given_symbol_count(module))
            max = tg_lesser(max, LONGEST_COMPUTED);
        if (tg_is_number(min))
            TG_PUSH(&ir->arena, conditions,
                    bound(ir, symbol, tg_expr_sub(ir, *value, min), "at least", min));
        if (tg_is_number(max))
            TG_PUSH(&ir->arena, conditions,
                    bound(ir, symbol, tg_expr_sub(ir, max, *value), "at most", max));
    }
    TG_EACH (requirement, module->requirements)
        TG_PUSH(&ir->arena, conditions,
                (tg_condition){requirement->at_least_zero, requirement->message});
    TG_EACH (condition, conditions)
        condition->stage = tg_lengths_needed(ir, module->body, condition->at_least_zero);
    return conditions;
}

tg_faults tg_faults_of(tg_ir *ir, const tg_module *module)
{
    tg_faults faults = {};
    TG_PUSH(&ir->arena, faults.messages, "success");
    TG_PUSH(&ir->arena, faults.messages, "out of memory");
    tg_conditions conditions = tg_conditions_of(ir, module);
    TG_EACH (condition, conditions)
        TG_PUSH(&ir->arena, faults.messages, condition->message);
    return faults;
}
