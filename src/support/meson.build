libraries += dependency('libxxhash')
sources += files(
    'arena.c',
    'blob.c',
    'build_id.c',
    'entropy.c',
    'error.c',
    'file.c',
    'fork.c',
    'median.c',
    'pages.c',
    'reader.c',
    'table.c',
    'text.c',
    'vec.c',
)
