/* Builds a dense layer by calls, and has libtgraph compile and run it. */
#include <stdio.h>
#include <tgraph/tgraph.h>

int main(void)
{
    tg_graph *g = tg_graph_new(NULL);
    tg_tensor *x = tg_from_data(g, TG_F32, TG_SHAPE(1, 2), (float[]){1, 2});
    tg_tensor *w = tg_constant(g, TG_F32, TG_SHAPE(2, 2), (float[]){1, -1, 2, -2});
    const float *y = tg_data(tg_relu(tg_add_scalar(tg_matmul(x, w), 6)));
    if (y)
        printf("%g %g from tgraph %s\n", y[0], y[1], tg_version());
    else
        fprintf(stderr, "%s\n", tg_graph_error(g));
    int status = !y;
    tg_graph_free(g);
    return status;
}
