#include "search.h"

#include "emulation/emulation.h"
#include "graphs.h"
#include "support/file.h"
#include "trial.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MOST_SECONDS = 60, MOST_SHRINKING_TRIALS = 300 };

/* In memory that the processes share. */
typedef struct {
    int64_t seed, end;
    choices tried;
    tg_error error;
    const char *folder;
} progress;

static void try_choices(tg_ir *ir, const void *data)
{
    /* Of the processor, so that a busy machine fails nothing. */
    setitimer(ITIMER_PROF, &(struct itimerval){.it_value = {MOST_SECONDS}}, NULL);
    random_graph graph = generate_graph(ir, (choices *)data, is_emulating());
    try_graph(ir, &graph);
}

static void try_one(progress *shared)
{
    shared->error = try_in_ir(try_choices, &shared->tried);
}

static void try_seeds(progress *shared)
{
    for (; shared->seed < shared->end; shared->seed++) {
        draw_choices(&shared->tried, shared->seed);
        try_one(shared);
        if (shared->error.status)
            break;
    }
}

static bool fails_in_child(void (*work)(progress *shared), progress *shared)
{
    shared->error = (tg_error){};
    fflush(NULL);
    pid_t child = fork();
    ck_assert_int_ge(child, 0);
    if (!child) {
        work(shared);
        exit(EXIT_SUCCESS);
    }
    int status;
    ck_assert_int_eq(waitpid(child, &status, 0), child);
    if (status && !shared->error.status)
        tg_set_error(&shared->error, TG_ERR_INTERNAL, "the process ends with: %s",
                     WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : "a failure");
    return shared->error.status;
}

typedef struct {
    progress *shared;
    choices best;
    tg_error error;
    int trials;
} shrinking;

/* Choices that were never read would come into play, in full size, when an edit moves the rest. */
static void accept(shrinking *s)
{
    s->best = s->shared->tried;
    s->error = s->shared->error;
    TG_EACH (list, s->best)
        memset(list->at + list->count, 0, (size_t)(LIST_LENGTH - list->count) * sizeof *list->at);
}

static bool still_fails(shrinking *s)
{
    bool fails = s->trials++ < MOST_SHRINKING_TRIALS && fails_in_child(try_one, s->shared);
    if (fails)
        accept(s);
    return fails;
}

static void drop_steps(shrinking *s)
{
    choices *edited = &s->shared->tried;
    for (int dropped = s->best.count - 1; dropped >= FIRST_STEP_LIST; dropped--) {
        *edited = s->best;
        edited->count--;
        for (int list = dropped; list < edited->count; list++)
            edited->at[list] = edited->at[list + 1];
        still_fails(s);
    }
}

/* Divides a run of choices, and then each half of it if the failure needs some of them. */
static void lessen(shrinking *s, int list, int first, int end, uint32_t divisor)
{
    choices *edited = &s->shared->tried;
    *edited = s->best;
    bool changes = false;
    for (int i = first; i < end; i++) {
        changes |= edited->at[list].at[i] != 0;
        edited->at[list].at[i] /= divisor;
    }
    if (!changes || still_fails(s) || end - first == 1)
        return;
    lessen(s, list, first, (first + end) / 2, divisor);
    lessen(s, list, (first + end) / 2, end, divisor);
}

static void shrink(progress *shared)
{
    static const uint32_t divisors[] = {UINT32_MAX, 2, 2};
    shrinking s = {shared};
    accept(&s);
    for (int round = 0; round < TG_COUNT_OF(divisors); round++) {
        drop_steps(&s);
        for (int list = s.best.count - 1; list >= 0; list--)
            lessen(&s, list, 0, s.best.at[list].count, divisors[round]);
    }
    shared->tried = s.best;
    shared->error = s.error;
}

static void write_inputs(tg_ir *ir, const random_graph *graph, const char *folder, int run)
{
    const tg_module *module = &graph->module;
    tg_blob **inputs = inputs_of(ir, graph, &graph->runs[run]);
    for (int i = 0; i < module->input_names.count; i++) {
        const tg_type *type = type_in_run(ir, &graph->runs[run], module->body->params.at[i]->type);
        const char *path =
            tg_format(&ir->arena, "%s/run%d-%s.npy", folder, run, module->input_names.at[i]);
        tg_error error;
        if (tg_buffer_save_npy(&(tg_buffer){inputs[i]->bytes, type->dtype, type->shape}, path,
                               &error))
            tg_fail(error.status, "%s", error.message);
    }
}

static void write_failure(tg_ir *ir, const void *data)
{
    progress *shared = (progress *)data;
    random_graph graph = generate_graph(ir, &shared->tried, is_emulating());
    const char *folder =
        tg_format(&ir->arena, "%s/random-graph-%" PRId64, shared->folder, shared->seed);
    mkdir(folder, 0777);

    tg_text text = {&ir->arena};
    tg_text_add(&text, "# %s\n# %s for test target %d\n", shared->error.message,
                graph.as_object ? "an object" : "the JIT", graph.target);
    for (int run = 0; run < (graph.module.symbols.count ? RUNS : 1); run++) {
        write_inputs(ir, &graph, folder, run);
        TG_EACH (symbol, graph.module.symbols) {
            const tg_atom *atom = tg_expr_atom(ir, *symbol);
            tg_text_add(&text, "# in run %d, %s is %" PRId64 "\n", run, atom->name,
                        value_in_run(&graph.runs[run], atom));
        }
    }
    tg_text_add(&text, "%s", module_text(ir, &graph.module));
    const char *path = tg_format(&ir->arena, "%s/graph.tg", folder);
    tg_files_write(&(tg_file){path, {&(tg_bytes){text.bytes, text.length}, 1}}, 1);
    fprintf(stderr, "It shrinks to %s\n", path);
}

int search_seeds(int64_t first, int64_t end, const char *folder)
{
    progress *shared =
        mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    ck_assert_ptr_ne(shared, MAP_FAILED);
    *shared = (progress){first, end, .folder = folder};
    int failures = 0;
    ck_assert(!setenv("TGRAPH_CACHE_DIR", "", 1)); /* no graph comes twice */
    for (; shared->seed < end && fails_in_child(try_seeds, shared); shared->seed++) {
        failures++;
        fprintf(stderr, "Seed %" PRId64 ": %s\n", shared->seed, shared->error.message);
        if (shared->seed == end) /* as when a sanitizer finds a leak at the exit */
            break;
        shrink(shared);
        tg_error error = try_in_ir(write_failure, shared);
        if (error.status)
            fprintf(stderr, "It cannot be written: %s\n", error.message);
    }
    munmap(shared, sizeof *shared);
    return failures;
}
