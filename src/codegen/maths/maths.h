/* The functions of C's <math.h> as inline code on f32 or f64, in any number of lanes. They are
 * within 4 ulp everywhere; docs/numerics.md has the measured errors. */
#ifndef TG_CODEGEN_MATHS_MATHS_H
#define TG_CODEGEN_MATHS_MATHS_H

#include "codegen/values.h"

tg_value tg_emit_exp(tg_emitter *e, tg_value x);
tg_value tg_emit_expm1(tg_emitter *e, tg_value x);
tg_value tg_emit_tanh(tg_emitter *e, tg_value x);
tg_value tg_emit_sigmoid(tg_emitter *e, tg_value x);
tg_value tg_emit_erf(tg_emitter *e, tg_value x);

/* exp(high + low), so nearly rounded once that a power such as 3^2 comes out exact. */
tg_value tg_emit_precise_exp(tg_emitter *e, tg_value high, tg_value low);

tg_value tg_emit_log(tg_emitter *e, tg_value x);
tg_value tg_emit_log1p(tg_emitter *e, tg_value x);
tg_value tg_emit_pow(tg_emitter *e, tg_value x, tg_value y);

tg_value tg_emit_sin(tg_emitter *e, tg_value x);
tg_value tg_emit_cos(tg_emitter *e, tg_value x);

tg_value tg_emit_atan2(tg_emitter *e, tg_value y, tg_value x);
tg_value tg_emit_hypot(tg_emitter *e, tg_value x, tg_value y);

/* These are exact. Ties round to even. */
tg_value tg_emit_round(tg_emitter *e, tg_value x);
tg_value tg_emit_floor(tg_emitter *e, tg_value x);
tg_value tg_emit_ceil(tg_emitter *e, tg_value x);
tg_value tg_emit_fmod(tg_emitter *e, tg_value x, tg_value y);

#endif
