libraries += dependency('libxxhash')
sources += files(
    'arena.c',
    'blob.c',
    'error.c',
    'file.c',
    'fork.c',
    'table.c',
    'text.c',
    'vec.c',
)
