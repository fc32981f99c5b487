# Meson's own search knows only the LLVMs that are older than itself, so ask llvm-config here.
llvm_config = find_program(get_option('llvm_config'), version: '>=19')
llvm_headers = run_command(llvm_config, '--includedir', check: true).stdout().strip()
llvm_flags = run_command(llvm_config, '--link-shared', '--ldflags', '--libs', check: true).stdout()
llvm = declare_dependency(compile_args: ['-isystem' + llvm_headers], link_args: llvm_flags.split())

libraries += [llvm, dependency('threads')]
sources += files(
    'cast.c',
    'complex.c',
    'elementwise.c',
    'jit.c',
    'jit_names.c',
    'maths/exponential.c',
    'maths/logarithm.c',
    'maths/polar.c',
    'maths/rounding.c',
    'maths/trigonometric.c',
    'memory.c',
    'module.c',
    'object.c',
    'parts.c',
    'processor.c',
    'products.c',
    'routine.c',
    'sanitizer.c',
    'shared_maths.c',
    'target.c',
    'values.c',
    'weights.c',
)
