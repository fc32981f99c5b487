#include "ir/loop_print.h"

#include "ir/element.h"
#include "ir/loop_walk.h"
#include "support/text.h"

#include <inttypes.h>

static const char *const kind_names[] = {
    [TG_DO_CONSTANT] = "constant", [TG_DO_ARGUMENT] = "argument",
    [TG_DO_ADDRESS] = "address",   [TG_DO_MUL_ADD] = "mul_add",
    [TG_DO_DOT_ADD] = "dot_add",   [TG_DO_SPLIT] = "split",
    [TG_DO_LANES] = "lanes",       [TG_DO_SPLAT] = "splat",
    [TG_DO_SHUFFLE] = "shuffle",   [TG_DO_OFFSET] = "offset",
    [TG_DO_LOAD] = "load",         [TG_DO_GATHER] = "gather",
    [TG_DO_PIN] = "pin",           [TG_DO_STORE] = "store",
    [TG_DO_SCATTER] = "scatter",   [TG_DO_PREFETCH] = "prefetch",
    [TG_DO_LOCAL] = "local",       [TG_DO_LOOP] = "loop",
    [TG_DO_CARRY] = "carry",       [TG_DO_FINAL] = "final",
    [TG_DO_BREAK_IF] = "break_if", [TG_DO_IF] = "if",
    [TG_DO_CALL] = "call",         [TG_DO_ATOMIC_ADD] = "atomic_add",
    [TG_DO_AWAIT] = "await",       [TG_DO_RETURN] = "return",
};

static void print_type(tg_text *text, tg_value_type type)
{
    tg_text_add(text, "%s", type.dtype == TG_POINTER ? "ptr" : tg_dtype_name(type.dtype));
    if (type.lanes > 1)
        tg_text_add(text, "x%d", type.lanes);
}

static void print_constant(tg_text *text, tg_dtype dtype, int64_t bits)
{
    if (dtype == TG_I64)
        tg_text_add(text, "%" PRId64, bits);
    else if (dtype == TG_U64 || dtype == TG_POINTER)
        tg_text_add(text, "%" PRIu64, (uint64_t)bits);
    else
        tg_text_add(text, "%.*g", tg_dtype_is(dtype, TG_FLOAT) && dtype != TG_F64 ? 9 : 17,
                    tg_element_get(dtype, &bits, 0));
}

static void print_operand(tg_text *text, const tg_instr *operand)
{
    if (operand->kind == TG_DO_CONSTANT)
        print_constant(text, operand->type.dtype, operand->number);
    else if (operand->kind == TG_DO_ADDRESS)
        tg_text_add(text, "@%s", operand->symbol);
    else
        tg_text_add(text, "%%%d", operand->id);
}

/* What an instruction holds besides its operands. */
static void print_details(tg_text *text, const tg_instr *instr)
{
    switch (instr->kind) {
    case TG_DO_CONSTANT:
    case TG_DO_ADDRESS:
        tg_text_add(text, " ");
        print_operand(text, instr);
        break;
    case TG_DO_ARGUMENT:
    case TG_DO_LOCAL:
        tg_text_add(text, " %" PRId64, instr->number);
        break;
    case TG_DO_OFFSET:
        tg_text_add(text, " * %" PRId64, instr->number);
        break;
    case TG_DO_DOT_ADD:
        tg_text_add(text, "%s", instr->number ? " small" : "");
        break;
    case TG_DO_LOOP:
        tg_text_add(text, " step %" PRId64, instr->number);
        break;
    case TG_DO_SHUFFLE:
        for (int i = 0; i < instr->type.lanes; i++)
            tg_text_add(text, "%s%d", i ? "," : " [", instr->picks[i]);
        tg_text_add(text, "]");
        break;
    default:
        break;
    }
}

static void print_instr(tg_text *text, const tg_instr *instr)
{
    if (instr->type.lanes)
        tg_text_add(text, "%%%d = ", instr->id);
    tg_text_add(text, "%s",
                instr->kind == TG_DO_ELEMENTWISE ? tg_op_text(instr->op) : kind_names[instr->kind]);
    for (int i = 0; i < instr->in_count; i++) {
        tg_text_add(text, "%s", i ? ", " : " ");
        print_operand(text, instr->in[i]);
    }
    print_details(text, instr);
    if (instr->type.lanes) {
        tg_text_add(text, " : ");
        print_type(text, instr->type);
    }
}

const char *tg_instr_text(tg_arena *arena, const tg_instr *instr)
{
    tg_text text = {arena};
    print_instr(&text, instr);
    return tg_text_string(&text);
}

static void print_signature(tg_text *text, const tg_routine *routine)
{
    tg_text_add(text, "%sroutine @%s(", routine->exported ? "export " : "", routine->name);
    for (int i = 0; i < routine->params.count; i++) {
        tg_text_add(text, "%s", i ? ", " : "");
        print_type(text, routine->params.at[i]);
    }
    tg_text_add(text, ")");
    if (routine->result.lanes) {
        tg_text_add(text, " -> ");
        print_type(text, routine->result);
    }
}

static void close_blocks(tg_text *text, int *open, int remaining)
{
    while (*open > remaining)
        tg_text_add(text, "%*s}\n", 2 * --*open, "");
}

static void print_routine(tg_text *text, const tg_routine *routine)
{
    print_signature(text, routine);
    tg_text_add(text, " {\n");
    int open = 1;
    tg_instr_list instrs = tg_list_used_instrs(text->arena, routine);
    TG_EACH (each, instrs) {
        const tg_instr *instr = *each;
        if (instr->kind == TG_DO_CONSTANT || instr->kind == TG_DO_ADDRESS)
            continue;
        close_blocks(text, &open, instr->home->depth + 1);
        tg_text_add(text, "%*s", 2 * open, "");
        print_instr(text, instr);
        tg_text_add(text, "%s\n", instr->body ? " {" : "");
        open += instr->body != NULL;
    }
    close_blocks(text, &open, 0);
}

const char *tg_unit_text(tg_arena *arena, const tg_unit *unit)
{
    tg_text text = {arena};
    TG_EACH (global, unit->globals)
        tg_text_add(&text, "global @%s : %zu bytes\n", global->name, global->size);
    TG_EACH (routine, unit->routines) {
        tg_text_add(&text, "%s", text.length ? "\n" : "");
        print_routine(&text, *routine);
    }
    return tg_text_string(&text);
}
