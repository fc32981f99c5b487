/* A large value is a task: a recipe, and the constants that it is applied to. Layers of one shape
 * share a recipe, so it is compiled once, and then runs fused and on all cores. */
#include "passes/folding.h"

#include "ir/build.h"
#include "ir/fields.h"
#include "ir/interpret.h"
#include "ir/walk.h"

enum {
    LARGE = 1 << 14,           /* elements */
    SMALL_SHARE = 16,          /* a part this many times smaller than its task is an argument */
    MOST_OPS = 512,            /* of a recipe, since tasks do not share what they compute */
    WORTH_COMPILING = 1 << 21, /* steps of the interpreter that take as long as LLVM does */
};

typedef struct {
    const tg_region *body;
    double steps; /* that the interpreter would take for all its tasks */
    void *code;
} recipe;

typedef struct {
    const tg_node *node;
    tg_nodes arguments;
    recipe *recipe;
} task;

typedef struct {
    tg_constants *constants;
    tg_folding options;
    tg_nodes nodes, kept;

    tg_arena *arena;
    TG_VEC(task) tasks;
    TG_VEC(recipe *) recipes;
    tg_map recipe_by_body;
    tg_nodes small; /* what one call of the interpreter evaluates first */
    tg_map values;  /* a constant node, for each node that has been evaluated */
    tg_map readers; /* an int, for each constant node */
} folder;

typedef struct {
    tg_constants *constants;
    int64_t peak; /* of the task */
    int ops;
    bool is_unfit;
} cut;

static bool is_argument(const cut *c, const tg_node *node)
{
    if (node->op == TG_OP_CONSTANT)
        return tg_node_rank(node);
    const tg_constness *facts = tg_constness_of(c->constants, node);
    return node->op != TG_OP_BROADCAST && facts->source > 1 && facts->peak <= c->peak / SMALL_SHARE;
}

static bool ends_recipe(void *data, const tg_node *node)
{
    cut *c = data;
    c->is_unfit |= tg_op_is(node->op, TG_OPAQUE) || ++c->ops > MOST_OPS;
    return c->is_unfit || is_argument(c, node);
}

static int *readers_of(folder *f, const tg_node *constant)
{
    int *readers = tg_map_get(&f->readers, constant);
    if (!readers) {
        readers = TG_NEW(f->arena, int, 1);
        tg_map_put(f->arena, &f->readers, constant, readers);
    }
    return readers;
}

static recipe *recipe_for(folder *f, const tg_region *body)
{
    recipe *known = tg_map_get(&f->recipe_by_body, body);
    if (!known) {
        known = tg_arena_copy(f->arena, &(recipe){body}, sizeof *known);
        tg_map_put(f->arena, &f->recipe_by_body, body, known);
        TG_PUSH(f->arena, f->recipes, known);
    }
    return known;
}

static task task_of(folder *f, const cut *c, const tg_order *order)
{
    tg_ir *ir = f->constants->ir;
    task t = {order->at[order->count - 1]};
    const tg_node **copies = TG_NEW(f->arena, const tg_node *, order->count);
    tg_nodes params = {};
    double steps = 0;
    for (int i = 0; i < order->count; i++) {
        const tg_node *node = order->at[i];
        if (is_argument(c, node)) {
            copies[i] = tg_ir_param(ir, params.count, node->type);
            TG_PUSH(f->arena, params, copies[i]);
            TG_PUSH(f->arena, t.arguments, node);
            continue;
        }
        const tg_node **in = TG_NEW(f->arena, const tg_node *, node->in_count);
        for (int j = 0; j < node->in_count; j++)
            in[j] = copies[tg_position(order, node->in[j])];
        copies[i] = tg_ir_with_inputs(ir, node, in);
        if (node->op != TG_OP_BROADCAST && node->op != TG_OP_SLICE && node->op != TG_OP_TRANSPOSE)
            steps += tg_interpreter_steps(node);
    }
    t.recipe = recipe_for(f, tg_ir_region(ir, params, (tg_nodes){&copies[order->count - 1], 1}));
    t.recipe->steps += params.count ? steps : 0;
    return t;
}

