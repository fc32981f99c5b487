/* Settings of 0, parameters that miss steps, and the states of a recorded step. */
#include "folder.h"
#include "tensors.h"

#include <math.h>
#include <stdlib.h>

enum { LENGTH = 9 };

/* The loss is half the squared length of "a", and of "b" if that is used. */
typedef struct {
    tg_optimizer *optimizer;
    tg_tensor *a, *b;
    bool uses_b;
} model;

static model new_model(tg_graph *g, tg_optimizer *o)
{
    tg_tensor *a = tg_parameter(o, "a", tg_full(g, TG_F64, TG_SHAPE(LENGTH), 2));
    return (model){o, a, tg_parameter(o, "b", tg_full(g, TG_F64, TG_SHAPE(LENGTH), 2)), true};
}

static model new_adamw_model(tg_graph *g)
{
    return new_model(g, tg_adamw(g, &(tg_adamw_options){.weight_decay = 0.25}));
}

static tg_tensor *bowl(void *context)
{
    const model *m = context;
    tg_tensor *squares = tg_add(tg_square(m->a), tg_square(m->uses_b ? m->b : tg_detach(m->b)));
    return tg_mul_scalar(tg_sum(squares, TG_ALL_AXES, TG_DROP_AXES), 0.5);
}

static void step(model *m, bool uses_b)
{
    m->uses_b = uses_b;
    ck_assert(!isnan(tg_train_step(m->optimizer, &(tg_objective){bowl, m}, 0.125)));
}

static double first_of(tg_tensor *x)
{
    return ((const double *)tg_data(x))[0];
}

START_TEST(adamw_takes_betas_and_an_epsilon_of_zero)
{
    double beta2 = _i ? 0 : 0.5, expected = 2, square = 0;
    tg_adamw_options options = {TG_ZERO, TG_EXACTLY(beta2), TG_ZERO};
    model m = new_model(graph, tg_adamw(graph, &options));
    for (int i = 1; i <= 4; i++) {
        step(&m, true);
        square = beta2 * square + (1 - beta2) * expected * expected;
        expected -= 0.125 * expected / sqrt(square / (1 - pow(beta2, i)));
    }
    ck_assert_double_eq_tol(first_of(m.a), expected, 1e-13);
}
END_TEST

START_TEST(a_beta_that_is_left_out_has_its_default)
{
    model brief = new_model(graph, tg_adamw(graph, &(tg_adamw_options){.beta2 = 0.95}));
    model full = new_model(graph, tg_adamw(graph, &(tg_adamw_options){0.9, 0.95}));
    for (int i = 0; i < 3; i++) {
        step(&brief, true);
        step(&full, true);
    }
    ck_assert_double_eq(first_of(brief.a), first_of(full.a));
}
END_TEST

START_TEST(other_options_take_zero_too)
{
    tg_dtype dtype = _i ? TG_F64 : TG_F32;
    tg_tensor *x = TENSOR(dtype, TG_SHAPE(1, 1, 2, 1), 1, 5);
    tg_attention_options uniform = {.scale = TG_ZERO};
    CHECK_NUMBERS(tg_attention(x, x, x, &uniform), NUMBERS(3, 3), 0);
    CHECK_NUMBERS(tg_attention_fallback(x, x, x, &uniform), NUMBERS(3, 3), 0);
    tg_interpolate_options smoothstep = {TG_RESAMPLE_CUBIC, TG_COORDINATES_ALIGN_CORNERS,
                                         .cubic_coefficient = TG_ZERO};
    CHECK_NUMBERS(tg_interpolate(VECTOR(dtype, 0, 32), TG_SHAPE(5), &smoothstep),
                  NUMBERS(0, 5, 16, 27, 32), 1e-6);
}
END_TEST

/* So the parameter that took three steps of six is where the other was after three. */
START_TEST(a_parameter_that_is_not_reached_misses_the_step)
{
    tg_graph *g = tg_graph_new(&(tg_graph_options){.strict = true});
    model m = _i ? new_adamw_model(g) : new_model(g, tg_sgd(g, &(tg_sgd_options){0.5, 0.25}));
    double after[7] = {2};
    const bool uses_b[] = {false, true, false, false, true, true};
    for (int i = 0, taken = 0; i < 6; i++) {
        step(&m, uses_b[i]);
        after[i + 1] = first_of(m.a);
        taken += uses_b[i];
        ck_assert_double_eq(first_of(m.b), after[taken]);
    }
    tg_graph_free(g);
}
END_TEST

