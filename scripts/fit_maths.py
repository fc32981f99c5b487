#!/usr/bin/env python3
"""Derives the constants of the inline maths functions. Needs mpmath.

scripts/fit_maths.py | clang-format-22 > src/codegen/maths/coefficients.h
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import groupby

from mpmath import mp, mpf

mp.dps = 60

GRID_POINTS = 800
EXCHANGES = 12
SETTLING_TURNS, LEVELLING_TURNS = 9, 50
F32_DIGITS, F64_DIGITS = 24, 53

Interval = tuple[mpf, mpf]


@dataclass(frozen=True)
class Fit:
    """A polynomial P for `function`. `weight` turns its error into the result's relative error."""

    formula: str
    function: Callable[[mpf], mpf]
    weight: Callable[[mpf], mpf]
    interval: Interval
    lift: int = 0  # units in the last place to add to the lowest coefficient


def chebyshev_grid(interval: Interval, count: int) -> list[mpf]:
    low, high = interval
    return [low + (high - low) * (1 - mp.cos(mp.pi * (i + 0.5) / count)) / 2 for i in range(count)]


def evaluate(coefficients: list[mpf], x: mpf) -> mpf:
    return mp.polyval(coefficients[::-1], x)


def minimax(fit: Fit, degree: int) -> tuple[list[mpf], mpf]:
    """Remez's exchange on a grid. Gives the coefficients, lowest first, and the largest error."""
    grid = chebyshev_grid(fit.interval, GRID_POINTS)
    wanted = [fit.function(x) for x in grid]
    weights = [fit.weight(x) for x in grid]

    size = degree + 2
    reference = [int((i + 0.3) * GRID_POINTS / size) for i in range(size)]
    for _ in range(EXCHANGES):
        rows = [
            [grid[at] ** power for power in range(degree + 1)] + [(-1) ** row / weights[at]]
            for row, at in enumerate(reference)
        ]
        coefficients = list(mp.lu_solve(rows, [wanted[at] for at in reference]))[:-1]
        errors = [
            (evaluate(coefficients, x) - y) * w
            for x, y, w in zip(grid, wanted, weights, strict=True)
        ]
        sizes = [abs(error) for error in errors]
        runs = groupby(range(GRID_POINTS), key=[error > 0 for error in errors].__getitem__)
        reference = [max(run, key=sizes.__getitem__) for _, run in runs]
        while len(reference) > size:
            reference.pop(0 if sizes[reference[0]] < sizes[reference[-1]] else -1)
    return coefficients, max(sizes)


def least_squares(rows: list[list[mpf]], scales: list[mpf]) -> list[mpf]:
    """Each row ends with its right-hand side."""
    *columns, wanted = zip(
        *([item * scale for item in row] for row, scale in zip(rows, scales, strict=True)),
        strict=True,
    )
    normal = [[mp.fdot(a, b) for b in columns] for a in columns]
    return list(mp.lu_solve(normal, [mp.fdot(a, wanted) for a in columns]))


