#include "api/einsum/equation.h"

#include "api/arrange.h"
#include "support/numbers.h"

#include <string.h>

static const char letters[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";

char tg_label_letter(int64_t label)
{
    return (char)(label < TG_MAX_RANK ? '.' : letters[label - TG_MAX_RANK]);
}

typedef struct {
    const char *text, *at;
} reader;

typedef struct {
    tg_ints labels;
    int ellipsis; /* how many labels come before it, or -1 */
} subscripts;

static bool take(reader *r, const char *token)
{
    r->at += strspn(r->at, " ");
    bool is_there = !strncmp(r->at, token, strlen(token));
    r->at += is_there ? strlen(token) : 0;
    return is_there;
}

static subscripts read_subscripts(reader *r)
{
    subscripts read = {.ellipsis = -1};
    for (;;) {
        if (take(r, "...")) {
            if (read.ellipsis >= 0)
                tg_fail(TG_ERR_ARG, "\"...\" occurs twice in one term");
            read.ellipsis = read.labels.count;
        } else if (*r->at && strchr(letters, *r->at)) {
            tg_ints_push(&read.labels, TG_MAX_RANK + (strchr(letters, *r->at++) - letters));
        } else {
            return read;
        }
    }
}

static tg_ints expanded(const subscripts *s, int unnamed)
{
    if (s->ellipsis < 0)
        return s->labels;
    tg_ints dots = tg_ints_span(TG_MAX_RANK - unnamed, TG_MAX_RANK);
    return tg_spliced(&s->labels, s->ellipsis, 0, &dots);
}

static subscripts implied_result(const int *uses)
{
    subscripts result = {.ellipsis = 0};
    for (int label = TG_MAX_RANK; label < TG_LABEL_COUNT; label++)
        if (uses[label] == 1)
            tg_ints_push(&result.labels, label);
    return result;
}

static void check_result(const tg_ints *labels, const int *uses)
{
    TG_EACH (label, *labels) {
        if (!uses[*label])
            tg_fail(TG_ERR_ARG, "the result has '%c', which no operand has",
                    tg_label_letter(*label));
        if (tg_ints_find(labels, *label) != label - labels->at)
            tg_fail(TG_ERR_ARG, "the result has '%c' twice", tg_label_letter(*label));
    }
}

typedef TG_VEC(subscripts) terms;

static terms read_terms(tg_arena *arena, reader *r)
{
    terms read = {};
    do
        TG_PUSH(arena, read, read_subscripts(r));
    while (take(r, ","));
    return read;
}

tg_equation tg_parse_equation(tg_arena *arena, const char *text, const tg_node *const *operands,
                              int count)
{
    reader r = {text, text};
    terms given = read_terms(arena, &r);
    bool has_result = take(&r, "->");
    subscripts result = has_result ? read_subscripts(&r) : (subscripts){};
    if (*r.at)
        tg_fail(TG_ERR_ARG, "character %td of the equation is out of place", r.at - r.text + 1);
    if (given.count != count)
        tg_fail(TG_ERR_ARG, "the equation has %d terms for %d operands", given.count, count);

    tg_equation equation = {TG_NEW(arena, tg_ints, count)};
    int uses[TG_LABEL_COUNT] = {}, most_unnamed = 0;
    for (int i = 0; i < count; i++) {
        int rank = tg_node_rank(operands[i]), unnamed = rank - given.at[i].labels.count;
        if (unnamed < 0 || (unnamed && given.at[i].ellipsis < 0))
            tg_fail(TG_ERR_SHAPE, "operand %d has rank %d but %d letters", i, rank, rank - unnamed);
        equation.operands[i] = expanded(&given.at[i], unnamed);
        most_unnamed = (int)tg_greater(most_unnamed, unnamed);
        TG_EACH (label, equation.operands[i])
            uses[*label]++;
    }
    if (!has_result)
        result = implied_result(uses);
    equation.result = expanded(&result, most_unnamed);
    check_result(&equation.result, uses);
    return equation;
}
