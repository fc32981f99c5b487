/* Trains a small network on Fashion-MNIST. Under mpirun, each rank takes a share of every batch. */
#include "dataset.h"
#include "network.h"
#include "ranks.h"

#include <getopt.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { BATCH = 64, TEST_BATCH = 250, EPOCHS = 2, BAR_WIDTH = 30, SEED = 1 };
static const double USUAL_RATE = 3e-3, WARM_UP = 0.1;

static const char usage[] =
    "usage: train_fashion [FOLDER] [--steps N] [--rate R] [--losses] [--save FILE]\n"
    "  FOLDER       holds the four IDX files; by default that of Debian's dataset-fashion-mnist\n"
    "  --steps N    train on N batches of 64, not for two epochs\n"
    "  --rate R     the highest learning rate; by default 0.003\n"
    "  --losses     print the loss of each step in place of the progress bar\n"
    "  --save FILE  write a safetensors checkpoint at the end\n";

typedef struct {
    const char *folder, *checkpoint;
    long steps;
    double rate;
    bool prints_losses;
} settings;

typedef struct {
    tg_graph *graph;
    tg_optimizer *model;
    ranks ranks;
    tg_tensor *pixels, *labels; /* of the whole part of the data that is in use */
    tg_tensor *rows;            /* of the present batch */
} trainer;

static void use_dataset(trainer *t, const dataset *data)
{
    tg_import_options in_place = {.borrow = true};
    t->pixels =
        tg_import(t->graph, TG_U8, TG_SHAPE(data->count, 1, SIDE, SIDE), data->pixels, &in_place);
    t->labels = tg_import(t->graph, TG_U8, TG_SHAPE(data->count), data->labels, &in_place);
}

static tg_tensor *batch_logits(const trainer *t)
{
    tg_tensor *images = tg_cast(tg_take(t->pixels, t->rows, 0), TG_F32);
    return network_logits(t->model, tg_affine(images, 1 / 90.0, -0.8));
}

static tg_tensor *batch_loss(void *context)
{
    const trainer *t = context;
    return tg_cross_entropy(batch_logits(t), tg_take(t->labels, t->rows, 0), NULL);
}

/* The exchange is a call inside the compiled step, between the gradients and the update. */
static void average_over_ranks(tg_tensor **gradients, int count, void *context)
{
    const trainer *t = context;
    for (int i = count - 1; i >= 0; i--) {
        tg_c_argument arguments[] = {
            {TG_PASS_INPUT, .tensor = gradients[i]},
            {TG_PASS_OUTPUT, TG_F32, .shape = tg_shape_of(gradients[i])},
            {TG_PASS_VALUE, .tensor = tg_from_dim(t->graph, tg_element_count(gradients[i]))}};
        tg_call_c(t->graph, (tg_c_function)TG_C_FUNCTION(ranks_average), arguments, 3, false);
        gradients[i] = arguments[1].tensor;
    }
}

/* Up in a line, then down along half a cosine. */
static double share_of_rate(double progress)
{
    return fmin(progress / WARM_UP, (1 + cos(M_PI * progress)) / 2);
}

/* A terminal shows one line that changes; a log gets a line for each tenth. */
static void show_progress(long done, long steps, double loss)
{
    static const char full[BAR_WIDTH + 1] = "##############################";
    bool is_terminal = isatty(STDOUT_FILENO);
    long marks = is_terminal ? 100 : 10;
    if (done * marks / steps == (done - 1) * marks / steps)
        return;
    printf("[%-*.*s] step %ld of %ld, loss %.3f%s", BAR_WIDTH, (int)(done * BAR_WIDTH / steps),
           full, done, steps, loss, is_terminal && done < steps ? "\r" : "\n");
    fflush(stdout);
}

/* The loss of the whole batch, of which this rank takes its share. */
static double train_on(trainer *t, const int64_t *batch, double rate)
{
    int64_t share = BATCH / t->ranks.count;
    tg_objective objective = {batch_loss, t, t->ranks.count > 1 ? average_over_ranks : NULL};
    t->rows = tg_from_data(t->graph, TG_I64, TG_SHAPE(share), batch + t->ranks.own * share);
    float own = (float)tg_train_step(t->model, &objective, rate), mean = own;
    tg_release(t->rows);
    if (!tg_graph_status(t->graph))
        ranks_average(&own, &mean, 1);
    return mean;
}

