libraries += dependency('libxxhash')
sources += files(
    'arena.c',
    'blob.c',
    'error.c',
    'file.c',
    'fork.c',
    'median.c',
    'table.c',
    'text.c',
    'vec.c',
)
