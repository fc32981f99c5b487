check = dependency('check')
codegen_helpers = files('codegen/accuracy.c', 'codegen/map.c')
pass_helpers = files('guarded.c', 'runs.c', 'passes/compiled.c')
random_graphs = files('random/choices.c', 'random/control_steps.c', 'random/data.c',
                      'random/elementwise_steps.c', 'random/generate.c', 'random/image_steps.c',
                      'random/indexing_steps.c', 'random/large_steps.c', 'random/layer_steps.c',
                      'random/maker.c', 'random/reference.c', 'random/rounding.c', 'random/search.c',
                      'random/spelled_steps.c', 'random/sum_steps.c', 'random/trial.c',
                      'random/view_steps.c')
harness = static_library('harness', 'folder.c', 'harness.c', 'programs.c', 'tensors.c', 'nn/layers.c',
                         'emulation/emulation.c', codegen_helpers, pass_helpers, random_graphs,
                         dependencies: [check, internals_dep])

# One program a file, in the order of the folders that they test.
test_files = [
    'ir/loop_verify',
    'ir/expr',
    'ir/graph',
    'ir/text',
    'ir/interpret',
    'passes/raise_modules',
    'passes/lower_modules',
    'passes/contract',
    'passes/fold',
    'passes/halves',
    'passes/hazards',
    'passes/narrow_weights',
    'passes/integer_dot',
    'passes/simplify',
    'passes/plan_memory',
    'passes/random_graphs',
    'passes/special_values',
    'passes/kernels',
    'passes/long_attention',
    'passes/generators',
    'codegen/diagnostics',
    'codegen/elementwise',
    'codegen/jit',
    'codegen/maths',
    'codegen/memory',
    'codegen/objects',
    'codegen/routine',
    'runtime/cores',
    'runtime/pool',
    'passes/dispatch',
    'api/aot',
    'api/aot_streams',
    'api/aot_targets',
    'api/backlog',
    'api/cached_code',
    'api/disk_cache',
    'api/dump',
    'api/held_memory',
    'api/profile',
    'api/program',
    'api/complex',
    'api/computed_lengths',
    'api/control',
    'api/cumulative',
    'api/einsum',
    'api/failed_runs',
    'api/random',
    'api/scatter',
    'api/sorting',
    'api/data',
    'api/elementwise',
    'api/foreign',
    'api/graphs',
    'api/indexing',
    'api/large_tensors',
    'api/lazy',
    'api/limits',
    'api/load',
    'api/pitfalls',
    'api/reductions',
    'api/shapes',
    'api/state',
    'api/symbols',
    'nn/activations',
    'nn/attention',
    'nn/conv',
    'nn/ctc',
    'nn/dense',
    'nn/interpolate',
    'nn/norms',
    'nn/pooling',
    'nn/quantized',
    'gradients/calls',
    'gradients/long_training',
    'gradients/optimizers',
    'gradients/rules',
    'gradients/training',
    'host/conventions',
    'host/signals',
    'host/threads',
    'formats/dlpack',
]

# The tests of operations run again as objects for each architecture's baseline, and on request for
# AVX-512, which the processor must have.
add_test_setup('usual', exclude_suites: 'avx512', is_default: true)
emulate = find_program('emulation/run.sh')
operation_tests = ['api/complex', 'api/cumulative', 'api/einsum', 'api/elementwise', 'api/indexing',
                   'api/random', 'api/reductions', 'api/scatter', 'api/shapes', 'api/sorting',
                   'passes/halves', 'passes/hazards', 'passes/random_graphs']

foreach name : test_files
    program = executable(name.underscorify(), name + '.c', link_with: harness,
                         dependencies: [check, internals_dep], export_dynamic: true)
    test(name, program, timeout: 600)
    if name in operation_tests or name.startswith('nn/')
        foreach machine, suite : {'aarch64': 'emulated', 'x86_64': 'emulated', 'avx512': 'avx512'}
            test(machine / name, emulate, args: [machine, program], suite: suite,
                 env: {'RANDOM_GRAPHS': '0..50'}, timeout: 600)
        endforeach
    endif
endforeach

