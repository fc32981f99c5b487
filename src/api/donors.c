#include "api/donors.h"

#include "api/failed_writes.h"

struct tg_fate {
    int dropped_references;
    int argument; /* its number among the data */
    bool is_root;
};

/* Going from readers to operands, counts the references that filling the roots will drop. */
static void foresee(struct tg_fate *fates, const tg_history *history)
{
    for (int i = history->order.count - 1; i >= 0; i--) {
        const tg_value *value = history->order.at[i];
        bool lets_go = fates[i].is_root ? !tg_value_sources(value)
                                        : fates[i].dropped_references == value->references;
        for (int j = 0; lets_go && j < value->in_count; j++)
            fates[value->in[j]->position].dropped_references++;
    }
}

static void foresee_release(struct tg_fate *fates, const tg_value *value, const tg_value *root)
{
    if (value && value->walk == root->walk)
        fates[value->position].dropped_references++;
}

/* Values are reused but never freed, so a stale predecessor may be read, and at worst is some other
 * value that passes these tests. Scalars stay out, since only some have a blob. */
static bool can_donate(const tg_value *donor, const tg_value *root, const struct tg_fate *fates)
{
    return donor && donor->references && donor->walk == root->walk &&
           donor->kind == TG_VALUE_DATA && donor->type == root->type &&
           tg_value_size(donor) > TG_LARGEST_ELEMENT &&
           fates[donor->position].dropped_references == donor->references &&
           tg_blob_is_exclusive(donor->blob);
}

void tg_find_donors(tg_donors *donors, tg_arena *arena, const tg_history *history, tg_values roots)
{
    donors->of_roots.count = donors->states.count = donors->fates.count = 0;
    int arguments = 0;
    TG_EACH (value, history->order) {
        TG_PUSH(arena, donors->fates, (struct tg_fate){.argument = arguments});
        arguments += (*value)->kind == TG_VALUE_DATA;
    }
    struct tg_fate *fates = donors->fates.at;
    TG_EACH (root, roots) {
        fates[(*root)->position].is_root = true;
        const tg_fallback *fallback = tg_fallback_of(*root);
        if (fallback) {
            foresee_release(fates, fallback->safe, *root);
            foresee_release(fates, fallback->superseded, *root);
        }
    }
    foresee(fates, history);

    for (int i = 0; i < roots.count; i++) {
        tg_value *donor = roots.at[i]->predecessor;
        bool donates = can_donate(donor, roots.at[i], fates);
        TG_PUSH(arena, donors->of_roots, donates ? donor : NULL);
        if (!donates)
            continue;
        TG_PUSH(arena, donors->states, (tg_state){fates[donor->position].argument, i});
        fates[donor->position].dropped_references = 0; /* so that it gives only once */
    }
}
