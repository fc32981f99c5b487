/* The reference sums over every labeling of the frames. */
#include "programs.h"

#include <math.h>

enum { BATCH = 7, CLASSES = 3, MOST_LABELS = 3 };

typedef struct {
    const double *scores; /* of the sample's first frame */
    const double *labels;
    int frames, label_count, blank;
} sample;

static bool spells_labels(const sample *s, int path)
{
    int spelled = 0;
    for (int frame = 0, previous = -1; frame < s->frames; frame++, path /= CLASSES) {
        int class = path % CLASSES;
        bool is_new = class != previous && class != s->blank;
        if (is_new && (spelled == s->label_count || s->labels[spelled] != class))
            return false;
        spelled += is_new;
        previous = class;
    }
    return spelled == s->label_count;
}

/* Also fills the sample's part of the gradient. */
static double loss_of(const sample *s, double *gradient)
{
    double total = 0;
    for (int path = 0; path < (int)pow(CLASSES, s->frames); path++) {
        if (!spells_labels(s, path))
            continue;
        double sum = 0;
        for (int frame = 0, rest = path; frame < s->frames; frame++, rest /= CLASSES)
            sum += s->scores[frame * BATCH * CLASSES + rest % CLASSES];
        total += exp(sum);
        for (int frame = 0, rest = path; frame < s->frames; frame++, rest /= CLASSES)
            gradient[frame * BATCH * CLASSES + rest % CLASSES] -= exp(sum);
    }
    for (int i = 0; total > 0 && i < s->frames * CLASSES; i++)
        gradient[i / CLASSES * BATCH * CLASSES + i % CLASSES] /= total;
    return -log(total);
}

START_TEST(the_loss_and_its_gradient_match_a_sum_over_all_paths)
{
    random_seed((uint64_t)_i);
    int frames = _i < 2 ? _i : 7;
    tg_ctc_options options = {_i % CLASSES, _i % 2};
    tg_shape shape = TG_SHAPE(frames, BATCH, CLASSES);
    int64_t count = count_in(shape);
    double *scores = new_numbers(count), *gradient = new_numbers(count), losses[BATCH];
    double labels[BATCH][MOST_LABELS], frame_counts[BATCH], label_counts[BATCH];
    for (int64_t n = 0; n < BATCH; n++) {
        sample s = {scores + n * CLASSES, labels[n], (int)random_int(0, frames),
                    (int)random_int(0, MOST_LABELS), options.blank};
        for (int i = 0; i < MOST_LABELS; i++)
            labels[n][i] =
                i < s.label_count ? (double)((s.blank + random_int(1, 2)) % CLASSES) : -9;
        for (int64_t i = 0; i < (int64_t)frames * CLASSES; i++)
            scores[(i / CLASSES * BATCH + n) * CLASSES + i % CLASSES] =
                i / CLASSES < s.frames ? random_real(-3, 0) : NAN;
        frame_counts[n] = s.frames;
        label_counts[n] = s.label_count;
        losses[n] = loss_of(&s, gradient + n * CLASSES);
        losses[n] = options.zero_infinity && isinf(losses[n]) ? 0 : losses[n];
    }
    tg_tensor *x[] = {tensor_of(TG_F64, shape, (numbers){scores, count}),
                      tensor_of(TG_I32, TG_SHAPE(BATCH, MOST_LABELS),
                                (numbers){*labels, sizeof labels / sizeof **labels}),
                      tensor_of(TG_I64, TG_SHAPE(BATCH), (numbers){frame_counts, BATCH}),
                      tensor_of(TG_U8, TG_SHAPE(BATCH), (numbers){label_counts, BATCH})};

    shape.at[0] = tg_bounded_symbol(graph, "frames", 0, 99);
    tg_tensor *named = tg_input(graph, "scores", TG_F64, shape);
    tg_tensor *loss = tg_ctc_loss(named, x[1], x[2], x[3], &options), *slope;
    tg_vjp(&loss, INPUTS(tg_ones(graph, TG_F64, TG_SHAPE(BATCH))), 1, &named, 1, &slope);
    tg_output(graph, "loss", loss);
    tg_output(graph, "gradient", slope);
    check_program(
        (program_case){x, EXPECTED({losses, BATCH}, {gradient, count}), 1e-12, TG_INTS(frames)});
}
END_TEST

static tg_tensor *loss_with(double label, double frames, double labels, int blank)
{
    return tg_ctc_loss(random_tensor(TG_F32, TG_SHAPE(2, 1, CLASSES), -1, 0),
                       TENSOR(TG_I64, TG_SHAPE(1, 1), label), VECTOR(TG_I64, frames),
                       VECTOR(TG_I64, labels), &(tg_ctc_options){blank});
}

START_TEST(bad_labels_and_lengths_are_errors)
{
    static const double cases[][3] = {{0, 2, 1},  {3, 2, 1}, {-1, 2, 1}, {1, 3, 1},
                                      {1, -1, 1}, {1, 2, 2}, {1, 2, -1}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        CHECK_RUN_FAILS(loss_with(cases[i][0], cases[i][1], cases[i][2], 0), TG_ERR_RANGE);
    CHECK_REFUSED(loss_with(1, 2, 1, 3), TG_ERR_ARG,
                  "ctc_loss(f32[2,1,3], i64[1,1], i64[1], i64[1]): the blank 3 is not one of the 3 "
                  "classes");
}
END_TEST

void add_tests(TCase *tests)
{
    use_graph(tests);
    use_folder(tests);
    tcase_add_loop_test(tests, the_loss_and_its_gradient_match_a_sum_over_all_paths, 0, 5);
    tcase_add_test(tests, bad_labels_and_lengths_are_errors);
}
