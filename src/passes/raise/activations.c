/* SiLU and the two forms of GELU. */
#include "passes/raise/raise.h"

#include "ir/walk.h"

#include <math.h>

/* x * sigmoid(x) -> silu(x) */
const tg_node *tg_raise_silu(tg_raiser *r, const tg_node *node)
{
    for (int i = 0; i < 2; i++) {
        const tg_node *x = node->in[i], *gate = node->in[1 - i];
        if (gate->op == TG_OP_SIGMOID && gate->in[0] == x)
            return tg_ir_unary(r->ir, TG_OP_SILU, x);
    }
    return NULL;
}

enum { TERMS = 4 };

/* A polynomial in x, by rising power. NaN stands for anything else. */
typedef struct {
    double at[TERMS];
} cubic;

static const cubic no_cubic = {{NAN, NAN, NAN, NAN}};

static cubic product_of(cubic a, cubic b)
{
    cubic product = {};
    for (int i = 0; i < TERMS; i++)
        for (int j = 0; j < TERMS; j++) {
            if (i + j < TERMS)
                product.at[i + j] += a.at[i] * b.at[j];
            else if (a.at[i] * b.at[j] != 0)
                return no_cubic;
        }
    return product;
}

static cubic combine(tg_op op, cubic a, cubic b)
{
    bool by_number = b.at[1] == 0 && b.at[2] == 0 && b.at[3] == 0;
    if (op == TG_OP_MUL)
        return product_of(a, b);
    if (op == TG_OP_DIV && by_number)
        return product_of(a, (cubic){{1 / b.at[0]}});
    if (op == TG_OP_POW && by_number && (b.at[0] == 2 || b.at[0] == 3))
        return product_of(a, b.at[0] == 2 ? a : product_of(a, a));
    if (op != TG_OP_ADD)
        return no_cubic;
    for (int i = 0; i < TERMS; i++)
        a.at[i] += b.at[i];
    return a;
}

enum { MOST_OPS = 8, MOST_NODES = 2 * MOST_OPS + 1 };

typedef struct {
    const tg_node *x;
    int budget; /* of ops to look into */
} search;

static bool ends_search(void *data, const tg_node *node)
{
    search *s = data;
    return node == s->x || node->in_count != 2 || !tg_op_is(node->op, TG_ELEMENTWISE) ||
           s->budget-- <= 0;
}

static cubic cubic_of(tg_raiser *r, const tg_node *root, const tg_node *x)
{
    tg_order order =
        tg_order_within(r->ir, (tg_nodes){&root, 1}, ends_search, &(search){x, MOST_OPS});
    cubic values[MOST_NODES] = {};
    for (int i = 0; i < order.count; i++) {
        const tg_node *node = order.at[i];
        if (node == x) {
            values[i].at[1] = 1;
        } else if (!tg_match_number(r, node, &values[i].at[0])) {
            int a = node->in_count == 2 ? tg_position(&order, node->in[0]) : -1;
            int b = node->in_count == 2 ? tg_position(&order, node->in[1]) : -1;
            if (a < 0 || b < 0 || a > i || b > i)
                return no_cubic;
            values[i] = combine(node->op, values[a], values[b]);
        }
    }
    return values[order.count - 1];
}

/* The GELU of x in which `gate` stands, if any. */
static const tg_node *gelu_with_gate(tg_raiser *r, const tg_node *x, const tg_node *gate)
{
    bool is_exact = gate->op == TG_OP_ERF;
    double linear = is_exact ? M_SQRT1_2 : sqrt(M_2_PI);
    cubic wanted = {{0, linear, 0, is_exact ? 0 : 0.044715 * linear}};
    cubic found = cubic_of(r, gate->in[0], x);
    for (int i = 0; i < TERMS; i++)
        if (!tg_is_about(x, found.at[i], wanted.at[i]))
            return NULL;
    return tg_ir_unary(r->ir, is_exact ? TG_OP_GELU : TG_OP_GELU_TANH, x);
}

/* x * (1 + erf(x / sqrt(2))) / 2 -> gelu(x), wherever the half stands, and likewise with tanh */
const tg_node *tg_raise_gelu(tg_raiser *r, const tg_node *node)
{
    enum { MOST_STEPS = 3 };
    tg_affine whole = tg_match_scaled(r, node);
    for (int i = 0; i < 2 && whole.x->op == TG_OP_MUL; i++) {
        tg_affine input = {whole.x->in[i], 1}, gate = {whole.x->in[1 - i], whole.scale};
        for (int step = 0; step < MOST_STEPS; step++)
            tg_peel_affine(r, &gate);
        if ((gate.x->op != TG_OP_ERF && gate.x->op != TG_OP_TANH) || gate.scale != gate.shift)
            continue;
        if (gate.scale != 0.5)
            tg_peel_affine(r, &input);
        if (input.shift == 0 && input.scale * gate.scale == 0.5)
            return gelu_with_gate(r, input.x, gate.x);
    }
    return NULL;
}