folders = ['-DSOURCE_FOLDER="@0@"'.format(meson.project_source_root()),
           '-DBUILD_FOLDER="@0@"'.format(meson.project_build_root())]
program = executable('examples_objects', 'examples/objects.c', c_args: folders, link_with: harness,
                     dependencies: [check, internals_dep, dependency('sndfile')])
test('examples/objects', program, depends: [installed, audio_example], suite: 'outside', timeout: 600)

# These also need ONNX's parser and test data, and the tools.
models = static_library('models', 'formats/models.c', onnx_parser[1],
                        dependencies: [check, internals_dep])
locations = ['-DONNX_TEST_DATA="@0@"'.format(get_option('onnx_test_data')),
             '-DTOOLS_FOLDER="@0@"'.format(meson.project_build_root() / 'tools')]
foreach name : ['formats/npy', 'formats/onnx_control', 'formats/onnx_files', 'formats/onnx_limits',
                'formats/onnx_halves', 'formats/onnx_memory', 'formats/onnx_precision',
                'formats/onnx_random',
                'formats/onnx_operators', 'formats/onnx_shapes', 'formats/onnx_suite',
                'formats/full_disk', 'formats/safetensors', 'tools/commands']
    program = executable(name.underscorify(), name + '.c', onnx_parser[1], c_args: locations,
                         link_with: [models, harness], dependencies: [check, internals_dep])
    test(name, program, depends: [tgraph_aot, tgraph_dump, tgraph_run], timeout: 600)
endforeach

program = executable('formats_changed_files', 'formats/changed_files.c', onnx_parser[1],
                     link_args: '-Wl,--wrap=access,--wrap=fsync,--wrap=pread64,--wrap=rename',
                     link_with: [models, harness], dependencies: [check, internals_dep])
test('formats/changed_files', program, timeout: 600)

program = executable('examples_embed', 'examples/embed.c', onnx_parser[1], c_args: folders,
                     link_with: [models, harness], dependencies: [check, internals_dep, wordpiece])
test('examples/embed', program, depends: embed_example, timeout: 600)

wrapped = []
foreach call : ['aligned_alloc', 'calloc', 'malloc', 'mmap64', 'posix_memalign', 'pthread_create',
                'realloc', 'realpath', 'strdup', 'tg_alloc']
    wrapped += '-Wl,--wrap=' + call
endforeach
program = executable('host_allocations', 'host/allocations.c', 'host/scarcity.c', onnx_parser[1],
                     link_args: wrapped, link_with: [models, harness],
                     dependencies: [check, internals_dep])
test('host/allocations', program, timeout: 600)

loaded = ['-DTGRAPH_LIBRARY="@0@"'.format(tgraph.get_shared_lib().full_path()),
          '-DOWN_LLVM="@0@"'.format(run_command(llvm_config, '--link-shared', '--libfiles',
                                                check: true).stdout().strip()),
          '-DOTHER_LLVM="@0@"'.format(get_option('other_llvm'))]
program = executable('host_loading', 'host/loading.c', 'folder.c', 'harness.c', c_args: loaded,
                     dependencies: [check, internals_dep.partial_dependency(compile_args: true,
                                                                            includes: true)])
test('host/loading', program, depends: tgraph.get_shared_lib(), timeout: 600)

mpirun = find_program('mpirun', required: false)
if mpi.found() and mpirun.found()
    # First, since a test that runs alone leaves cores idle until all before it have ended.
    test('examples/train_fashion', find_program('examples/train_fashion.sh'),
         args: [train_fashion, mpirun.full_path()], is_parallel: false, suite: 'outside',
         env: {'TGRAPH_CACHE_DIR': ''}, priority: 1, timeout: 600)
endif

test('folders', find_program('folders.sh'))

subdir('docs')
subdir('fuzz')

# A program that is built without the sanitizers cannot link a library that has them.
if get_option('b_sanitize') == 'none'
    test('install/headers', find_program('install/headers.sh'), timeout: 600,
         args: [tgraph.get_shared_lib(), tgraph.get_static_lib(), runtime])
    foreach way : ['pkg-config', 'cmake']
        test('install' / way, find_program('install/use.sh'), timeout: 600,
             args: [way, meson.project_build_root()], depends: installed)
    endforeach
endif
