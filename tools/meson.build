cli = static_library('cli', 'cli.c', dependencies: tgraph_dep,
                     c_args: '-DTGRAPH_VERSION="@0@"'.format(meson.project_version()))

tgraph_dump = executable('tgraph-dump', 'dump.c', link_with: cli, dependencies: tgraph_dep,
                         install: true)
tgraph_aot = executable('tgraph-aot', 'aot.c', link_with: cli, dependencies: tgraph_dep,
                        install: true)
tgraph_run = executable('tgraph-run', 'run.c', 'run_files.c', 'run_timing.c',
                        link_with: cli, install: true,
                        dependencies: [tgraph_dep, dependency('jansson'), cc.find_library('m')])
