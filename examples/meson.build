executable('demo', 'demo/demo.c', dependencies: tgraph_dep)
