check = dependency('check')
codegen_helpers = files('codegen/accuracy.c', 'codegen/map.c')
pass_helpers = files('passes/compiled.c', 'passes/random_graph.c')
harness = static_library('harness', 'harness.c', 'tensors.c', 'nn/layers.c', codegen_helpers,
                         pass_helpers, dependencies: [check, internals_dep])

# One program a file, in the order of the folders that they test.
test_files = [
    'ir/loop_verify',
    'ir/expr',
    'ir/graph',
    'ir/text',
    'ir/interpret',
    'passes/lower_modules',
    'passes/fold',
    'passes/simplify',
    'passes/plan_memory',
    'passes/random_graphs',
    'codegen/elementwise',
    'codegen/jit',
    'codegen/maths',
    'codegen/memory',
    'codegen/objects',
    'codegen/routine',
    'runtime/pool',
    'passes/dispatch',
    'api/aot',
    'api/dump',
    'api/program',
    'api/data',
    'api/elementwise',
    'api/graphs',
    'api/indexing',
    'api/lazy',
    'api/load',
    'api/reductions',
    'api/shapes',
    'api/symbols',
    'nn/activations',
    'nn/attention',
    'nn/conv',
    'nn/dense',
    'nn/interpolate',
    'nn/norms',
    'nn/pooling',
]

foreach name : test_files
    program = executable(name.underscorify(), name + '.c', link_with: harness,
                         dependencies: [check, internals_dep])
    test(name, program, timeout: 600)
endforeach
