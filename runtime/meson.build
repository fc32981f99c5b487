runtime_sources = files('cores.c', 'pool.c')
runtime_libraries = [dependency('threads')]

runtime = static_library('tgraph-runtime', runtime_sources, include_directories: public_includes,
                         dependencies: runtime_libraries, install: true)
runtime_dep = declare_dependency(link_with: runtime, include_directories: public_includes,
                                 dependencies: runtime_libraries)
