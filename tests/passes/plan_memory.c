#include "harness.h"
#include "ir/build.h"
#include "ir/walk.h"
#include "passes/plan/plan.h"

static tg_ir ir;

static const tg_type *vector_of(tg_dim length)
{
    return tg_ir_type(&ir, TG_F32, &TG_SHAPE(length));
}

/* Each call has a region of its own, whose results have the given lengths. */
static const tg_node *call_kernel(tg_nodes operands, const tg_ints *lengths)
{
    static int serial;
    tg_nodes params = {}, results = {};
    for (int i = 0; i < operands.count; i++)
        TG_PUSH(&ir.arena, params, tg_ir_param(&ir, i, operands.at[i]->type));
    TG_EACH (length, *lengths)
        TG_PUSH(&ir.arena, results, tg_ir_filled(&ir, vector_of(*length), serial++));
    tg_call_attrs call = {tg_ir_region(&ir, params, results)};
    return tg_ir_node(&ir, TG_OP_KERNEL, &call, operands.at, operands.count);
}

static tg_nodes only(const tg_node *node)
{
    tg_nodes nodes = {};
    TG_PUSH(&ir.arena, nodes, node);
    return nodes;
}

static tg_dim random_length(const tg_ints *symbols)
{
    tg_dim length = random_int(0, 1) ? random_int(0, 9) : random_int(1, 500);
    if (!random_int(0, 3))
        return length << 14; /* most of these go to the heap */
    TG_EACH (symbol, *symbols)
        if (random_int(0, 1))
            length = tg_expr_mul(&ir, length, tg_expr_add(&ir, *symbol, random_int(0, 1)));
    return length;
}

static const tg_region *random_region(const tg_ints *symbols)
{
    tg_nodes params = only(tg_ir_param(&ir, 0, vector_of(5))), outputs = {};
    tg_nodes values = only(tg_ir_scalar(&ir, TG_F32, 1));
    TG_PUSH(&ir.arena, values, params.at[0]);
    for (int left = 60; left > 0; left--) {
        tg_nodes operands = {};
        for (int64_t i = random_int(1, 3); i > 0; i--) {
            int64_t reach = random_int(0, 3) ? 2 : values.count;
            TG_PUSH(&ir.arena, operands, values.at[values.count - random_int(1, reach)]);
        }
        tg_ints lengths = {};
        for (int64_t i = random_int(1, 3); i > 0; i--)
            tg_ints_push(&lengths, random_length(symbols));
        const tg_node *kernel = call_kernel(operands, &lengths);
        for (int i = 0; i < lengths.count; i++)
            TG_PUSH(&ir.arena, values, tg_ir_result(&ir, kernel, i));
        if (left == 1 || !random_int(0, 9))
            TG_PUSH(&ir.arena, outputs, values.at[values.count - 1]);
    }
    return tg_ir_region(&ir, params, outputs);
}

static tg_dim value_by_initial(void *values, const tg_atom *symbol)
{
    return ((int64_t *)values)[symbol->name[0] - 'm'];
}

/* A workspace that records, for each line, the result that was written there last. Every value
 * starts a line, so two overlap exactly if they share one. */
typedef struct {
    int64_t symbols[2];
    int64_t bytes;
    const tg_node **owners;
} simulation;

/* Writes `value` to its place, or checks that it is still there. */
static void touch(simulation *s, tg_place place, const tg_node *value, bool writes)
{
    if (place.kind != TG_PLACE_WORKSPACE)
        return;
    int64_t offset = tg_expr_evaluate(&ir, place.at, value_by_initial, s->symbols);
    int64_t count = tg_expr_evaluate(&ir, tg_node_length(value, 0), value_by_initial, s->symbols);
    ck_assert(offset >= 0 && offset % TG_ALIGNMENT == 0 && offset + 4 * count <= s->bytes);
    bool intact = true;
    for (int64_t i = offset / TG_ALIGNMENT; i * TG_ALIGNMENT < offset + 4 * count; i++) {
        if (writes)
            s->owners[i] = value;
        intact = intact && s->owners[i] == value;
    }
    ck_assert_msg(intact, "a live value was overwritten");
}

static void simulate_step(simulation *s, const tg_step *step, const tg_node *call)
{
    for (int i = call->in_count; i < step->tensors.count; i++)
        touch(s, step->tensors.at[i], tg_ir_result(&ir, call, i - call->in_count), true);
    for (int i = 0; i < step->tensors.count; i++) {
        bool is_operand = i < call->in_count;
        touch(s, step->tensors.at[i],
              is_operand ? call->in[i] : tg_ir_result(&ir, call, i - call->in_count), false);
    }
}

START_TEST(live_values_never_overlap)
{
    random_seed((uint64_t)_i);
    tg_ints symbols = TG_INTS(tg_expr_symbol(&ir, "m", (tg_range){0, TG_DIM_LIMIT}),
                              tg_expr_symbol(&ir, "n", (tg_range){1, 7}));
    symbols.count = _i % 3;
    const tg_region *region = random_region(&symbols);
    tg_plan plan = tg_plan_memory(&ir, region, (tg_states){});

    int calls = 0;
    tg_order order = tg_order_of(&ir, region->results);
    TG_EACH (node, order)
        calls += (*node)->op == TG_OP_KERNEL;
    ck_assert_int_eq(plan.steps.count, calls);

    for (int64_t m = 0; m < 6; m++) {
        simulation s = {{m, random_int(1, 7)}};
        s.bytes =
            tg_expr_evaluate(&ir, plan.stages.at[0].workspace_bytes, value_by_initial, s.symbols);
        s.owners = TG_NEW(&ir.arena, const tg_node *, s.bytes / TG_ALIGNMENT + 1);
        TG_EACH (step, plan.steps)
            simulate_step(&s, step, step->node);
    }
    tg_ir_free(&ir);
}
END_TEST

START_TEST(a_long_chain_needs_two_buffers_and_ends_in_the_callers)
{
    tg_dim length = _i ? tg_expr_mul(&ir, 16, tg_expr_symbol(&ir, "m", (tg_range){0, 99})) : 1024;
    const tg_node *input = tg_ir_param(&ir, 0, vector_of(length)), *value = input;
    for (int i = 0; i < 10000; i++)
        value = tg_ir_result(&ir, call_kernel(only(value), &TG_INTS(length)), 0);

    tg_plan plan = tg_plan_memory(&ir, tg_ir_region(&ir, only(input), only(value)), (tg_states){});
    ck_assert_int_eq(plan.stages.at[0].workspace_bytes,
                     tg_expr_mul(&ir, length, 2 * sizeof(float)));
    tg_place last = plan.steps.at[plan.steps.count - 1].tensors.at[1];
    ck_assert(last.kind == TG_PLACE_ARGUMENT && last.at == 1);
    tg_ir_free(&ir);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, live_values_never_overlap, 0, 60);
    tcase_add_loop_test(tests, a_long_chain_needs_two_buffers_and_ends_in_the_callers, 0, 2);
}
