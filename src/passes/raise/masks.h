/* What a constant mask of attention amounts to. */
#ifndef TG_PASSES_RAISE_MASKS_H
#define TG_PASSES_RAISE_MASKS_H

#include "passes/raise/raise.h"

typedef struct {
    bool is_known;    /* it is constant, and hides just the keys that `causal` does */
    bool is_infinite; /* what it adds to hide a key is -inf, and not merely huge */
    tg_causal causal;
} tg_mask_pattern;

/* A mask is [..., queries, keys]. It is either a bool that is true for hidden keys, or a float that
 * is added to the scores. */
tg_mask_pattern tg_mask_pattern_of(tg_raiser *r, const tg_node *mask);

/* Whether a key with this score has a weight of 0 beside any key with an ordinary one. Exporters
 * often write the lowest finite float in place of -inf. */
static inline bool tg_hides_key(double score)
{
    return score <= -1e38;
}

#endif
