/* Threefry-2x32 with 20 rounds, from Salmon et al., "Parallel random numbers: as easy as 1, 2, 3".
 * The low half of the key and of a counter is its first word. */
#include "passes/lower/lower.h"

enum { ROUNDS = 20, ROUNDS_BETWEEN_KEYS = 4, WORD_BITS = 32, KEY_PARITY = 0x1BD11BDA };

static const int rotations[] = {13, 15, 26, 6, 17, 29, 16, 24};

static const tg_node *word_of(tg_ir *ir, const tg_node *x, int which)
{
    if (which && x->type->dtype != TG_U64)
        return number(ir, tg_ir_cast(ir, x, TG_U32), 0);
    return tg_ir_cast(ir, which ? tg_ir_with_number(ir, TG_OP_SHR, x, WORD_BITS) : x, TG_U32);
}

static const tg_node *rotated(tg_ir *ir, const tg_node *x, int bits)
{
    return tg_ir_binary(ir, TG_OP_OR, tg_ir_with_number(ir, TG_OP_SHL, x, bits),
                        tg_ir_with_number(ir, TG_OP_SHR, x, WORD_BITS - bits));
}

static void inject_key(tg_ir *ir, const tg_node **words, const tg_node *const *keys, int turn)
{
    const tg_node *second = shifted(ir, keys[(turn + 1) % 3], turn);
    words[0] = plus(ir, words[0], along(ir, keys[turn % 3], words[0], TG_NO_INTS));
    words[1] = plus(ir, words[1], along(ir, second, words[1], TG_NO_INTS));
}

const tg_node *tg_lower_threefry(tg_ir *ir, const tg_node *node)
{
    const tg_node *keys[3] = {word_of(ir, node->in[0], 0), word_of(ir, node->in[0], 1)};
    keys[2] =
        tg_ir_with_number(ir, TG_OP_XOR, tg_ir_binary(ir, TG_OP_XOR, keys[0], keys[1]), KEY_PARITY);
    const tg_node *words[] = {word_of(ir, node->in[1], 0), word_of(ir, node->in[1], 1)};

    for (int round = 0; round < ROUNDS; round++) {
        if (round % ROUNDS_BETWEEN_KEYS == 0)
            inject_key(ir, words, keys, round / ROUNDS_BETWEEN_KEYS);
        words[0] = plus(ir, words[0], words[1]);
        words[1] = tg_ir_binary(ir, TG_OP_XOR, words[0],
                                rotated(ir, words[1], rotations[round % TG_COUNT_OF(rotations)]));
    }
    inject_key(ir, words, keys, ROUNDS / ROUNDS_BETWEEN_KEYS);
    return words[node->attrs->threefry.word];
}
