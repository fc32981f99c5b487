executable('maths', 'maths.c', codegen_helpers, include_directories: '../tests',
           dependencies: internals_dep)
