#include "api/value.h"

#include <stdlib.h>
#include <string.h>

tg_value *tg_value_new(tg_value_pool *pool, tg_value_kind kind, const tg_type *type)
{
    tg_value *value = pool->spare;
    if (value) {
        pool->spare = value->next;
    } else {
        value = TG_NEW(pool->arena, tg_value, 1);
        value->older = pool->newest;
        pool->newest = value;
    }
    value->kind = kind;
    value->references = 1;
    value->type = type;
    value->in_count = value->kept_count = 0;
    value->is_tracked = kind == TG_VALUE_INPUT && tg_dtype_is(type->dtype, TG_INEXACT);
    value->variable = 0;
    value->is_fresh_key = false;
    value->predecessor = NULL;
    value->written_to = NULL;
    value->may_fail = value->was_passed = value->is_trained = value->is_in_loop = false;
    value->tape = TG_TAPE_KEPT;
    value->in = value->inline_in;
    value->bytes = value->element;
    value->blob = NULL;
    value->serial = ++pool->serials;
    pool->growth += sizeof *value;
    return value;
}

tg_value *tg_value_pending(tg_value_pool *pool, const tg_region *prototype, int result,
                           tg_value *const *operands)
{
    const tg_node *node = prototype->results.at[result];
    if (node->op == TG_OP_PARAM)
        return tg_value_retain(operands[node->attrs->param.index]);

    int count = prototype->params.count;
    tg_value *value = tg_value_new(pool, TG_VALUE_PENDING, node->type);
    if (count > TG_INLINE_OPERANDS) {
        tg_value **in = (tg_value **)calloc((size_t)count, sizeof *in);
        if (!in) {
            tg_value_release(pool, value);
            tg_fail(TG_ERR_MEMORY, "out of memory for %d operands", count);
        }
        value->in = in;
    }
    value->prototype = prototype;
    value->result = result;
    value->in_count = count;
    bool may_fail = node->may_fail, is_tracked = false;
    for (int i = 0; i < count; i++) {
        value->in[i] = tg_value_retain(operands[i]);
        is_tracked |= operands[i]->is_tracked;
        may_fail |= operands[i]->may_fail;
    }
    value->may_fail = may_fail;
    value->is_tracked =
        is_tracked && node->op != TG_OP_DETACH && tg_dtype_is(node->type->dtype, TG_INEXACT);
    return value;
}

/* Adds those operands that nothing else holds to the list `dead`. */
static tg_value *drop_operands(tg_value *value, tg_value *dead)
{
    int count = value->in_count + value->kept_count;
    for (int i = 0; i < count; i++) {
        if (--value->in[i]->references == 0) {
            value->in[i]->next = dead;
            dead = value->in[i];
        }
    }
    if (count > TG_INLINE_OPERANDS)
        free((void *)value->in);
    value->in_count = value->kept_count = 0;
    return dead;
}

static void shrink(tg_value_pool *pool, size_t bytes)
{
    pool->growth -= bytes < pool->growth ? bytes : pool->growth;
}

static void recycle(tg_value_pool *pool, tg_value *dead)
{
    size_t bytes = 0;
    while (dead) {
        tg_value *value = dead;
        dead = drop_operands(value, value->next);
        if (value->compiled_in)
            pool->drop_code(pool->code_cache, value);
        bytes += sizeof *value;
        if (value->blob) {
            bytes += value->blob->size;
            (pool->is_closing ? tg_blob_discard : tg_blob_release)(value->blob);
        }
        value->next = pool->spare;
        pool->spare = value;
    }
    shrink(pool, bytes);
}

void tg_value_release(tg_value_pool *pool, tg_value *value)
{
    if (value && --value->references == 0) {
        value->next = NULL;
        recycle(pool, value);
    }
}

void tg_value_fill(tg_value_pool *pool, tg_value *value, tg_blob *blob)
{
    if (value->kind == TG_VALUE_PENDING)
        value->kind = TG_VALUE_DATA;
    value->blob = blob;
    value->bytes = blob->bytes;
    value->kept_count = value->in_count;
    value->in_count = 0;
    pool->growth += blob->size;
}

void tg_value_fail(tg_value_pool *pool, tg_value *value, tg_blob *error)
{
    tg_value_fill(pool, value, error);
    value->kind = TG_VALUE_FAILED;
    value->may_fail = true;
}

void tg_value_empty(tg_value_pool *pool, tg_value *value)
{
    if (value->kind == TG_VALUE_PENDING)
        return;
    shrink(pool, value->blob->size);
    tg_blob_release(value->blob);
    value->kind = TG_VALUE_PENDING;
    value->blob = NULL;
    value->in_count = value->kept_count;
    value->kept_count = 0;
}

void tg_value_commit(tg_value_pool *pool, tg_value *value)
{
    if (!tg_value_sources(value))
        recycle(pool, drop_operands(value, NULL));
}

void tg_value_drop_tape(tg_value_pool *pool, tg_value *value, tg_tape_state state)
{
    value->tape = state;
    if (value->kind != TG_VALUE_PENDING)
        tg_value_commit(pool, value);
}

size_t tg_value_size(const tg_value *value)
{
    size_t size = tg_dtype_size(value->type->dtype);
    TG_EACH (length, value->type->shape)
        size *= (size_t)*length;
    return size;
}

tg_blob *tg_value_blob(tg_arena *owner, const tg_value *value)
{
    if (value->blob)
        return tg_blob_defer(owner, tg_blob_retain(value->blob));
    tg_blob *blob = tg_blob_defer(owner, tg_blob_new(tg_value_size(value)));
    memcpy(blob->bytes, value->element, blob->size);
    return blob;
}

struct tg_visit {
    tg_value *value;
    int next_operand;
};

static inline void enter(tg_history *history, tg_arena *arena, tg_value *value, uint64_t walk)
{
    if (value->walk == walk)
        return;
    value->walk = walk;
    TG_PUSH(arena, history->stack, (struct tg_visit){value, 0});
}

static int edge_count(const tg_value *value, tg_edges edges)
{
    if (edges == TG_FOLLOW_PENDING)
        return value->in_count;
    return edges == TG_FOLLOW_ALL ? value->in_count + value->kept_count : tg_value_sources(value);
}

void tg_history_walk(tg_history *history, tg_arena *arena, tg_value_pool *pool, tg_values roots)
{
    uint64_t walk = ++pool->walks;
    history->order.count = history->stack.count = 0;
    TG_EACH (root, roots) {
        enter(history, arena, *root, walk);
        while (history->stack.count) {
            struct tg_visit *top = &history->stack.at[history->stack.count - 1];
            int count = edge_count(top->value, history->follows);
            if (top->next_operand < count && top->value->serial > history->since) {
                enter(history, arena, top->value->in[top->next_operand++], walk);
            } else {
                top->value->position = history->order.count;
                TG_PUSH(arena, history->order, top->value);
                history->stack.count--;
            }
        }
    }
}
