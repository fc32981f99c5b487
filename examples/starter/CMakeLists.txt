cmake_minimum_required(VERSION 4.4)
project(starter C)

find_package(tgraph 0.1 REQUIRED COMPONENTS static)

add_executable(graph graph.c)
target_link_libraries(graph tgraph::tgraph)

add_executable(graph_static graph.c)
target_link_libraries(graph_static tgraph::static)

tgraph_add_model(dense dense.tg --dim batch=1..8)
add_executable(model model.c)
target_link_libraries(model dense tgraph::runtime)
