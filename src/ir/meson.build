sources += files(
    'expr.c',
    'expr_map.c',
    'polynomial.c',
    'loop_build.c',
    'loop_expr.c',
)
