set(kernel_targets portable)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  list(APPEND kernel_targets avx2 avx512)
endif()
if(FREDNET_ISAS)
  set(kernel_targets ${FREDNET_ISAS})
endif()
set(avx2_flags -mavx2 -mfma)
set(avx512_flags -mavx512f -mfma)

frednet_sources(kernel_sources cpu/kernels)
foreach(target IN LISTS kernel_targets)
  set(sources ${kernel_sources})
  if(target STREQUAL portable)
    list(FILTER sources EXCLUDE REGEX cpu/kernels/pairs/)
  endif()
  add_library(kernels_${target} OBJECT ${sources})
  target_compile_definitions(kernels_${target} PRIVATE FN_TARGET_${target})
  target_compile_options(kernels_${target} PRIVATE ${${target}_flags} -fno-math-errno)
  # Reading this header takes as long as compiling most kernels. Compiler caches refuse a precompiled one.
  if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64" AND NOT CMAKE_C_COMPILER_LAUNCHER)
    target_precompile_headers(kernels_${target} PRIVATE <immintrin.h>)
  endif()
  list(APPEND kernel_objects $<TARGET_OBJECTS:kernels_${target}>)
  set_property(SOURCE cpu/isa.c APPEND PROPERTY COMPILE_DEFINITIONS FN_BUILT_${target})
endforeach()
if(FREDNET_SANITIZE)
  set(matrix_kernels cpu/kernels/matrix.c cpu/kernels/pairs/matrix.c)
  # Most of a test's time is spent here. Otherwise the sums, which belong in registers, are guarded memory.
  set_property(SOURCE ${matrix_kernels} PROPERTY COMPILE_OPTIONS -O2 -fno-sanitize=undefined
    -fno-sanitize-address-use-after-scope)
  set_property(SOURCE ${matrix_kernels} PROPERTY SKIP_PRECOMPILE_HEADERS ON)
endif()

add_library(frednet_engine STATIC
  base/cache.c base/error.c base/hash.c base/platform.c base/pool.c base/recycler.c
  model/graph.c model/memory_plan.c model/metadata.c model/model.c model/model_writer.c model/parameters.c model/safetensors.c
  model/stream.c model/tensor_values.c
  cpu/backend.c cpu/isa.c cpu/learner.c ${kernel_objects}
  tiling/grid.c tiling/mapper.c tiling/schedule.c tiling/tile_archive.c tiling/tile_cache.c
  tiling/tile_input.c tiling/tile_maker.c
  device.c network.c)
target_include_directories(frednet_engine SYSTEM PRIVATE ${JSON_C_INCLUDE_DIR} ${XXHASH_INCLUDE_DIR})
target_link_libraries(frednet_engine PUBLIC ${JSON_C_LIBRARY} Threads::Threads ${CMAKE_DL_LIBS} m)

add_library(frednet SHARED frednet.c)
target_link_libraries(frednet PRIVATE frednet_engine)
set_target_properties(frednet PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0)
frednet_place(frednet ${CMAKE_INSTALL_LIBDIR} EXPORTS exports.map)
install(TARGETS frednet EXPORT frednet-targets INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(FILES frednet.h TYPE INCLUDE)
