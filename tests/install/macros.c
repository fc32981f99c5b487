/* The macros of the public headers, in code that is both C and C++. */
#include <math.h>
#include <tgraph/tgraph.h>

#if !TG_VERSION_AT_LEAST(0, 2, 0) || TG_VERSION_AT_LEAST(TG_VERSION_MAJOR, TG_VERSION_MINOR + 1, 0)
#error "TG_VERSION_AT_LEAST is wrong"
#endif

int main(void)
{
    size_t length = 3;
    const tg_shape shape = TG_SHAPE(2, (tg_dim)length), scalar = TG_SCALAR_SHAPE;
    const tg_axes last = TG_AXES(-1), all = TG_ALL_AXES;
    const tg_c_function function = TG_C_FUNCTION(erff);
    return !(shape.count == 2 && shape.at[1] == 3 && scalar.count == 0 && last.at[0] == -1 &&
             all.count == 1 && function.address && function.name[0] == 'e');
}
