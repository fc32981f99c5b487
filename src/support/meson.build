libraries += dependency('libxxhash')
sources += files(
    'arena.c',
    'blob.c',
    'error.c',
    'table.c',
    'text.c',
    'vec.c',
)
