#include "api/tiering.h"

#include "ir/interpret.h"
#include "ir/walk.h"
#include "support/numbers.h"

#include <math.h>

/* In steps of the interpreter, which take about 4 ns. The smallest program compiles in 5 ms. */
enum {
    COMPILE_COST = 1 << 20,
    COMPILE_COST_PER_NODE = 1 << 15,
    INTERPRET_COST_PER_NODE = 1 << 10, /* which includes extracting and lowering it */
};

/* Nothing tells how often a loop will go round. */
static double interpret_cost(const tg_order *order)
{
    double cost = 0;
    TG_EACH (node, *order) {
        if (tg_op_is((*node)->op, TG_CONTROL))
            return INFINITY;
        cost += INTERPRET_COST_PER_NODE + tg_interpreter_steps(*node);
    }
    return cost;
}

static void add_churn(tg_tiering *tiering, int change)
{
    tiering->churn = (int)tg_greater(0, tg_lesser(tiering->churn + change, TG_MOST_CHURN));
}

void tg_note_hot_step(tg_tiering *tiering)
{
    add_churn(tiering, -1);
}

/* Gives what interpreting the step has cost so far. */
static double *note_cold_step(tg_tiering *tiering, uint64_t key)
{
    for (int i = 0; i < tg_lesser(tiering->cold_count, TG_COLD_STEPS); i++) {
        if (tiering->keys[i] == key) {
            add_churn(tiering, -1);
            return &tiering->costs[i];
        }
    }
    add_churn(tiering, 2);
    int64_t oldest = tiering->cold_count++ % TG_COLD_STEPS;
    tiering->keys[oldest] = key;
    tiering->costs[oldest] = 0;
    return &tiering->costs[oldest];
}

bool tg_stays_cold(tg_tiering *tiering, uint64_t key, tg_ir *ir, const tg_region *body)
{
    double *cost = note_cold_step(tiering, key);
    if (tiering->eager_compilations < TG_EAGER_COMPILATIONS) {
        tiering->eager_compilations++;
        return false;
    }
    tg_order order = tg_order_of(ir, body->results);
    *cost += interpret_cost(&order);
    if (*cost < COMPILE_COST + (double)COMPILE_COST_PER_NODE * order.count)
        return true;
    *cost = 0;
    return false;
}
