/* Operations are compared by kind. A comparison of lines of text would show little but numbers,
 * since one new value renumbers all that follow it. */
#include "api/dump/changes.h"

#include "ir/regions.h"
#include "ir/walk.h"

#include <string.h>

typedef struct {
    const char *description;
    int gain;
} kind;

typedef struct {
    tg_ir *ir;
    bool with_types;
    tg_map kinds_by_description;
    TG_VEC(kind *) kinds;
    TG_VEC(const tg_region *) waiting;
} census;

static const char *describe(const census *c, const tg_node *node)
{
    if (!c->with_types)
        return tg_op_text(node->op);
    tg_text text = {&c->ir->arena};
    tg_text_add(&text, "%s(", tg_op_text(node->op));
    for (int i = 0; i < node->in_count; i++)
        tg_text_add(&text, "%s%s", i ? ", " : "", tg_type_text(c->ir, node->in[i]->type));
    tg_text_add(&text, ")");
    if (node->type)
        tg_text_add(&text, " -> %s", tg_type_text(c->ir, node->type));
    return text.bytes;
}

static kind *kind_of(census *c, const tg_node *node)
{
    tg_arena *arena = &c->ir->arena;
    const char *description = describe(c, node);
    kind *found = tg_map_find(&c->kinds_by_description, description, strlen(description));
    if (!found) {
        found = tg_arena_copy(arena, &(kind){description}, sizeof *found);
        tg_map_set(arena, &c->kinds_by_description, description, strlen(description), found);
        TG_PUSH(arena, c->kinds, found);
    }
    return found;
}

static const tg_region *note_region(void *data, const tg_region *region)
{
    census *c = data;
    TG_PUSH(&c->ir->arena, c->waiting, region);
    return region;
}

/* Adds `sign` to the gain of each operation's kind, in nested regions too, and gives their count.
 */
static int count_operations(census *c, const tg_region *body, int sign)
{
    int count = 0;
    for (note_region(c, body); c->waiting.count;) {
        tg_order order = tg_order_of(c->ir, c->waiting.at[--c->waiting.count]->results);
        TG_EACH (entry, order) {
            const tg_node *node = *entry;
            if (node->op == TG_OP_KERNEL)
                note_region(c, node->attrs->call.body);
            else if (tg_op_is(node->op, TG_CONTROL))
                tg_rewritten_regions(node, note_region, c);
            if (node->op != TG_OP_PARAM && node->op != TG_OP_RESULT) {
                kind_of(c, node)->gain += sign;
                count++;
            }
        }
    }
    return count;
}

static void add_kinds(tg_text *text, const census *c, int sign)
{
    TG_EACH (each, c->kinds)
        if ((*each)->gain * sign > 0)
            tg_text_add(text, "%+7d %s\n", (*each)->gain, (*each)->description);
}

void tg_add_changes(tg_text *text, tg_ir *ir, const char *pass, const tg_region *before,
                    const tg_region *after, bool with_types)
{
    if (before == after) {
        tg_text_add(text, "%s: no change\n", pass);
        return;
    }
    census c = {ir, with_types};
    int old_count = count_operations(&c, before, -1), new_count = count_operations(&c, after, 1);
    tg_text_add(text, "%s: from %d operations to %d\n", pass, old_count, new_count);
    add_kinds(text, &c, -1);
    add_kinds(text, &c, 1);
}
