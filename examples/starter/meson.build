# Takes an installed tgraph, or else builds the one that subprojects/tgraph.wrap names.
project('starter', 'c')

executable('graph', 'graph.c', dependencies: dependency('tgraph'))

dense = custom_target(input: 'dense.tg', output: ['dense.o', 'dense.h'],
                      command: [find_program('tgraph-aot'), '@INPUT@', '-o', '@OUTPUT0@',
                                '--dim', 'batch=1..8'])
executable('model', 'model.c', dense, dependencies: dependency('tgraph-runtime'))
