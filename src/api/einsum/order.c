#include "api/einsum/order.h"

#include <math.h>

enum {
    MOST_SEARCHED = 8, /* operands: the search takes 3^count steps */
    MOST_PAIRED = 64,  /* operands that a greedy step looks at */
};

static double size_of(const tg_network *n, tg_labels labels)
{
    double size = 1;
    for (int label = 0; labels; label++, labels >>= 1)
        if (labels & 1)
            size *= n->lengths[label];
    return size;
}

/* The best way to the product of a subset of the operands. */
typedef struct {
    tg_labels all, kept;
    double cost;
    unsigned part; /* the factor that has the subset's first operand */
} way;

static void find_best_split(const tg_network *n, way *ways, unsigned subset)
{
    way *best = &ways[subset];
    unsigned first = subset & -subset;
    for (unsigned part = (subset - 1) & subset; part; part = (part - 1) & subset) {
        if (!(part & first))
            continue;
        const way *left = &ways[part], *right = &ways[subset ^ part];
        double cost = left->cost + right->cost + size_of(n, left->kept | right->kept);
        if (!best->part || cost < best->cost) {
            best->cost = cost;
            best->part = part;
        }
    }
}

static void search(tg_arena *arena, const tg_network *n, tg_product_step *steps)
{
    unsigned whole = (1U << n->count) - 1;
    way *ways = TG_NEW(arena, way, whole + 1);
    for (unsigned subset = 1; subset <= whole; subset++)
        ways[subset].all = ways[subset & (subset - 1)].all | n->operands[__builtin_ctz(subset)];
    for (unsigned subset = 1; subset <= whole; subset++) {
        ways[subset].kept = ways[subset].all & (n->result | ways[whole ^ subset].all);
        find_best_split(n, ways, subset);
    }

    /* From the last product back, so that each comes after those of its factors. */
    unsigned pending[2 * MOST_SEARCHED] = {whole};
    for (int top = 1, step = n->count - 1; top;) {
        unsigned subset = pending[--top], part = ways[subset].part;
        if (!part)
            continue;
        steps[--step] =
            (tg_product_step){__builtin_ctz(part), __builtin_ctz(subset ^ part), ways[subset].kept};
        pending[top++] = part;
        pending[top++] = subset ^ part;
    }
}

typedef struct {
    int operand;
    tg_labels labels;
    double size;
} factor;

/* The cheapest product, counting its multiplications and how much it grows the data, among those
 * that share a label if there are any. Its `first` and `second` are positions in `live`. */
static tg_product_step best_pair(const tg_network *n, const factor *live, int count)
{
    tg_labels once = n->result, twice = 0, thrice = 0;
    for (int i = 0; i < count; i++) {
        thrice |= twice & live[i].labels;
        twice |= once & live[i].labels;
        once |= live[i].labels;
    }

    tg_product_step best = {};
    double least_cost = INFINITY;
    bool best_shares = false;
    for (int j = 1; j < count && j < MOST_PAIRED; j++)
        for (int i = 0; i < j; i++) {
            tg_labels shared = live[i].labels & live[j].labels;
            tg_labels kept = ((live[i].labels ^ live[j].labels) & twice) | (shared & thrice);
            double growth = size_of(n, kept) - live[i].size - live[j].size;
            double cost = size_of(n, live[i].labels | live[j].labels) + growth;
            bool shares = shared != 0;
            if (j == 1 || shares > best_shares || (shares == best_shares && cost < least_cost)) {
                best = (tg_product_step){i, j, kept};
                least_cost = cost;
                best_shares = shares;
            }
        }
    return best;
}

static void choose_greedily(tg_arena *arena, const tg_network *n, tg_product_step *steps)
{
    factor *live = TG_NEW(arena, factor, n->count);
    for (int i = 0; i < n->count; i++)
        live[i] = (factor){i, n->operands[i], size_of(n, n->operands[i])};
    for (int count = n->count; count > 1; count--) {
        tg_product_step pair = best_pair(n, live, count);
        int first = live[pair.first].operand;
        *steps++ = (tg_product_step){first, live[pair.second].operand, pair.kept};
        live[pair.first] = (factor){first, pair.kept, size_of(n, pair.kept)};
        live[pair.second] = live[count - 1];
    }
}

tg_product_step *tg_order_products(tg_arena *arena, const tg_network *network)
{
    tg_product_step *steps = TG_NEW(arena, tg_product_step, network->count);
    if (network->count <= MOST_SEARCHED)
        search(arena, network, steps);
    else
        choose_greedily(arena, network, steps);
    return steps;
}
