# The second c_std only lets an old compiler get as far as the message below.
project('tgraph', 'c', license: 'MIT', meson_version: '>=1.4',
        version: run_command('awk', '/^#define TG_VERSION_[A-Z]+ / { printf dot $3; dot = "." }',
                             'include/tgraph/version.h', check: true).stdout(),
        default_options: ['c_std=gnu23,gnu11', 'warning_level=2', 'optimization=2', 'debug=true',
                          'pkgconfig.relocatable=true'])

cc = meson.get_compiler('c')
oldest_versions = {'gcc': '16', 'clang': '22'}
if cc.get_id() not in oldest_versions or cc.version().version_compare('<' + oldest_versions[cc.get_id()])
    error('tgraph needs GCC 16 or Clang 22, or later, but this is', cc.get_id(), cc.version() + '.',
          'Name another compiler in CC, and set up a new build folder.')
endif
if get_option('c_std') != 'gnu23'
    error('tgraph is written in gnu23, but this build folder is set to', get_option('c_std') + '.',
          'Pass', meson.is_subproject() ? '-Dtgraph:c_std=gnu23' : '-Dc_std=gnu23',
          'to "meson setup" or "meson configure".')
endif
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
