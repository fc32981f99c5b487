# Each folder adds its files and the libraries that it needs.
sources = runtime_sources
libraries = [cc.find_library('m')] + runtime_libraries
subdir('support')
subdir('ir')
subdir('passes')
subdir('codegen')
subdir('api')
subdir('formats')

private_includes = [public_includes, include_directories('.')]
# Public structs may grow in each minor version; see version.h.
version_numbers = meson.project_version().split('.')
binary_version = '.'.join(version_numbers[0], version_numbers[1])
tgraph = both_libraries('tgraph', sources, include_directories: private_includes,
                        dependencies: libraries, gnu_symbol_visibility: 'hidden',
                        link_args: '-Wl,--version-script=' + meson.current_source_dir() / 'exports.map',
                        link_depends: 'exports.map',
                        version: meson.project_version(), soversion: binary_version, install: true)

tgraph_dep = declare_dependency(link_with: tgraph, include_directories: public_includes)

# Tests reach the internals, which only the static library exposes.
internals_dep = declare_dependency(link_with: tgraph.get_static_lib(), dependencies: libraries,
                                   include_directories: private_includes)
