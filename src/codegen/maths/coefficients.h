/* Written by scripts/fit_maths.py. Each array has a row for f32, then one for f64. */
#ifndef TG_CODEGEN_MATHS_COEFFICIENTS_H
#define TG_CODEGEN_MATHS_COEFFICIENTS_H

#include "codegen/maths/floats.h"

/* exp(r) = 1 + r P(r), within 9.2e-08 and 3.4e-18 */
static const tg_numbers exp_series[] = {
    {5, {0x1.fffff6p-1, 0x1.fffdc4p-2, 0x1.555a6cp-3, 0x1.573a84p-5, 0x1.0fa80ep-7}},
    {11,
     {0x1p+0, 0x1.000000000000bp-1, 0x1.55555555554b3p-3, 0x1.555555555016ap-5, 0x1.111111112f92p-7,
      0x1.6c16c1856427fp-10, 0x1.a01a011196e65p-13, 0x1.a019974212f9bp-16, 0x1.71df49139988dp-19,
      0x1.28afaff05d51ep-22, 0x1.ad59434c1ca2ep-26}},
};

/* expm1(r) = r + r^2 P(r), within 1.3e-08 and 1.8e-17 */
static const tg_numbers expm1_series[] = {
    {5, {0x1.fffffep-2, 0x1.5554bp-3, 0x1.555674p-5, 0x1.122784p-7, 0x1.6bec06p-10}},
    {10,
     {0x1.0000000000005p-1, 0x1.5555555555539p-3, 0x1.55555555522adp-5, 0x1.1111111118fb5p-7,
      0x1.6c16c17ede814p-10, 0x1.a01a017513d65p-13, 0x1.a019a76635a9dp-16, 0x1.71de8801caa54p-19,
      0x1.28a1e9767188ep-22, 0x1.ae6bbce17143ep-26}},
};

/* r coth(r) = 1 + r^2 P(r^2), within 2.2e-09 and 8.5e-19 */
static const tg_numbers coth_series[] = {
    {2, {0x1.55551ep-2, -0x1.6aa4c4p-6}},
    {5,
     {0x1.555555555553ep-2, -0x1.6c16c16bebcb1p-6, 0x1.1566aaf236946p-9, -0x1.bbd41bfba7bcbp-13,
      0x1.63766b13375bep-16}},
};

/* 2 atanh(s) = 2 s + s^3 P(s^2), within 8.1e-10 and 1.2e-18 */
static const tg_numbers atanh_series[] = {
    {3, {0x1.55557ap-1, 0x1.995ebap-2, 0x1.31e2fp-2}},
    {7,
     {0x1.5555555555592p-1, 0x1.999999997fdb7p-2, 0x1.24924941f1239p-2, 0x1.c71c52095e773p-3,
      0x1.74663ee82a1c2p-3, 0x1.39a1babd86497p-3, 0x1.2f05634ac3ccbp-3}},
};

/* 2 atanh(s) = 2 s + 2/3 s^3 + s^5 P(s^2), within 8.4e-12 and 1.1e-20 */
static const tg_numbers atanh_tail_series[] = {
    {3, {0x1.999ap-2, 0x1.24529ap-2, 0x1.df9cc6p-3}},
    {7,
     {0x1.9999999999b3p-2, 0x1.2492492457db3p-2, 0x1.c71c722d5e273p-3, 0x1.745ce9e654ec1p-3,
      0x1.3b1eeb7c688d1p-3, 0x1.0f7ff6f87f3c3p-3, 0x1.0e422d3f3467ap-3}},
};

/* sin(r) = r + r^3 P(r^2), within 6.3e-09 and 3.0e-19 */
static const tg_numbers sin_series[] = {
    {4, {-0x1.55554ap-3, 0x1.110ec6p-7, -0x1.9f6d3cp-13, 0x1.5d94c6p-19}},
    {8,
     {-0x1.5555555555554p-3, 0x1.11111111110bcp-7, -0x1.a01a01a014462p-13, 0x1.71de3a52693b8p-19,
      -0x1.ae6454bd0c8dcp-26, 0x1.6123c77ee0c5ep-33, -0x1.ae4224ea8322ap-41,
      0x1.880f00795b5c7p-49}},
};

