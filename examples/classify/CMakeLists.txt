# With tgraph installed:
# cmake -S examples/classify -B out -DMODEL=$PWD/mobilenet_v2.onnx && cmake --build out
cmake_minimum_required(VERSION 4.4)
project(classify C)

set(MODEL "" CACHE FILEPATH "An ImageNet classifier from f32[1,3,224,224] to f32[1,1000]")
set(MODEL_OPTIONS "" CACHE STRING "For tgraph-aot, such as --dim;batch=1")

find_package(tgraph REQUIRED)
find_package(OpenMP REQUIRED)
cmake_pkg_config(IMPORT stb REQUIRED)

tgraph_add_model(classifier "${MODEL}" ${MODEL_OPTIONS})

add_executable(classify classify.c)
target_link_libraries(classify classifier OpenMP::OpenMP_C PkgConfig::stb m)
