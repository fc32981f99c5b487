# tgraph_add_model(NAME MODEL [OPTION...])
#
# Compiles MODEL with tgraph-aot and its OPTIONs into the static library NAME. Whatever links that
# library can include NAME.h. A cross build sets TGRAPH_AOT to a tool that runs on this machine.
function(tgraph_add_model name model)
    set(tool tgraph::aot)
    if(TGRAPH_AOT)
        set(tool "${TGRAPH_AOT}")
    endif()
    cmake_path(ABSOLUTE_PATH model NORMALIZE)
    set(folder "${CMAKE_CURRENT_BINARY_DIR}/${name}.tgraph")
    get_property(languages GLOBAL PROPERTY ENABLED_LANGUAGES)
    list(GET languages 0 language)
    set(object "${folder}/${name}${CMAKE_${language}_OUTPUT_EXTENSION}")
    file(MAKE_DIRECTORY "${folder}")
    add_custom_command(OUTPUT "${object}" "${folder}/${name}.h"
                       COMMAND "${tool}" "${model}" -o "${object}" ${ARGN}
                       DEPENDS "${model}" "${tool}"
                       COMMENT "Compiling the model ${name}" VERBATIM)
    add_library(${name} STATIC "${object}" "${folder}/${name}.h")
    set_target_properties(${name} PROPERTIES LINKER_LANGUAGE ${language})
    target_include_directories(${name} INTERFACE "${folder}")
endfunction()
