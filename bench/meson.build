executable('maths', 'maths.c', codegen_helpers, include_directories: '../tests',
           dependencies: internals_dep)
executable('training_steps', 'training/models.c', 'training/steps.c',
           '../examples/train_fashion/network.c', include_directories: '../examples/train_fashion',
           dependencies: [tgraph_dep, maths])
executable('streaming', 'streaming.c', include_directories: '../tests', dependencies: internals_dep)
executable('control', 'control.c', dependencies: internals_dep)
executable('scaling', 'scaling.c', dependencies: internals_dep)
executable('lazy', 'lazy.c', dependencies: internals_dep)
executable('limits', 'limits.c', dependencies: internals_dep)
