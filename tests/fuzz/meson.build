# "./dev fuzz" instruments its build. Any other compiles the targets too, so that they keep up.
is_instrumented = '-fsanitize=fuzzer-no-link' in get_option('c_args')
fuzz_support = static_library('fuzz_support', 'target.c', dependencies: internals_dep)
foreach name, helpers : {'npy': [], 'onnx': ['choices.c', 'onnx_mutator.c', onnx_parser[1]],
                         'safetensors': [], 'text': ['choices.c', 'text_mutator.c']}
    build_target('fuzz_' + name, name + '.c', helpers, link_with: fuzz_support,
                 dependencies: internals_dep, link_args: '-fsanitize=fuzzer',
                 target_type: is_instrumented ? 'executable' : 'static_library')
endforeach
executable('fuzz_seed', 'seed.c', onnx_parser[1], dependencies: internals_dep)