START_TEST(a_parameter_that_joins_late_starts_at_its_own_first_step)
{
    model m = new_adamw_model(graph);
    double after[3];
    for (int i = 0; i < 3; i++) {
        step(&m, true);
        after[i] = first_of(m.a);
    }
    m.b = tg_parameter(m.optimizer, "late", tg_full(graph, TG_F64, TG_SHAPE(LENGTH), 2));
    for (int i = 0; i < 3; i++) {
        step(&m, true);
        ck_assert_double_eq_tol(first_of(m.b), after[i], 1e-13);
    }
}
END_TEST

static void halve(tg_tensor **gradients, int count, void *context)
{
    (void)context;
    for (int i = 0; i < count; i++)
        gradients[i] = tg_mul_scalar(gradients[i], 0.5);
}

static void share(tg_tensor **gradients, int count, void *context)
{
    (void)context;
    tg_add_(gradients[count - 1], gradients[0]);
}

START_TEST(adjusting_updates_an_unreached_parameter_only_by_giving_it_a_gradient)
{
    model m = new_adamw_model(graph);
    m.uses_b = false;
    tg_train_step(m.optimizer, &(tg_objective){bowl, &m, _i ? share : halve}, 0.125);
    ck_assert_double_lt(first_of(m.a), 2);
    ck_assert_double_eq(first_of(m.b), _i ? first_of(m.a) : 2);
    ck_assert_double_eq(tg_item(tg_optimizer_tensor(m.optimizer, "optimizer.b.steps")), _i);
}
END_TEST

/* One model has missed steps and the other has not. Without any, the file is as it always was. */
START_TEST(checkpoints_carry_the_steps_of_each_parameter)
{
    model saved = new_adamw_model(graph), loaded = new_adamw_model(graph);
    for (int i = 0; i < 3; i++) {
        step(&saved, _i || !i);
        step(&loaded, !_i);
    }
    ck_assert_int_eq(tg_save_checkpoint(saved.optimizer, "a.safetensors"), TG_OK);
    ck_assert_int_eq(tg_safetensors_count(tg_open_safetensors(graph, "a.safetensors", NULL)),
                     _i ? 7 : 8);
    ck_assert_int_eq(tg_load_checkpoint(loaded.optimizer, "a.safetensors"), TG_OK);
    step(&saved, true);
    step(&loaded, true);
    ck_assert_double_eq(first_of(loaded.b), first_of(saved.b));
}
END_TEST

typedef struct {
    tg_program *program;
    tg_buffer inputs[8], outputs[9];
    double loss;
} trainer;

static void make_trainer(trainer *t, model *m)
{
    tg_tensor *rate = tg_scalar(graph, TG_F64, 0.125);
    tg_output(graph, "loss", tg_record_train_step(m->optimizer, &(tg_objective){bowl, m}, rate));
    t->program = tg_compile(graph, NULL);
    ck_assert_msg(t->program, "%s", tg_graph_error(graph));
    const tg_signature *ports = tg_program_signature(t->program);
    for (int i = 0; i < ports->input_count; i++) {
        t->inputs[i] =
            (tg_buffer){new_numbers(LENGTH), ports->inputs[i].dtype, ports->inputs[i].shape};
        t->outputs[ports->inputs[i].partner] = t->inputs[i];
    }
    t->outputs[ports->output_count - 1] = (tg_buffer){&t->loss, TG_F64};
}

static void run(trainer *t)
{
    ck_assert_int_eq(tg_program_run(t->program, t->inputs, t->outputs, NULL), TG_OK);
}

START_TEST(what_a_program_trained_is_saved)
{
    model m = new_adamw_model(graph), lazy = new_adamw_model(graph);
    step(&m, true);
    step(&lazy, true);
    m.uses_b = _i;
    trainer t = {};
    make_trainer(&t, &m);
    ck_assert_int_eq(tg_copy_to_states(m.optimizer, t.program, t.inputs), TG_OK);
    for (int i = 0; i < 3; i++) {
        run(&t);
        step(&lazy, _i);
    }
    ck_assert_int_eq(tg_copy_from_states(m.optimizer, t.program, t.inputs), TG_OK);
    ck_assert_int_eq(tg_save_checkpoint(m.optimizer, "a.safetensors"), TG_OK);

    model resumed = new_adamw_model(graph);
    ck_assert_int_eq(tg_load_checkpoint(resumed.optimizer, "a.safetensors"), TG_OK);
    step(&resumed, true);
    step(&lazy, true);
    ck_assert_double_eq_tol(first_of(resumed.a), first_of(lazy.a), 1e-13);
    ck_assert_double_eq_tol(first_of(resumed.b), first_of(lazy.b), 1e-13);
    tg_program_free(t.program);
}
END_TEST

