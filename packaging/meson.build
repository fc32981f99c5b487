# How other projects find tgraph: as a Meson subproject, by pkg-config and by CMake.
installed = [tgraph.get_shared_lib(), tgraph.get_static_lib(), runtime, tgraph_aot, tgraph_dump,
             tgraph_run] + man_pages
install_subdir('../include/tgraph', install_dir: get_option('includedir'))

meson.override_dependency('tgraph', tgraph_dep, static: false)
meson.override_dependency('tgraph', declare_dependency(link_with: tgraph.get_static_lib(),
                                                       include_directories: public_includes),
                          static: true)
foreach static : [false, true]
    meson.override_dependency('tgraph-runtime', runtime_dep, static: static)
endforeach
foreach tool : [tgraph_aot, tgraph_dump, tgraph_run]
    meson.override_find_program(tool.name(), tool)
endforeach

pkgconfig = import('pkgconfig')
pkgconfig.generate(tgraph, description: 'A tensor graph compiler')
pkgconfig.generate(runtime, description: 'A thread pool for the objects that tgraph compiles')

cmake_values = {'VERSION': meson.project_version(), 'BINARY_VERSION': binary_version}
foreach name, folder : {'BIN': bin_folder, 'INCLUDE': include_folder}
    path = run_command(relative_path, lib_folder, folder, check: true).stdout().strip()
    cmake_values += {name + '_FROM_LIB': path}
endforeach
foreach name : ['tgraph-config.cmake', 'tgraph-config-version.cmake']
    configure_file(input: name + '.in', output: name, configuration: cmake_values,
                   format: 'cmake@', install_dir: get_option('libdir') / 'cmake/tgraph')
endforeach
install_data('tgraph-add-model.cmake', install_dir: get_option('libdir') / 'cmake/tgraph')
