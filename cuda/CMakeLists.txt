include(sources.cmake)
add_library(frednet_cuda_objects OBJECT ${cuda_host_sources} ${cuda_kernel_sources})
set_target_properties(frednet_cuda_objects PROPERTIES CUDA_STANDARD 20) # the newest that nvcc has
target_include_directories(frednet_cuda_objects SYSTEM PUBLIC ${CUDNN_INCLUDE_DIR} ${CUDAToolkit_INCLUDE_DIRS})
set(nvcc_flags --threads=0 -Xptxas=--warn-on-spills,--warn-on-local-memory-usage)
if(FREDNET_TESTS)
  list(APPEND nvcc_flags -lineinfo) # for the profilers; it would put the sources' paths into a package
endif()
if(FREDNET_WERROR)
  list(APPEND nvcc_flags --Werror=all-warnings -Xptxas=--warning-as-error)
endif()
target_compile_options(frednet_cuda_objects PRIVATE "$<$<COMPILE_LANGUAGE:CUDA>:${nvcc_flags}>")

# cuDNN ends the process if it cannot load one of its parts. Linked to them, the module just fails to load.
target_link_options(frednet_cuda_objects INTERFACE LINKER:--no-as-needed)
target_link_libraries(frednet_cuda_objects PUBLIC frednet_engine CUDA::cudart_static ${CUDNN_LIBRARIES})

add_library(frednet_cuda MODULE)
target_link_libraries(frednet_cuda PRIVATE frednet_cuda_objects)
set_target_properties(frednet_cuda PROPERTIES PREFIX "")
frednet_output(frednet_cuda ${FREDNET_MODULE_DIR} EXPORTS exports.map)
install(TARGETS frednet_cuda LIBRARY DESTINATION ${FREDNET_MODULE_DIR})
