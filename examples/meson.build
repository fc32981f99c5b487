executable('demo', 'demo/demo.c', dependencies: tgraph_dep)

maths = cc.find_library('m')
mpi = dependency('ompi-c', required: false, include_type: 'system')
train_fashion = executable('train_fashion', 'train_fashion/dataset.c', 'train_fashion/main.c', 'train_fashion/network.c',
                           mpi.found() ? 'train_fashion/ranks_mpi.c' : 'train_fashion/ranks_alone.c',
                           dependencies: [tgraph_dep, maths, mpi, dependency('zlib')])

write_dynamics = executable('write_dynamics', 'controller/write_dynamics.c', dependencies: tgraph_dep)
dynamics = custom_target('dynamics', output: ['dynamics.o', 'dynamics.h'],
                         command: [write_dynamics, '@OUTPUT0@'])
test('examples/controller',
     executable('controller', 'controller/controller.c', dynamics, dependencies: maths))
subdir('audio')
executable('gpt2', 'gpt2/gpt2.c', dependencies: tgraph_dep)
wordpiece = declare_dependency(sources: files('embed/wordpiece.c'), include_directories: 'embed',
                               dependencies: dependency('libutf8proc'))
embed_example = executable('embed', 'embed/embed.c', dependencies: [tgraph_dep, wordpiece])

# The starter is a project of its own, which the tests of installation build. This is for linters.
static_library('starter', 'starter/graph.c', 'starter/model.c', dependencies: tgraph_dep,
               sources: model.process('starter/dense.tg', extra_args: ['--dim=batch=1..8']))
