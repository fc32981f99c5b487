#include "map.h"

#include <string.h>

static tg_instr *element_at(tg_builder *b, tg_instr *array, tg_instr *index, tg_dtype dtype)
{
    return tg_do_offset(b, array, index, (int64_t)tg_dtype_size(dtype));
}

static tg_instr *operand(tg_builder *b, map_spec spec, tg_instr *arrays, int position,
                         tg_instr *index)
{
    tg_value_type type = {spec.op == TG_OP_SELECT && !position ? TG_BOOL : spec.operands,
                          spec.lanes};
    if (spec.constant && position == tg_op_input_count(spec.op) - 1) {
        uint64_t bits = 0;
        memcpy(&bits, spec.constant, tg_dtype_size(type.dtype));
        return tg_do_bits(b, type, bits);
    }
    tg_instr *slot = tg_do_offset(b, arrays, tg_do_int(b, position), sizeof(void *));
    tg_instr *array = tg_do_load(b, TG_SCALAR_OF(TG_POINTER), slot, NULL);
    return tg_do_load(b, type, element_at(b, array, index, type.dtype), NULL);
}

tg_routine *build_map(tg_ir *ir, map_spec spec, const char *name)
{
    tg_builder b = tg_begin_routine(ir, name, TG_NO_VALUE);
    b.routine->exported = true;
    tg_instr *arrays = tg_do_argument(&b, TG_POINTER), *out = tg_do_argument(&b, TG_POINTER);
    tg_instr *count = tg_do_argument(&b, TG_I64);

    tg_instr *index = tg_begin_loop(&b, tg_do_int(&b, 0), count, spec.lanes), *in[3];
    for (int i = 0; i < tg_op_input_count(spec.op); i++)
        in[i] = operand(&b, spec, arrays, i, index);
    tg_instr *result = tg_do_elementwise(&b, spec.op, spec.result, in, tg_op_input_count(spec.op));
    tg_do_store(&b, element_at(&b, out, index, spec.result), result, NULL);
    tg_end(&b);
    return b.routine;
}

static bool can_give(tg_op op, tg_dtype operands, tg_dtype result)
{
    switch (op) {
    case TG_OP_CAST:
        return true;
    case TG_OP_BITCAST:
        return result != TG_BOOL && tg_dtype_size(result) == tg_dtype_size(operands);
    case TG_OP_EQ:
    case TG_OP_NE:
    case TG_OP_LT:
    case TG_OP_LE:
        return result == TG_BOOL;
    default:
        return result == operands;
    }
}

void add_every_op(tg_ir *ir, map_list *specs, tg_dtype dtype, int lanes)
{
    for (tg_op op = 0; op < TG_OP_COUNT; op++) {
        bool is_lowered_before = op == TG_OP_COMPLEX || op == TG_OP_FALLBACK;
        if (!tg_op_is(op, TG_ELEMENTWISE) || !tg_dtype_is(dtype, tg_op_dtypes(op)) ||
            is_lowered_before)
            continue;
        for (tg_dtype result = 0; result < TG_DTYPE_COUNT; result++)
            if (tg_dtype_is(result, TG_ORDERED) && can_give(op, dtype, result))
                TG_PUSH(&ir->arena, *specs, (map_spec){op, dtype, result, lanes});
    }
}

tg_unit build_maps(tg_ir *ir, map_list specs)
{
    tg_unit unit = {};
    for (int i = 0; i < specs.count; i++)
        TG_PUSH(&ir->arena, unit.routines,
                build_map(ir, specs.at[i], tg_format(&ir->arena, "map%d", i)));
    return unit;
}

static void free_jit(void *jit)
{
    tg_jit_free(jit);
}

tg_jit *load_unit(tg_ir *ir, const tg_target *target, const tg_unit *unit)
{
    tg_jit *jit = tg_jit_load(tg_emit_parts(&ir->arena, target, unit, 2), unit->globals);
    tg_arena_defer(&ir->arena, free_jit, jit);
    return jit;
}

void *load_routine(tg_ir *ir, const tg_target *target, tg_routine *routine)
{
    routine->exported = true;
    tg_unit unit = {};
    TG_PUSH(&ir->arena, unit.routines, routine);
    return tg_jit_find(load_unit(ir, target, &unit), routine->name);
}

map_function *compile_map(tg_ir *ir, const tg_target *target, map_spec spec)
{
    return (map_function *)load_routine(ir, target, build_map(ir, spec, "map"));
}

const tg_target *runnable_target(tg_ir *ir, int which)
{
    return which == HOST ? tg_host_target() : tg_find_target(&ir->arena, NULL, NULL);
}