static bool add_task(folder *f, const tg_node *node)
{
    cut c = {f->constants, tg_constness_of(f->constants, node)->peak};
    if (c.peak < LARGE)
        return false;
    tg_order order = tg_order_within(f->constants->ir, (tg_nodes){&node, 1}, ends_recipe, &c);
    if (c.is_unfit)
        return false;

    task t = task_of(f, &c, &order);
    TG_PUSH(f->arena, f->tasks, t);
    TG_EACH (argument, t.arguments) {
        if ((*argument)->op == TG_OP_CONSTANT)
            ++*readers_of(f, *argument);
        else
            TG_PUSH(f->arena, f->small, *argument);
    }
    return true;
}

/* A value may be a constant that was there before, which then has a reader for good. */
static void set_value(folder *f, const tg_node *node, const tg_node *value)
{
    tg_map_put(f->arena, &f->values, node, value);
    ++*readers_of(f, value);
}

static void evaluate_small(folder *f)
{
    tg_ir *ir = f->constants->ir;
    tg_blob **blobs = tg_evaluate(ir, f->arena, f->small, (tg_bindings){});
    for (int i = 0; i < f->small.count; i++)
        set_value(f, f->small.at[i], tg_ir_constant(ir, f->small.at[i]->type, blobs[i]));
}

static void compile_recipes(folder *f)
{
    TG_VEC(const tg_region *) bodies = {};
    TG_EACH (r, f->recipes)
        if ((*r)->steps >= WORTH_COMPILING)
            TG_PUSH(f->arena, bodies, (*r)->body);
    if (!bodies.count)
        return;
    void *const *code =
        f->options.compiler->compile(f->arena, f->constants->ir, bodies.at, bodies.count);
    for (int i = 0; i < bodies.count; i++)
        recipe_for(f, bodies.at[i])->code = code[i];
}

static tg_blob *apply_recipe(folder *f, const task *t)
{
    tg_ir *ir = f->constants->ir;
    int count = t->arguments.count;
    tg_blob **blobs = TG_NEW(f->arena, tg_blob *, count);
    void **tensors = TG_NEW(f->arena, void *, count + 1);
    for (int i = 0; i < count; i++) {
        const tg_node *argument = t->arguments.at[i];
        if (argument->op != TG_OP_CONSTANT)
            argument = tg_map_get(&f->values, argument);
        blobs[i] = argument->attrs->constant.data;
        tensors[i] = blobs[i]->bytes;
    }
    if (!f->options.compiler || !t->recipe->code)
        return tg_evaluate(ir, f->arena, t->recipe->body->results, (tg_bindings){blobs})[0];

    tg_blob *result =
        tg_blob_defer(f->arena, tg_blob_new((size_t)tg_type_bytes(ir, t->node->type)));
    tensors[count] = result->bytes;
    f->options.compiler->run(t->recipe->code, tensors);
    return result;
}

static void run_task(folder *f, const task *t)
{
    set_value(f, t->node, tg_ir_constant(f->constants->ir, t->node->type, apply_recipe(f, t)));
    TG_EACH (argument, t->arguments) {
        if (!f->options.consumes || (*argument)->op != TG_OP_CONSTANT)
            continue;
        /* Small constants are told apart by their bytes, so they must keep them. */
        tg_blob *data = (*argument)->attrs->constant.data;
        if (!--*readers_of(f, *argument) && data->size > TG_SMALL_BLOB_BYTES)
            tg_blob_vacate(data);
    }
}

static void fold(tg_arena *arena, void *data)
{
    folder *f = data;
    f->arena = arena;
    TG_EACH (node, f->kept)
        if ((*node)->op == TG_OP_CONSTANT)
            ++*readers_of(f, *node);
    TG_EACH (node, f->nodes)
        if (!add_task(f, *node))
            TG_PUSH(arena, f->small, *node);

    evaluate_small(f);
    if (f->options.compiler)
        compile_recipes(f);
    TG_EACH (t, f->tasks)
        run_task(f, t);
    TG_EACH (node, f->nodes)
        *node = tg_map_get(&f->values, *node);
}

tg_nodes tg_fold_nodes(tg_constants *constants, tg_folding folding, tg_nodes nodes, tg_nodes kept)
{
    folder f = {constants, folding, .kept = kept};
    TG_EACH (node, nodes)
        TG_PUSH(&constants->ir->arena, f.nodes, *node);
    tg_error error;
    if (tg_try_in_arena(&error, fold, &f))
        tg_fail(error.status, "while folding constants: %s", error.message);
    return f.nodes;
}
