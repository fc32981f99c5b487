/* How the cost of compiling grows with a graph: the processor time and the peak memory from the
 * first call to the first result, for some number of nodes and for ten times as many.
 * usage: scaling [GRAPH [NODES]] */
#include "support/vec.h"
#include "tgraph/tgraph.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum { DEFAULT_NODES = 10000, FACTOR = 10, MOST_GROWTH = 15, LENGTH = 64 };

static float elements[LENGTH];

typedef struct {
    tg_graph *g;
    bool is_lazy;
} builder;

static tg_tensor *new_leaf(builder b)
{
    if (b.is_lazy)
        return tg_from_data(b.g, TG_F32, TG_SHAPE(LENGTH), elements);
    char name[sizeof "x2147483647"];
    snprintf(name, sizeof name, "x%d", tg_graph_input_count(b.g));
    return tg_input(b.g, name, TG_F32, TG_SHAPE(LENGTH));
}

/* The operations come in no order, so that no two kernels are alike. */
static tg_tensor *chain(builder b, int nodes)
{
    tg_tensor *(*const steps[])(tg_tensor *, tg_tensor *) = {tg_add, tg_sub, tg_mul, tg_div};
    tg_tensor *x = new_leaf(b), *y = new_leaf(b);
    for (int i = 0; i < nodes; i++)
        x = steps[random() % TG_COUNT_OF(steps)](x, y);
    return x;
}

static tg_tensor *wide_sum(builder b, int nodes)
{
    tg_tensor *sum = new_leaf(b);
    for (int i = 0; i < nodes; i += 2)
        sum = tg_add(sum, new_leaf(b));
    return sum;
}

static tg_tensor *diamonds(builder b, int nodes)
{
    tg_tensor *x = new_leaf(b), *y = new_leaf(b);
    for (int i = 0; i < nodes; i += 3)
        x = tg_sub(tg_mul(x, y), tg_abs(x));
    return x;
}

/* Each diamond ends a stage of a kernel. */
static tg_tensor *reductions(builder b, int nodes)
{
    tg_tensor *x = new_leaf(b);
    for (int i = 0; i < nodes; i += 3)
        x = tg_sub(x, tg_sum(x, TG_AXES(0), TG_DROP_AXES));
    return x;
}

/* Every value of the ladder stays alive until the way back. */
static tg_tensor *gradient(builder b, int nodes)
{
    tg_tensor *start = tg_require_grad(new_leaf(b)), *x = start;
    for (int i = 0; i < nodes; i += 5)
        x = tg_sub(tg_mul(x, x), x);
    return tg_grad(tg_sum(x, TG_AXES(0), TG_DROP_AXES), start);
}

typedef struct {
    const char *name;
    tg_tensor *(*build)(builder b, int nodes);
} workload;

static void require(bool is_sound, const char *message)
{
    if (is_sound)
        return;
    fprintf(stderr, "%s\n", message);
    exit(EXIT_FAILURE);
}

static void compile_and_run(tg_graph *g, tg_tensor *result)
{
    tg_output(g, "y", result);
    tg_program *program = tg_compile(g, NULL);
    require(program, tg_graph_error(g));
    tg_buffer *inputs = calloc((size_t)tg_graph_input_count(g), sizeof *inputs), output;
    require(inputs, "out of memory");
    for (int i = 0; i < tg_graph_input_count(g); i++)
        inputs[i] = (tg_buffer){elements, TG_F32, TG_SHAPE(LENGTH)};
    tg_error error;
    require(!tg_program_produce(program, inputs, &output, &error), error.message);
    free(output.data);
    free(inputs);
    tg_program_free(program);
}

static void first_result(const workload *w, bool is_lazy, int nodes)
{
    tg_graph *g = tg_graph_new(NULL);
    tg_tensor *result = w->build((builder){g, is_lazy}, nodes);
    if (is_lazy)
        tg_realize(result);
    else
        compile_and_run(g, result);
    require(!tg_graph_status(g), tg_graph_error(g));
    tg_graph_free(g);
}

typedef struct {
    double seconds, megabytes;
} cost;

static cost cost_so_far(void)
{
    struct rusage used;
    getrusage(RUSAGE_SELF, &used);
    return (cost){(double)(used.ru_utime.tv_sec + used.ru_stime.tv_sec) +
                      (double)(used.ru_utime.tv_usec + used.ru_stime.tv_usec) / 1e6,
                  (double)used.ru_maxrss / 1e3};
}

/* In a process of its own, for a fresh peak. A tiny graph goes first, since counting the start of
 * LLVM would flatter the ratio. */
static cost measure(const workload *w, bool is_lazy, int nodes)
{
    cost *shared =
        mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    require(shared != MAP_FAILED, "out of memory");
    fflush(stdout);
    if (fork() == 0) {
        first_result(w, is_lazy, FACTOR);
        cost before = cost_so_far();
        first_result(w, is_lazy, nodes);
        cost after = cost_so_far();
        *shared = (cost){after.seconds - before.seconds, after.megabytes - before.megabytes};
        exit(EXIT_SUCCESS);
    }
    int status;
    require(wait(&status) > 0 && status == 0, "a measurement failed");
    cost measured = *shared;
    munmap(shared, sizeof *shared);
    return measured;
}

static bool scales(const workload *w, bool is_lazy, int nodes)
{
    cost small = measure(w, is_lazy, nodes), large = measure(w, is_lazy, FACTOR * nodes);
    cost growth = {large.seconds / small.seconds, large.megabytes / small.megabytes};
    printf("%-11s %-8s %7.3f %7.3f %6.1f %9.1f %7.1f %6.1f\n", w->name,
           is_lazy ? "lazy" : "program", small.seconds, large.seconds, growth.seconds,
           small.megabytes, large.megabytes, growth.megabytes);
    return growth.seconds <= MOST_GROWTH && growth.megabytes <= MOST_GROWTH;
}

int main(int argc, char **argv)
{
    static const workload workloads[] = {{"chain", chain},
                                         {"wide_sum", wide_sum},
                                         {"diamonds", diamonds},
                                         {"reductions", reductions},
                                         {"gradient", gradient}};
    setenv("TGRAPH_CACHE_DIR", "", 1); /* or a second run would find the code */
    int nodes = argc > 2 ? (int)strtol(argv[2], NULL, 10) : DEFAULT_NODES, measured = 0, scaled = 0;
    printf("%d and %d nodes\n%28s %14s %17s %6s\n", nodes, FACTOR * nodes, "seconds", "ratio",
           "megabytes", "ratio");
    for (const workload *w = workloads; w < workloads + TG_COUNT_OF(workloads); w++) {
        if (argc > 1 && strcmp(argv[1], w->name) != 0)
            continue;
        scaled += scales(w, true, nodes);
        scaled += scales(w, false, nodes);
        measured += 2;
    }
    require(measured, "there is no such graph");
    require(scaled == measured, "a cost grows more than 15 times");
    return EXIT_SUCCESS;
}
