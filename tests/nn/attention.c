#include "layers.h"

#include <math.h>

enum { Q, K, V, MASK, BIAS };

typedef struct {
    tg_tensor *(*call)(tg_tensor *q, tg_tensor *k, tg_tensor *v,
                       const tg_attention_options *options);
    tg_attention_options options;
    int64_t batch, heads, shared, queries, keys, depth, width;
    const double *in[MOST_OPERANDS]; /* the mask is [Lq, Lk], and the bias [H, 1, Lk] */
} problem;

static tg_tensor *apply_attention(tg_tensor *const *in, const void *data)
{
    const problem *p = data;
    tg_attention_options options = p->options;
    options.masked_out = in[MASK];
    options.bias = in[BIAS];
    return p->call(in[Q], in[K], in[V], &options);
}

/* `row` counts queries over all heads and samples. This gives the same for its key j. */
static int64_t key_row(const problem *p, int64_t row, int64_t j)
{
    return row / p->queries / (p->heads / p->shared) * p->keys + j;
}

static double naive_score(const problem *p, int64_t row, int64_t j)
{
    int64_t i = row % p->queries, head = row / p->queries % p->heads;
    double score = 0, cap = p->options.softcap;
    for (int64_t d = 0; d < p->depth; d++)
        score += p->in[Q][row * p->depth + d] * p->in[K][key_row(p, row, j) * p->depth + d];
    score *= p->options.scale ? p->options.scale : 1 / sqrt((double)p->depth);
    if (cap)
        score = cap * tanh(score / cap);

    int64_t last_seen[] = {p->keys, i, i + p->keys - p->queries};
    if (p->in[MASK][i * p->keys + j] || j > last_seen[p->options.causal])
        return -INFINITY;
    return score + p->in[BIAS][head * p->keys + j];
}

static double *naive_attention(const problem *p)
{
    int64_t rows = p->batch * p->heads * p->queries;
    double *out = new_numbers(rows * p->width);
    for (int64_t row = 0; row < rows; row++) {
        double total = 0;
        for (int64_t j = 0; j < p->keys; j++)
            total += exp(naive_score(p, row, j));
        for (int64_t j = 0; total && j < p->keys; j++)
            for (int64_t e = 0; e < p->width; e++)
                out[row * p->width + e] += exp(naive_score(p, row, j)) / total *
                                           p->in[V][key_row(p, row, j) * p->width + e];
    }
    return out;
}

START_TEST(attention_and_its_fallback_match_naive_loops)
{
    tg_dtype dtype = begin_case(_i / 2);
    problem p = {_i % 2 ? tg_attention_fallback : tg_attention};
    p.options.scale = random_int(0, 1) ? 0.7 : 0;
    p.options.softcap = random_int(0, 2) ? 0 : 0.8;
    p.options.causal = (tg_causal)random_int(TG_CAUSAL_NONE, TG_CAUSAL_BOTTOM_RIGHT);
    p.batch = random_int(1, 2);
    p.shared = random_int(1, 2);
    p.heads = p.shared * random_int(1, 3);
    p.queries = awkward_length(0);
    p.keys = awkward_length(0);
    p.depth = awkward_length(0);
    p.width = awkward_length(1);

    unsigned lengths = _i % 4 < 2 ? AXIS_0 | AXIS_2 : EVERY_AXIS;
    layer tested = {apply_attention, &p,
                    .symbolic = {lengths, lengths, lengths, EVERY_AXIS, AXIS_2}};
    tested.in[Q] = random_tensor(dtype, TG_SHAPE(p.batch, p.heads, p.queries, p.depth), -1, 1);
    tested.in[K] = random_tensor(dtype, TG_SHAPE(p.batch, p.shared, p.keys, p.depth), -1, 1);
    tested.in[V] = random_tensor(dtype, TG_SHAPE(p.batch, p.shared, p.keys, p.width), -1, 1);
    tested.in[MASK] = maybe(random_tensor(TG_BOOL, TG_SHAPE(p.queries, p.keys), 0, 1));
    tested.in[BIAS] = maybe(random_tensor(dtype, TG_SHAPE(p.heads, 1, p.keys), -2, 2));
    for (int i = 0; i < MOST_OPERANDS; i++)
        p.in[i] = elements_or(tested.in[i], (p.heads + p.queries) * p.keys, 0);
    if (!p.depth)
        p.options.scale = 1;
    check_layer(&tested, TG_SHAPE(p.batch, p.heads, p.queries, p.width), naive_attention(&p));
}
END_TEST

START_TEST(a_query_that_sees_no_key_gives_zeros)
{
    tg_tensor *x = TENSOR(TG_F32, TG_SHAPE(1, 1, 2, 1), 30, 30);
    tg_tensor *v = TENSOR(TG_F32, TG_SHAPE(1, 1, 2, 1), 1, 3);
    tg_attention_options options = {.bias = TENSOR(TG_F32, TG_SHAPE(2, 1), -INFINITY, -1e30)};
    CHECK_TENSOR(tg_attention(x, x, v, &options), "f32[1,1,2,1]", 0, 2);
    CHECK_TENSOR(tg_attention_fallback(x, x, v, &options), "f32[1,1,2,1]", 0, 2);
}
END_TEST

START_TEST(bad_attention_is_refused)
{
    tg_tensor *q = tg_zeros(graph, TG_F32, TG_SHAPE(1, 3, 5, 4));
    tg_tensor *k = tg_zeros(graph, TG_F32, TG_SHAPE(1, 2, 5, 4));
    CHECK_REFUSED(tg_attention(q, k, k, NULL), TG_ERR_SHAPE,
                  "attention(f32[1,3,5,4], f32[1,2,5,4], f32[1,2,5,4]): "
                  "the 3 heads of q must be a multiple of the 2 of k and v");
    CHECK_REFUSED(tg_attention_fallback(q, q, k, NULL), TG_ERR_SHAPE,
                  "attention_fallback(f32[1,3,5,4], f32[1,3,5,4], f32[1,2,5,4]): "
                  "v is [1,2,5,4] but must be [1,3,5,4]");
    CHECK_REFUSED(tg_attention(k, k, k, &(tg_attention_options){.softcap = -1}), TG_ERR_ARG,
                  "attention(f32[1,2,5,4], f32[1,2,5,4], f32[1,2,5,4]): "
                  "softcap is -1 but must be finite and not negative");
    CHECK_REFUSED(tg_attention(k, k, k, &(tg_attention_options){.scale = INFINITY}), TG_ERR_ARG,
                  "attention(f32[1,2,5,4], f32[1,2,5,4], f32[1,2,5,4]): "
                  "scale is inf but must be finite");
    CHECK_REFUSED(tg_attention(k, k, k, &(tg_attention_options){.masked_out = VECTOR(TG_F32, 0)}),
                  TG_ERR_DTYPE,
                  "attention(f32[1,2,5,4], f32[1,2,5,4], f32[1,2,5,4], f32[1]): "
                  "masked_out must be bool; a float mask is a bias");
}
END_TEST

void add_tests(TCase *tests)
{
    use_graph(tests);
    tcase_add_loop_test(tests, attention_and_its_fallback_match_naive_loops, 0, 2 * RANDOM_CASES);
    tcase_add_test(tests, a_query_that_sees_no_key_gives_zeros);
    tcase_add_test(tests, bad_attention_is_refused);
}