def fit_erf_ratio(limit: mpf, p_degree: int, q_degree: int) -> tuple[list[mpf], list[mpf], mpf]:
    """P, Q and the error of erf(a) = a P / (a P + Q) with P(0) = 1, that is, of a P erfc = Q erf.

    Dividing each equation by the last denominator makes its residual the relative error, and
    Lawson's weights then level that.
    """
    grid = chebyshev_grid((mpf(0), limit), GRID_POINTS // 4)
    wanted = [mp.erf(a) for a in grid]
    rows = [
        [a ** (power + 1) * (1 - y) / y for power in range(1, p_degree + 1)]
        + [-(a**power) for power in range(q_degree + 1)]
        + [-a * (1 - y) / y]
        for a, y in zip(grid, wanted, strict=True)
    ]
    weights = denominators = [mpf(1)] * len(grid)
    for turn in range(SETTLING_TURNS + LEVELLING_TURNS):
        found = least_squares(
            rows, [mp.sqrt(w) / d for w, d in zip(weights, denominators, strict=True)]
        )
        p, q = [mpf(1), *found[:p_degree]], found[p_degree:]
        denominators = [a * evaluate(p, a) + evaluate(q, a) for a in grid]
        errors = [
            abs(a * evaluate(p, a) / d / y - 1)
            for a, d, y in zip(grid, denominators, wanted, strict=True)
        ]
        if turn >= SETTLING_TURNS:
            weights = [w * error for w, error in zip(weights, errors, strict=True)]
    return p, q, max(errors)


def of_square(function: Callable[[mpf], mpf]) -> Callable[[mpf], mpf]:
    return lambda z: function(mp.sqrt(z))


# Reduced arguments reach a little past their ideal range, because the reduction rounds.
HALF_LN2 = mp.ln2 / 2 * mpf("1.0002")
HALF_PI = mp.pi / 2 * mpf("1.004")
LARGEST_RATIO = (mp.sqrt(2) - 1) / (mp.sqrt(2) + 1)

ERF_LIMITS = (mpf(3.921875), mpf(6))  # where erf first rounds to 1, or a little later

# Each with its degree for f32 and for f64.
SERIES = {
    "exp_series": (
        Fit(
            "exp(r) = 1 + r P(r)",
            lambda r: mp.expm1(r) / r,
            lambda r: abs(r) / mp.exp(r),
            (-HALF_LN2, HALF_LN2),
        ),
        (4, 10),
    ),
    "expm1_series": (
        Fit(
            "expm1(r) = r + r^2 P(r)",
            lambda r: (mp.expm1(r) - r) / r**2,
            lambda r: r**2 / abs(mp.expm1(r)),
            (-HALF_LN2, HALF_LN2),
        ),
        (4, 9),
    ),
    "coth_series": (
        Fit(
            "r coth(r) = 1 + r^2 P(r^2)",
            of_square(lambda r: (r * mp.coth(r) - 1) / r**2),
            lambda z: z,
            (mpf(0), (HALF_LN2 / 2) ** 2),
        ),
        (1, 4),
    ),
    "atanh_series": (
        Fit(
            "2 atanh(s) = 2 s + s^3 P(s^2)",
            of_square(lambda s: 2 * (mp.atanh(s) - s) / s**3),
            lambda z: z / 2,
            (mpf(0), LARGEST_RATIO**2),
        ),
        (2, 6),
    ),
    "atanh_tail_series": (
        Fit(
            "2 atanh(s) = 2 s + 2/3 s^3 + s^5 P(s^2)",
            of_square(lambda s: 2 * (mp.atanh(s) - s - s**3 / 3) / s**5),
            lambda z: z**2 / 2,
            (mpf(0), LARGEST_RATIO**2),
        ),
        (2, 6),
    ),
    "sin_series": (
        Fit(
            "sin(r) = r + r^3 P(r^2)",
            of_square(lambda r: (mp.sin(r) - r) / r**3),
            of_square(lambda r: r**3 / mp.sin(r)),
            (mpf(0), HALF_PI**2),
            lift=1,  # so that the peak reaches 1, where the code clamps it
        ),
        (3, 7),
    ),
    "atan_series": (
        Fit(
            "atan(t) = t + t^3 P(t^2)",
            of_square(lambda t: (mp.atan(t) - t) / t**3),
            of_square(lambda t: t**3 / mp.atan(t)),
            (mpf(0), mpf(1)),
        ),
        (7, 18),
    ),
}

ERF_EXPONENT = Fit(
    "erf(a) = 1 - exp(-a - a P(a))",
    lambda a: -mp.log(mp.erfc(a)) / a - 1,
    lambda a: a * mp.erfc(a) / mp.erf(a),
    (mpf(0), ERF_LIMITS[1]),
)


def rounded(x: mpf, digits: int) -> mpf:
    return mp.fadd(x, 0, prec=digits)


def pieces(x: mpf, widths: list[int]) -> list[mpf]:
    """Numbers of these many bits that sum to about x."""
    found: list[mpf] = []
    for width in widths:
        found.append(rounded(x - sum(found), width))
    return found


def literal(x: mpf) -> str:
    significand, exponent = float(x).hex().split("p")
    return f"{significand.rstrip('0').rstrip('.')}p{exponent}"


def row_text(row: list[mpf], digits: int) -> str:
    return f"{{{len(row)}, {{{', '.join(literal(rounded(x, digits)) for x in row)}}}}}"


def print_table(name: str, comment: str, rows: Sequence[list[mpf]]) -> None:
    print(f"/* {comment} */\nstatic const tg_numbers {name}[] = {{")
    print(f"{row_text(rows[0], F32_DIGITS)},\n{row_text(rows[1], F64_DIGITS)},\n}};\n")


def print_series(name: str, fit: Fit, degrees: tuple[int, int]) -> None:
    rows, errors = zip(*(minimax(fit, degree) for degree in degrees), strict=True)
    for row, digits in zip(rows, (F32_DIGITS, F64_DIGITS), strict=True):
        row[0] += mp.ldexp(fit.lift, mp.frexp(row[0])[1] - digits)
    within = " and ".join(f"{float(error):.1e}" for error in errors)
    print_table(name, f"{fit.formula}, within {within}", rows)


def print_erf() -> None:
    print(f"static const double erf_limits[] = {{{', '.join(map(literal, ERF_LIMITS))}}};\n")
    p, q, error = fit_erf_ratio(ERF_LIMITS[0], 8, 5)
    print(f"/* For f32, erf(a) = a P(a) / (a P(a) + Q(a)), within {float(error):.1e} */")
    print(f"static const tg_numbers erf_numerator = {row_text(p, F32_DIGITS)};")
    print(f"static const tg_numbers erf_complement = {row_text(q, F32_DIGITS)};\n")
    p, error = minimax(ERF_EXPONENT, 22)
    print(f"/* For f64, {ERF_EXPONENT.formula}, within {float(error):.1e} */")
    print(f"static const tg_numbers erf_exponent = {row_text(p, F64_DIGITS)};\n")


def print_pieces(name: str, comment: str, x: mpf, widths: tuple[list[int], list[int]]) -> None:
    print_table(name, comment, [pieces(x, each) for each in widths])


def print_wide_constants() -> None:
    with mp.workprec(1300):
        inverse = int(mp.ldexp(1 / mp.pi, 1163))
    words = ", ".join(f"0x{inverse >> 64 * i & 2**64 - 1:016x}" for i in range(19))
    print("/* 2^1163 / pi, lowest word first */")
    print(f"static const uint64_t inverse_pi_words[] = {{{words},}};\n")
    print("/* 2^62 pi */")
    print(f"static const uint64_t pi_word = 0x{int(mp.nint(mp.ldexp(mp.pi, 62))):016x};\n")


def main() -> None:
    print("/* Written by scripts/fit_maths.py. Each array has a row for f32, then one for f64. */")
    print("#ifndef TG_CODEGEN_MATHS_COEFFICIENTS_H\n#define TG_CODEGEN_MATHS_COEFFICIENTS_H\n")
    print('#include "codegen/maths/floats.h"\n')
    for name, (fit, degrees) in SERIES.items():
        print_series(name, fit, degrees)
    print_erf()
    print_pieces(
        "ln2_pieces", "The first times any exponent is exact.", mp.ln2, ([16, 24], [42, 53])
    )
    print_pieces("two_thirds_pieces", "2/3 in two words", mpf(2) / 3, ([24] * 2, [53] * 2))
    print_pieces("pi_pieces", "For use with FMA", mp.pi, ([24] * 3, [53] * 3))
    print_pieces(
        "short_pi_pieces",
        "All but the last times an integer of 12 or 24 bits are exact.",
        mp.pi,
        ([12] * 3 + [24], [29] * 3 + [53]),
    )
    print_wide_constants()
    print("#endif")


if __name__ == "__main__":
    main()
