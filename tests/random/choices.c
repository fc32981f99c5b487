#include "choices.h"

#include "support/table.h"
#include "support/vec.h"

void draw_choices(choices *all, int64_t seed)
{
    /* LLVM takes most of the time, so many short graphs find more than a few long ones. */
    static const int step_counts[] = {1, 1, 1, 1, 1, 1, 1, 2, 2, 2, 2, 2, 2, 2, 3, 3, 3, 4, 5, 8};
    uint64_t state = tg_hash(&seed, sizeof seed, 0);
    all->count = FIRST_STEP_LIST + step_counts[state % TG_COUNT_OF(step_counts)];
    all->is_large = seed < 0;
    TG_EACH (list, *all)
        for (int i = 0; i < LIST_LENGTH; i++) {
            state = tg_hash(&state, sizeof state, 0);
            list->at[i] = (uint32_t)state;
        }
}

int64_t next_choice(choice_list *list, int64_t least, int64_t most)
{
    if (list->count == LIST_LENGTH || most <= least)
        return least;
    uint32_t *choice = &list->at[list->count++];
    *choice = (uint32_t)(*choice % (most - least + 1));
    return least + *choice;
}
