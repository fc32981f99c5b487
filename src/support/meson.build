libraries += dependency('libxxhash')
sources += files(
    'arena.c',
    'blob.c',
    'error.c',
    'file.c',
    'table.c',
    'text.c',
    'vec.c',
)
