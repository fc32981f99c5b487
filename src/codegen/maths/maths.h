/* The functions of C's <math.h> as inline code on f32 or f64, in any number of lanes. They are
 * within 4 ulp everywhere; docs/numerics.md has the measured errors. */
#ifndef TG_CODEGEN_MATHS_MATHS_H
#define TG_CODEGEN_MATHS_MATHS_H

#include "codegen/values.h"

typedef tg_value tg_maths_of_1(tg_emitter *e, tg_value x);
typedef tg_value tg_maths_of_2(tg_emitter *e, tg_value x, tg_value y);

#define TG_FUNCTION(id, name, inputs, ...) tg_maths_of_##inputs tg_emit_##name;
#include "ir/ops.def"

/* The float cases of two ops that integers have too. */
tg_maths_of_2 tg_emit_pow, tg_emit_fmod;

/* exp(high + low), so nearly rounded once that a power such as 3^2 comes out exact. */
tg_value tg_emit_precise_exp(tg_emitter *e, tg_value high, tg_value low);

#endif
