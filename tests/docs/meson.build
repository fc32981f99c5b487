test('docs/reference', find_program('../../scripts/reference.py'), args: '--check')

manual = find_program('manual.py')
if get_option('b_sanitize') == 'none'
    test('docs/manual', manual, args: ['check', meson.project_build_root()],
         depends: tgraph.get_shared_lib(), timeout: 600)
endif

# The tests include the empty stamp, since the build does not know which fragments a page has.
stamp = custom_target(output: 'stamp.h', depfile: 'stamp.d',
                      command: [manual, 'extract', '@OUTPUT@', '@DEPFILE@'])
fragments = declare_dependency(sources: stamp, compile_args: ['-include', stamp.full_path()],
                               include_directories: '..', link_with: [models, harness],
                               dependencies: [check, internals_dep])

test('docs/fragments', executable('fragments', 'fragments.c', onnx_parser[1], dependencies: fragments),
     timeout: 600)

# Each object of the manual is called net, and so needs a program of its own.
with_weights = generator(tgraph_aot, output: ['@BASENAME@.o', '@BASENAME@.h', '@BASENAME@.weights'],
                         arguments: ['@INPUT@', '-o', '@OUTPUT0@', '--weights', '@OUTPUT2@',
                                     '--dim=batch=1'])
program = executable('weights', 'weights.c', with_weights.process('plain/net.tg'),
                     dependencies: fragments)
test('docs/weights', program, workdir: program.full_path() + '.p')

net = model.process('state/net.tg', extra_args: ['--dim=samples=1..8', '--state=total=next_total'])
test('docs/state', executable('state', 'state.c', net, dependencies: fragments))

openmp = dependency('openmp', required: false)
if openmp.found()
    net = model.process('plain/net.tg', extra_args: ['--dim=batch=1..8'])
    test('docs/object', executable('object', 'object.c', net, dependencies: [fragments, openmp]),
         suite: 'outside')
endif
