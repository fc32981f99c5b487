#!/usr/bin/env python3
"""Derives the constants of the inline maths functions. Needs mpmath.

    scripts/fit_maths.py | clang-format-19 > src/codegen/maths/coefficients.h
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import groupby

from mpmath import mp, mpf

mp.dps = 60

GRID_POINTS = 800
EXCHANGES = 12


@dataclass(frozen=True)
class Precision:
    name: str
    digits: int  # of the significand, in bits


PRECISIONS = (Precision("f32", 24), Precision("f64", 53))


@dataclass(frozen=True)
class Fit:
    """A polynomial P for `function`. `weight` turns its error into the result's relative error."""

    name: str
    formula: str
    function: Callable[[mpf], mpf]
    weight: Callable[[mpf], mpf]
    intervals: tuple[tuple[mpf, mpf], tuple[mpf, mpf]]  # these two by precision
    degrees: tuple[int, int]


def minimax(fit: Fit, interval: tuple[mpf, mpf], degree: int) -> tuple[list[mpf], mpf]:
    """Remez's exchange on a grid. Gives the coefficients, lowest first, and the largest error."""
    low, high = interval
    angles = [mp.pi * (i + 0.5) / GRID_POINTS for i in range(GRID_POINTS)]
    grid = [low + (high - low) * (1 - mp.cos(angle)) / 2 for angle in angles]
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
            (mp.polyval(coefficients[::-1], x) - y) * weight
            for x, y, weight in zip(grid, wanted, weights)
        ]
        sizes = [abs(error) for error in errors]
        runs = groupby(range(GRID_POINTS), key=[error > 0 for error in errors].__getitem__)
        reference = [max(run, key=sizes.__getitem__) for _, run in runs]
        while len(reference) > size:
            reference.pop(0 if sizes[reference[0]] < sizes[reference[-1]] else -1)
    return coefficients, max(sizes)


def of_square(function: Callable[[mpf], mpf]) -> Callable[[mpf], mpf]:
    return lambda z: function(mp.sqrt(z))


def both(low: mpf, high: mpf) -> tuple[tuple[mpf, mpf], tuple[mpf, mpf]]:
    return (low, high), (low, high)


# Reduced arguments reach a little past their ideal range, because the reduction rounds.
HALF_LN2 = mp.ln2 / 2 * mpf("1.0002")
HALF_PI = mp.pi / 2 * mpf("1.004")
LARGEST_RATIO = (mp.sqrt(2) - 1) / (mp.sqrt(2) + 1)

FITS = (
    Fit(
        "exp_series",
        "exp(r) = 1 + r P(r)",
        lambda r: mp.expm1(r) / r,
        lambda r: abs(r) / mp.exp(r),
        both(-HALF_LN2, HALF_LN2),
        (4, 10),
    ),
    Fit(
        "expm1_series",
        "expm1(r) = r + r^2 P(r)",
        lambda r: (mp.expm1(r) - r) / r**2,
        lambda r: r**2 / abs(mp.expm1(r)),
        both(-HALF_LN2, HALF_LN2),
        (4, 9),
    ),
    Fit(
        "coth_series",
        "r coth(r) = 1 + r^2 P(r^2)",
        of_square(lambda r: (r * mp.coth(r) - 1) / r**2),
        lambda z: z,
        both(mpf(0), (HALF_LN2 / 2) ** 2),
        (1, 4),
    ),
    Fit(
        "atanh_series",
        "2 atanh(s) = 2 s + s^3 P(s^2)",
        of_square(lambda s: 2 * (mp.atanh(s) - s) / s**3),
        lambda z: z / 2,
        both(mpf(0), LARGEST_RATIO**2),
        (2, 6),
    ),
    Fit(
        "atanh_tail_series",
        "2 atanh(s) = 2 s + 2/3 s^3 + s^5 P(s^2)",
        of_square(lambda s: 2 * (mp.atanh(s) - s - s**3 / 3) / s**5),
        lambda z: z**2 / 2,
        both(mpf(0), LARGEST_RATIO**2),
        (2, 6),
    ),
    Fit(
        "sin_series",
        "sin(r) = r + r^3 P(r^2)",
        of_square(lambda r: (mp.sin(r) - r) / r**3),
        of_square(lambda r: r**3 / mp.sin(r)),
        both(mpf(0), HALF_PI**2),
        (3, 7),
    ),
    Fit(
        "erf_series",
        "erf(a) = 1 - exp(-a - a P(a))",
        lambda a: -mp.log(mp.erfc(a)) / a - 1,
        lambda a: a * mp.erfc(a) / mp.erf(a),
        ((mpf(0), mpf(4)), (mpf(0), mpf(6))),
        (7, 22),
    ),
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


def print_table(name: str, comment: str, rows: list[list[mpf]]) -> None:
    print(f"/* {comment} */\nstatic const tg_numbers {name}[] = {{")
    for row in rows:
        print(f"{{{len(row)}, {{{', '.join(map(literal, row))}}}}},")
    print("};\n")


def print_fit(fit: Fit) -> None:
    rows, errors = [], []
    for precision, interval, degree in zip(PRECISIONS, fit.intervals, fit.degrees):
        coefficients, error = minimax(fit, interval, degree)
        rows.append([rounded(each, precision.digits) for each in coefficients])
        errors.append(f"{float(error):.1e} for {precision.name}")
    print_table(fit.name, f"{fit.formula}, within {' and '.join(errors)}", rows)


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
    print("/* Written by scripts/fit_maths.py. Each table has a row for f32, then one for f64. */")
    print("#ifndef TG_CODEGEN_MATHS_COEFFICIENTS_H\n#define TG_CODEGEN_MATHS_COEFFICIENTS_H\n")
    print('#include "codegen/maths/floats.h"\n')
    for fit in FITS:
        print_fit(fit)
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
