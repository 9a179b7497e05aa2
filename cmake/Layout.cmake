# The build tree has the layout of the installed one, and every binary finds the default model and the CUDA
# module relative to itself. So both trees work wherever they lie.

# As a PATH, a value from the command line would be made absolute.
set(CMAKE_INSTALL_LIBDIR lib CACHE STRING "Libraries, relative to the prefix")
include(GNUInstallDirs)
set(FREDNET_PLUGIN_DIR ${CMAKE_INSTALL_LIBDIR}/gdalplugins CACHE STRING "The driver, relative to the prefix")
set(FREDNET_ZSH_DIR zsh/site-functions CACHE STRING "The completions for zsh, relative to the data folder")
set(FREDNET_MODULE_DIR ${CMAKE_INSTALL_LIBDIR}/frednet)
set(FREDNET_DATA_DIR ${CMAKE_INSTALL_DATADIR}/frednet)
set(FREDNET_DOC_DIR ${CMAKE_INSTALL_DATADIR}/doc/frednet)
set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON)

# frednet_output(<target> <folder> [EXPORTS <version script>])
function(frednet_output target folder)
  cmake_parse_arguments(PARSE_ARGV 2 arg "" EXPORTS "")
  set_target_properties(${target} PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${folder}
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${folder})
  if(arg_EXPORTS)
    cmake_path(ABSOLUTE_PATH arg_EXPORTS NORMALIZE OUTPUT_VARIABLE script)
    # Never unloaded: the fork handlers and GDAL's table of pixel functions keep pointers into it.
    target_link_options(${target} PRIVATE LINKER:--version-script=${script} LINKER:-z,nodelete)
    set_target_properties(${target} PROPERTIES LINK_DEPENDS ${script})
  endif()
endfunction()

# The same, for a target that holds the engine.
function(frednet_place target folder)
  frednet_output(${ARGV})
  file(RELATIVE_PATH model /${folder} /${FREDNET_DATA_DIR}/default.safetensors)
  file(RELATIVE_PATH module /${folder} /${FREDNET_MODULE_DIR}/frednet_cuda.so)
  target_sources(${target} PRIVATE ${PROJECT_SOURCE_DIR}/engine/base/installation.c)
  target_compile_definitions(${target} PRIVATE FN_DEFAULT_MODEL="${model}" FN_CUDA_MODULE="${module}")
endfunction()

# frednet_sources(<variable> <folder>...): the C files in and below these folders.
function(frednet_sources variable)
  list(TRANSFORM ARGN APPEND /*.c)
  file(GLOB_RECURSE found CONFIGURE_DEPENDS ${ARGN})
  set(${variable} ${found} PARENT_SCOPE)
endfunction()
