project('tgraph', 'c', license: 'MIT', meson_version: '>=1.0',
        version: run_command('awk', '/^#define TG_VERSION_[A-Z]+ / { printf dot $3; dot = "." }',
                             'include/tgraph/version.h', check: true).stdout(),
        default_options: ['c_std=gnu11', 'warning_level=2', 'optimization=2', 'debug=true'])

cc = meson.get_compiler('c')
add_project_arguments('-D_GNU_SOURCE', '-Wshadow', '-Wstrict-prototypes', '-Wmissing-prototypes',
                      '-Wvla', '-Wno-missing-field-initializers', language: 'c')

public_includes = include_directories('include')

subdir('runtime')
subdir('src')
subdir('tools')
subdir('examples')
subdir('tests')
subdir('bench')

install_data('cmake/tgraph-config.cmake', install_dir: get_option('datadir') / 'cmake/tgraph')
