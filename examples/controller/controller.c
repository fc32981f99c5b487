/* Balances a pole on a cart with the object file that write_dynamics made, and no part of tgraph.
 * The Jacobian at the goal gives the gains of a linear-quadratic regulator. The Hessian tells how
 * far that linear model is off along the way. */
#include "dynamics.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

enum { STATES = 4, FORCE = STATES, SIZE = STATES + 1, HORIZON = 500, STEPS = 400 };

typedef struct {
    double next[STATES], jacobian[STATES][SIZE], hessian[STATES][SIZE][SIZE];
} expansion;

static expansion expand_at(const double point[SIZE])
{
    static _Alignas(64) char workspace[DYNAMICS_WORKSPACE_BYTES];
    expansion e;
    dynamics_args args = {point, e.next, &e.jacobian[0][0], &e.hessian[0][0][0]};
    dynamics_run(&args, workspace, NULL); /* a model without indices or symbols cannot fail */
    return e;
}

/* The cost to go, from that of one step later. Each state and the force cost their square. */
static void step_back(const expansion *goal, double cost[STATES][STATES], double gains[STATES])
{
    double joint[SIZE][SIZE];
    for (int a = 0; a < SIZE; a++)
        for (int b = 0; b < SIZE; b++) {
            joint[a][b] = a == b;
            for (int i = 0; i < STATES; i++)
                for (int j = 0; j < STATES; j++)
                    joint[a][b] += goal->jacobian[i][a] * cost[i][j] * goal->jacobian[j][b];
        }
    for (int b = 0; b < STATES; b++) {
        gains[b] = -joint[FORCE][b] / joint[FORCE][FORCE];
        for (int a = 0; a < STATES; a++)
            cost[a][b] = joint[a][b] + joint[a][FORCE] * gains[b];
    }
}

/* The largest error in predicting `next` at the point `to` from the expansion at `from`. */
static double prediction_error(const double *from, const double *to, int order)
{
    expansion near = expand_at(from), truth = expand_at(to);
    double worst = 0;
    for (int i = 0; i < STATES; i++) {
        double predicted = near.next[i];
        for (int a = 0; a < SIZE; a++) {
            predicted += near.jacobian[i][a] * (to[a] - from[a]);
            for (int b = 0; order == 2 && b < SIZE; b++)
                predicted += near.hessian[i][a][b] * (to[a] - from[a]) * (to[b] - from[b]) / 2;
        }
        worst = fmax(worst, fabs(predicted - truth.next[i]));
    }
    return worst;
}

int main(void)
{
    expansion goal = expand_at((double[SIZE]){0});
    double cost[STATES][STATES] = {0}, gains[STATES];
    for (int i = 0; i < HORIZON; i++)
        step_back(&goal, cost, gains);

    double point[SIZE] = {0, 0.4}, earlier[SIZE], errors[2] = {0};
    for (int step = 0; step < STEPS; step++) {
        point[FORCE] = 0;
        for (int i = 0; i < STATES; i++)
            point[FORCE] += gains[i] * point[i];
        for (int order = 1; step && order <= 2; order++)
            errors[order - 1] = fmax(errors[order - 1], prediction_error(earlier, point, order));
        if (step % 50 == 0)
            printf("step %3d: cart %7.3f m, pole %7.3f rad, force %7.3f N\n", step, point[0],
                   point[1], point[FORCE]);
        memcpy(earlier, point, sizeof point);
        expansion here = expand_at(point);
        memcpy(point, here.next, sizeof here.next);
    }
    printf("worst prediction of a step: %.1e off by the Jacobian, %.1e with the Hessian\n",
           errors[0], errors[1]);
    return fabs(point[1]) < 0.01 && errors[1] < errors[0] / 4 ? 0 : 1;
}