/* All ranks draw from the same seed, so they agree on the first weights and on the batches. */
static void train(trainer *t, const dataset *data, const settings *wanted)
{
    tg_tensor *key = tg_random_key(t->graph, SEED), *order = NULL;
    network_create(t->model, key);
    use_dataset(t, data);
    long batches = data->count / BATCH, steps = wanted->steps ? wanted->steps : EPOCHS * batches;
    double recent_loss = 0;
    for (long step = 0; step < steps; step++) {
        if (step % batches == 0) {
            tg_release(order);
            tg_tensor *draws = tg_random_bits(tg_random_next(key), TG_U32, TG_SHAPE(data->count));
            order = tg_argsort(draws, 0, TG_ASCENDING);
        }
        const int64_t *rows = tg_data(order);
        if (!rows)
            return;
        double loss = train_on(t, rows + step % batches * BATCH,
                               wanted->rate * share_of_rate(((double)step + 0.5) / (double)steps));
        recent_loss += (loss - recent_loss) / fmin((double)step + 1, 50);
        if (t->ranks.own || tg_graph_status(t->graph))
            continue;
        if (wanted->prints_losses)
            printf("step %ld loss %.6f\n", step + 1, loss);
        else
            show_progress(step + 1, steps, recent_loss);
    }
}

static double accuracy(trainer *t, const dataset *data)
{
    use_dataset(t, data);
    double right = 0;
    for (int first = 0; first < data->count; first += TEST_BATCH) {
        tg_scope_begin(t->graph);
        int count = data->count - first < TEST_BATCH ? data->count - first : TEST_BATCH;
        t->rows = tg_add_scalar(tg_arange(t->graph, TG_I64, 0, count, 1), first);
        tg_tensor *guesses = tg_argmax(batch_logits(t), 1, TG_DROP_AXES);
        tg_tensor *hits = tg_eq(guesses, tg_take(t->labels, t->rows, 0));
        right += tg_item(tg_sum(hits, TG_ALL_AXES, TG_DROP_AXES));
        tg_scope_end(t->graph);
    }
    return right / data->count;
}

static bool train_and_test(ranks world, const dataset *training, const dataset *test,
                           const settings *wanted)
{
    if (training->count < BATCH || BATCH % world.count) {
        fprintf(stderr, "train_fashion: %d images and %d ranks do not make equal shares of %d\n",
                training->count, world.count, BATCH);
        return false;
    }
    /* Ranks take the place of threads. */
    tg_graph *g = tg_graph_new(&(tg_graph_options){.threads = world.count > 1});
    trainer t = {g, tg_adamw(g, &(tg_adamw_options){.weight_decay = 0.01}), world};
    train(&t, training, wanted);
    if (world.own == 0) {
        double share = accuracy(&t, test);
        if (wanted->checkpoint)
            tg_save_checkpoint(t.model, wanted->checkpoint);
        if (!tg_graph_status(g))
            printf("test accuracy %.3f\n", share);
    }
    bool succeeded = !tg_graph_status(g);
    if (!succeeded)
        fprintf(stderr, "train_fashion: %s\n", tg_graph_error(g));
    tg_graph_free(g);
    return succeeded;
}

static bool read_settings(int argc, char **argv, settings *wanted)
{
    static const struct option options[] = {{"steps", required_argument, NULL, 'n'},
                                            {"rate", required_argument, NULL, 'r'},
                                            {"losses", no_argument, NULL, 'l'},
                                            {"save", required_argument, NULL, 's'},
                                            {0}};
    for (int option; (option = getopt_long(argc, argv, "", options, NULL)) != -1;) {
        char *end = "";
        if (option == 'n')
            wanted->steps = strtol(optarg, &end, 10);
        if (option == 'r')
            wanted->rate = strtod(optarg, &end);
        if (option == 's')
            wanted->checkpoint = optarg;
        wanted->prints_losses |= option == 'l';
        if (option == '?' || *end ||
            (option == 'n' && (wanted->steps < 1 || wanted->steps > INT32_MAX)))
            return false;
    }
    if (optind < argc)
        wanted->folder = argv[optind++];
    return optind == argc && wanted->rate > 0;
}

int main(int argc, char **argv)
{
    settings wanted = {"/usr/share/datasets/fashion-mnist", .rate = USUAL_RATE};
    if (!read_settings(argc, argv, &wanted)) {
        fputs(usage, stderr);
        return 2;
    }
    ranks world = ranks_begin();
    dataset training = {0}, test = {0};
    bool succeeded = dataset_read(&training, wanted.folder, "train") &&
                     dataset_read(&test, wanted.folder, "t10k") &&
                     train_and_test(world, &training, &test, &wanted);
    dataset_free(&training);
    dataset_free(&test);
    ranks_end(!succeeded);
    return !succeeded;
}