/* atan(t) = t + t^3 P(t^2), within 1.7e-08 and 2.8e-17 */
static const tg_numbers atan_series[] = {
    {8,
     {-0x1.5554dcp-2, 0x1.9978f4p-3, -0x1.230adcp-3, 0x1.b4e13p-4, -0x1.3556c4p-4, 0x1.61fdfcp-5,
      -0x1.0c2c4p-6, 0x1.7ed28ep-9}},
    {19,
     {-0x1.555555555544cp-2, 0x1.99999999840dbp-3, -0x1.2492491fa1878p-3, 0x1.c71c709e00ea4p-4,
      -0x1.745d022f9f442p-4, 0x1.3b12b2db6d789p-4, -0x1.11089ca7173a4p-4, 0x1.e178139fe3738p-5,
      -0x1.ad32acd895596p-5, 0x1.7ee3cfa7b098p-5, -0x1.4f44ccf537e47p-5, 0x1.17154ad2474f8p-5,
      -0x1.a7252fe12b09fp-6, 0x1.162ac575f1858p-6, -0x1.2cf53ae250caep-7, 0x1.f9680b8cb0f54p-9,
      -0x1.3126c0eb48427p-10, 0x1.d3b4c403a96e1p-13, -0x1.53e08ba214509p-16}},
};

static const double erf_limits[] = {0x1.f6p+1, 0x1.8p+2};

/* For f32, erf(a) = a P(a) / (a P(a) + Q(a)), within 1.9e-08 */
static const tg_numbers erf_numerator = {9,
                                         {0x1p+0, -0x1.a2ebf6p-3, 0x1.37b884p-3, 0x1.75c43cp-5,
                                          0x1.24bd98p-6, 0x1.5212b6p-10, 0x1.ace93ep-8,
                                          -0x1.a51d6p-10, 0x1.b96b7cp-11}};
static const tg_numbers erf_complement = {
    6,
    {0x1.c5bf88p-1, -0x1.2e682ap+0, 0x1.45052p-1, -0x1.5fe236p-3, 0x1.7f8664p-6, -0x1.507104p-10}};

/* For f64, erf(a) = 1 - exp(-a - a P(a)), within 7.1e-17 */
static const tg_numbers erf_exponent = {
    23,
    {0x1.06eba8214db66p-3,   0x1.45f306dc9c993p-1,   0x1.a4f4e2a19396bp-4,   -0x1.3966858849bcp-6,
     -0x1.b6b6d590a6fdbp-13, 0x1.bca6c30b05d19p-10,  -0x1.35682a543faa5p-11, 0x1.b374d89f560c1p-16,
     0x1.0da6d4bc65973p-14,  -0x1.ebf75b6ea165fp-16, 0x1.773e29ddf6714p-19,  0x1.de74c085303dfp-19,
     -0x1.4621b83a4a301p-19, 0x1.ca5c0588c63bap-21,  -0x1.75e9224822e4dp-23, 0x1.1fe8483807b7p-27,
     0x1.0b546a04c5801p-27,  -0x1.b14d9aee3ee13p-29, 0x1.7666a6e5782a2p-31,  -0x1.a3e7e68d1a887p-34,
     0x1.32d3e58450518p-37,  -0x1.0ba9bae9abe39p-41, 0x1.a920415d1b656p-47}};

/* The first times any exponent is exact. */
static const tg_numbers ln2_pieces[] = {
    {2, {0x1.62e4p-1, 0x1.7f7d1cp-20}},
    {2, {0x1.62e42fefa38p-1, 0x1.ef35793c7673p-45}},
};

/* 2/3 in two words */
static const tg_numbers two_thirds_pieces[] = {
    {2, {0x1.555556p-1, -0x1.555556p-26}},
    {2, {0x1.5555555555555p-1, 0x1.5555555555555p-55}},
};

/* For use with FMA */
static const tg_numbers pi_pieces[] = {
    {3, {0x1.921fb6p+1, -0x1.777a5cp-24, -0x1.ee59dap-49}},
    {3, {0x1.921fb54442d18p+1, 0x1.1a62633145c07p-53, -0x1.f1976b7ed8fbcp-109}},
};

/* All but the last times an integer of 12 or 24 bits are exact. */
static const tg_numbers short_pi_pieces[] = {
    {4, {0x1.922p+1, -0x1.2aep-17, -0x1.deap-30, 0x1.184698p-43}},
    {4, {0x1.921fb54p+1, 0x1.10b4612p-29, -0x1.676733bp-59, 0x1.701b839a25205p-91}},
};

/* 2^1163 / pi, lowest word first */
static const uint64_t inverse_pi_words[] = {
    0xed7ec47e35742158, 0x1ce7de294a4ba9af, 0x9eeb1faf97c5ecf4, 0x18fd9a797fa8b5d4,
    0xd9fb3c9f2c26dd3d, 0xbc462d6829b47db4, 0xe25fff7816603fbc, 0x117e2ef7e4a0ec7f,
    0x4758e60d4ce7d272, 0x71c09ad17df904e6, 0x08d7d4baed1213a6, 0x77ac72c4a69cfba2,
    0x24bba827464873f8, 0x91b8e909374b8019, 0x458eaf7aef1586dc, 0x8a5664f10e4107f9,
    0x9d5f47d4d377036d, 0xe60db9391054a7f0, 0x000000000000028b,
};

/* 2^62 pi */
static const uint64_t pi_word = 0xc90fdaa22168c235;

#endif
