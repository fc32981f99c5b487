/* Compiles one step of a pole on a cart, with its Jacobian and Hessian, to an object file. */
#include <stdio.h>
#include <tgraph/tgraph.h>

static const double POLE_MASS = 0.1, CART_MASS = 1, LENGTH = 0.5, GRAVITY = 9.81, SECONDS = 0.02;

static tg_tensor *element(tg_tensor *vector, int index)
{
    return tg_narrow(vector, 0, index, 1);
}

/* The state is the cart's position, the pole's angle from upright, and the rates of both. */
static tg_tensor *rate_of_change(tg_tensor *state, tg_tensor *force)
{
    tg_tensor *sine = tg_sin(element(state, 1)), *cosine = tg_cos(element(state, 1));
    tg_tensor *pull =
        tg_sub(tg_mul_scalar(tg_square(element(state, 3)), LENGTH), tg_mul_scalar(cosine, GRAVITY));
    tg_tensor *cart = tg_div(tg_add(force, tg_mul_scalar(tg_mul(sine, pull), POLE_MASS)),
                             tg_affine(tg_square(sine), POLE_MASS, CART_MASS));
    tg_tensor *pole =
        tg_div_scalar(tg_sub(tg_mul_scalar(sine, GRAVITY), tg_mul(cart, cosine)), LENGTH);
    return tg_concat((tg_tensor *[]){tg_narrow(state, 0, 2, 2), cart, pole}, 3, 0);
}

/* By the midpoint rule. */
static tg_tensor *next_state(tg_tensor *state, tg_tensor *force)
{
    tg_tensor *middle = tg_add(state, tg_mul_scalar(rate_of_change(state, force), SECONDS / 2));
    return tg_add(state, tg_mul_scalar(rate_of_change(middle, force), SECONDS));
}

int main(int argc, char **argv)
{
    if (argc != 2) {
        fputs("usage: write_dynamics dynamics.o\n", stderr);
        return 2;
    }
    tg_graph *g = tg_graph_new(NULL);
    tg_tensor *point = tg_input(g, "point", TG_F64, TG_SHAPE(5)); /* the state, then the force */
    tg_tensor *next = next_state(tg_narrow(point, 0, 0, 4), element(point, 4));
    tg_output(g, "next", next);
    tg_output(g, "jacobian", tg_jacobian(next, point));
    tg_output(g, "hessian", tg_hessian(next, point));

    tg_status status = tg_write_object(g, argv[1], NULL);
    if (status)
        fprintf(stderr, "write_dynamics: %s\n", tg_graph_error(g));
    tg_graph_free(g);
    return status ? 1 : 0;
}