START_TEST(tensors_that_a_program_left_behind_are_not_saved)
{
    model m = new_adamw_model(graph);
    trainer t = {};
    make_trainer(&t, &m);
    ck_assert_int_eq(tg_save_checkpoint(m.optimizer, "initial.safetensors"), TG_OK);
    run(&t);
    tg_program_free(t.program);
    tg_save_checkpoint(m.optimizer, "a.safetensors");
    CHECK_ERROR(TG_ERR_ARG, "save_checkpoint: a program has trained its own copy of "
                            "\"optimizer.steps\"; fetch that with tg_copy_from_states first");
}
END_TEST

static void check_unsaved(const model *m)
{
    ck_assert_int_eq(tg_save_checkpoint(m->optimizer, "a.safetensors"), TG_ERR_ARG);
    tg_graph_clear_error(graph);
}

START_TEST(states_may_be_fetched_by_assigning_each)
{
    model m = new_adamw_model(graph);
    trainer t = {};
    make_trainer(&t, &m);
    const tg_signature *ports = tg_program_signature(t.program);
    for (int round = 0; round < 2; round++) {
        run(&t);
        for (int i = 0; i < ports->input_count; i++) {
            check_unsaved(&m);
            tg_assign(tg_optimizer_tensor(m.optimizer, ports->inputs[i].name),
                      tg_from_data(graph, t.inputs[i].dtype, t.inputs[i].shape, t.inputs[i].data));
        }
        ck_assert_int_eq(tg_save_checkpoint(m.optimizer, "a.safetensors"), TG_OK);
    }
    tg_program_free(t.program);
}
END_TEST

START_TEST(fetching_one_optimizer_does_not_count_for_another)
{
    model m = new_adamw_model(graph), other = new_adamw_model(graph);
    trainer t = {};
    make_trainer(&t, &m);
    run(&t);
    ck_assert_int_eq(tg_copy_from_states(other.optimizer, t.program, t.inputs), TG_OK);
    ck_assert_int_eq(tg_save_checkpoint(other.optimizer, "a.safetensors"), TG_OK);
    check_unsaved(&m);
    tg_program_free(t.program);
}
END_TEST

START_TEST(states_that_do_not_fit_change_nothing)
{
    model m = new_adamw_model(graph);
    trainer t = {};
    make_trainer(&t, &m);
    t.inputs[4].shape = TG_SHAPE(2);
    tg_copy_from_states(m.optimizer, t.program, t.inputs);
    CHECK_ERROR(TG_ERR_SHAPE, "copy_from_states: \"b\" is f64[2] in the inputs but must be f64[9]");
    ck_assert_double_eq(first_of(m.a), 2);

    t.inputs[4].shape = TG_SHAPE(LENGTH);
    tg_model_state(m.optimizer, "late", VECTOR(TG_F32, 1));
    tg_copy_to_states(m.optimizer, t.program, t.inputs);
    CHECK_ERROR(TG_ERR_ARG,
                "copy_to_states: the program has no state \"late\"; record its step anew");
    ck_assert(t.inputs[1].data && *(double *)t.inputs[1].data == 0);
    tg_copy_to_states(m.optimizer, NULL, t.inputs);
    CHECK_ERROR(TG_ERR_ARG, "copy_to_states: the program is NULL");
    tg_program_free(t.program);
}
END_TEST

void add_tests(TCase *tests)
{
    use_graph(tests);
    use_folder(tests);
    tcase_add_loop_test(tests, adamw_takes_betas_and_an_epsilon_of_zero, 0, 2);
    tcase_add_test(tests, a_beta_that_is_left_out_has_its_default);
    tcase_add_loop_test(tests, other_options_take_zero_too, 0, 2);
    tcase_add_loop_test(tests, a_parameter_that_is_not_reached_misses_the_step, 0, 2);
    tcase_add_test(tests, a_parameter_that_joins_late_starts_at_its_own_first_step);
    tcase_add_loop_test(
        tests, adjusting_updates_an_unreached_parameter_only_by_giving_it_a_gradient, 0, 2);
    tcase_add_loop_test(tests, checkpoints_carry_the_steps_of_each_parameter, 0, 2);
    tcase_add_loop_test(tests, what_a_program_trained_is_saved, 0, 2);
    tcase_add_test(tests, tensors_that_a_program_left_behind_are_not_saved);
    tcase_add_test(tests, states_may_be_fetched_by_assigning_each);
    tcase_add_test(tests, fetching_one_optimizer_does_not_count_for_another);
    tcase_add_test(tests, states_that_do_not_fit_change_nothing);
}
