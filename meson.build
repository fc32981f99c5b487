project('tgraph', 'c', license: 'MIT', meson_version: '>=1.0',
        version: run_command('awk', '/^#define TG_VERSION_[A-Z]+ / { printf dot $3; dot = "." }',
                             'include/tgraph/version.h', check: true).stdout(),
        default_options: ['c_std=gnu11', 'warning_level=2', 'optimization=2', 'debug=true',
                          'pkgconfig.relocatable=true'])

cc = meson.get_compiler('c')
add_project_arguments('-D_GNU_SOURCE', '-Wshadow', '-Wstrict-prototypes', '-Wmissing-prototypes',
                      '-Wvla', '-Wno-missing-field-initializers', language: 'c')

public_includes = include_directories('include')

# What an installation holds finds its other parts by relative paths, so that it can be moved.
relative_path = ['realpath', '--canonicalize-missing', '--no-symlinks', '--relative-to']
bin_folder = get_option('prefix') / get_option('bindir')
lib_folder = get_option('prefix') / get_option('libdir')
include_folder = get_option('prefix') / get_option('includedir')

subdir('runtime')
subdir('src')
subdir('tools')
subdir('packaging')
if get_option('tests') and not meson.is_subproject()
    subdir('examples')
    subdir('tests')
    subdir('bench')
endif
