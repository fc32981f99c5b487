cli = static_library('cli', 'cli.c', 'progress.c', dependencies: tgraph_dep)

installation = {'install': true}
if get_option('prefix') != '/usr' # where the loader looks anyway
    to_libraries = run_command(relative_path, bin_folder, lib_folder, check: true).stdout().strip()
    installation += {'install_rpath': '$ORIGIN' / to_libraries}
endif

tgraph_dump = executable('tgraph-dump', 'dump.c', link_with: cli, dependencies: tgraph_dep,
                         kwargs: installation)
tgraph_aot = executable('tgraph-aot', 'aot.c', link_with: cli, dependencies: tgraph_dep,
                        kwargs: installation)
tgraph_run = executable('tgraph-run', 'run.c', 'run_files.c', 'run_profile.c', 'run_timing.c',
                        link_with: cli, kwargs: installation,
                        dependencies: [tgraph_dep, dependency('jansson'), cc.find_library('m')])

man_pages = []
help2man = find_program('help2man', required: get_option('man_pages'))
if help2man.found() and meson.can_run_host_binaries()
    foreach page : [[tgraph_aot, 'compile a tensor model to an object file and a header'],
                    [tgraph_dump, 'show what the compiler makes of a tensor model'],
                    [tgraph_run, 'run, time and check a tensor model']]
        man_pages += custom_target(output: page[0].name() + '.1', capture: true,
                                   command: [help2man, '--no-info', '--name', page[1], page[0]],
                                   install: true, install_dir: get_option('mandir') / 'man1')
    endforeach
endif
